package main

import (
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryFlagIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(*kong.Node)
	visit = func(command *kong.Node) {
		for _, flag := range command.Flags {
			if !flag.Hidden && !strings.Contains(string(manual), "`--"+flag.Name+"`") {
				t.Errorf("docs/configuration.md lacks `--%s` of %s: %s", flag.Name, command.FullPath(), flag.Help)
			}
			variable := "LEDGER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			if len(flag.Envs) > 0 && flag.Envs[0] != variable {
				t.Errorf("--%s is read from %s, and the manual promises %s", flag.Name, flag.Envs[0], variable)
			}
		}
		for _, child := range command.Children {
			visit(child)
		}
	}
	visit(newParser(new(commands)).Model.Node)
}
