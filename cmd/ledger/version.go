package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"ledger/migrations"
)

// version is set by the linker where there is no Git checkout for Go to take it from.
var version string

type versionCommand struct{ outputFlags }

func (c versionCommand) Run() error {
	build, _ := debug.ReadBuildInfo()
	about := struct {
		Version string `json:"version"`
		Schema  int    `json:"schema"`
		Go      string `json:"go"`
	}{cmp.Or(version, build.Main.Version), migrations.Version, runtime.Version()}
	return c.show(about, nil, func() { fmt.Printf("ledger %s, schema %d, %s\n", about.Version, about.Schema, about.Go) })
}
