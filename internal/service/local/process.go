package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Process is a server that we started. Its output goes to a file.
type Process struct {
	*exec.Cmd
	Log    string
	Exited chan struct{}
}

// StartProcess starts a server in a process group of its own, so that Ctrl-C reaches only us and we choose the order
// of stopping. If we die first, Linux sends it the signal orphaned.
func StartProcess(command *exec.Cmd, log string, orphaned syscall.Signal) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	command.Stdout, command.Stderr = output, output
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.SysProcAttr.Setpgid = true
	signalIfOrphaned(command.SysProcAttr, orphaned)
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{Cmd: command, Log: log, Exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // ProcessState keeps the status
		close(p.Exited)
	}()
	return p, nil
}

// Await polls until ready succeeds. If the process ends first, or ctx does, it fails with the end of the log.
// An error marked by backoff.Permanent ends the wait and the process.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		if _, permanent := errors.AsType[*backoff.PermanentError](err); permanent {
			p.End(syscall.SIGINT)
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-p.Exited:
		case <-ctx.Done():
			p.End(syscall.SIGINT)
		}
		return errors.Join(ctx.Err(), fmt.Errorf("%s did not start (%w); its log ends:\n%s", filepath.Base(p.Path), err, p.Tail()))
	}
}

// Tail is the end of the log.
func (p *Process) Tail() string {
	text, _ := os.ReadFile(p.Log)
	return string(text[max(len(text)-3000, 0):])
}

// End signals the process and waits for it. It does nothing if there is none.
func (p *Process) End(signal syscall.Signal) {
	if p != nil {
		_ = p.Process.Signal(signal) // fails only if it has ended
		<-p.Exited
	}
}

// FreePort finds a port below the ephemeral range, where no outgoing connection can take it during a restart.
func FreePort() int {
	for {
		port := 10000 + rand.IntN(22000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}
