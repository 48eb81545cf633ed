//go:build !linux

package local

import "syscall"

func signalIfOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
