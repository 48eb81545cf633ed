package ledger

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxRulebookBytes bounds a team's file.
const MaxRulebookBytes = 256 << 10

//go:embed *.yaml
var shipped embed.FS

// Fault is something wrong in a rulebook.
type Fault struct {
	File  string
	Line  int
	Cause string
}

func (f *Fault) Error() string { return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Cause) }

// place is where something was written.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s, line %d", p.file, p.line) }

func (p place) fault(format string, args ...any) *Fault {
	return &Fault{p.file, p.line, fmt.Sprintf(format, args...)}
}

// ShippedNames lists the rulebooks in the binary.
func ShippedNames() []string {
	names, _ := fs.Glob(shipped, "*.yaml") // fails only for a bad pattern
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// Shipped gives one of the ShippedNames.
func Shipped(name string) (*Rulebook, error) {
	text, err := shipped.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("no rulebook %q is shipped: there is %s", name, strings.Join(ShippedNames(), ", "))
	}
	return ParseWhole(name, string(text))
}

// Standard is the default rulebook.
var Standard = sync.OnceValue(func() *Rulebook {
	rules, err := Shipped("standard")
	if err != nil {
		panic(err) // it is part of the binary, and its tests compile it
	}
	return rules
})

//go:embed released/schema-1.yaml
var schema1Text string

const schema1Digest = "f3fb583c1c80518d25a444f58d257b90"

// Schema1 is the rulebook that decided all that schema 1 booked. Its text must never change.
func Schema1() (*Rulebook, error) { return ParseWhole("standard", schema1Text) }

// Parse reads a team's file. What is wrong with it is a *Fault.
func Parse(file string, text []byte) (*Rulebook, error) {
	switch start := (place{file, 1}); {
	case len(text) > MaxRulebookBytes:
		return nil, start.fault("a rulebook has at most %d KiB", MaxRulebookBytes>>10)
	case !utf8.Valid(text):
		start.line += slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, start.fault("this line is not UTF-8: save the file as UTF-8")
	}
	rules, err := ParseWhole(file, string(text))
	if err == nil {
		rules.Source = string(text)
	}
	return rules, err
}

// ParseWhole reads the Text of a rulebook, which may be larger than its file.
func ParseWhole(name, text string) (rules *Rulebook, err error) {
	// A fault ends the reading from any depth. That spares a check after each of some hundred steps.
	defer func() {
		if stopped := recover(); stopped != nil {
			fault, ours := stopped.(*Fault)
			if !ours {
				panic(stopped)
			}
			rules, err = nil, fault
		}
	}()
	d := &document{files: map[*yaml.Node]string{}}
	root, extends := d.read(name, text)
	rules = (&compiler{document: d}).compile(root)
	rules.Name, rules.Text, rules.place = name, text, place{name, 1}
	rules.Digest = digestOf(root)
	rules.OfSchema1 = rules.Digest == schema1Digest
	if extends {
		rules.Text = d.write(name, root)
	}
	return rules, nil
}

// read parses a file, and lays it over the shipped rulebook that it extends.
func (d *document) read(file, text string) (root *yaml.Node, extends bool) {
	root = d.parse(file, text)
	at := keyIndex(root, "extends")
	if at < 0 {
		return root, false
	}
	name := strings.ToLower(d.text(root.Content[at+1]))
	baseText, err := shipped.ReadFile(name + ".yaml")
	if err != nil {
		d.fail(root.Content[at], "extends is %q: a rulebook can extend %s", name, strings.Join(ShippedNames(), ", "))
	}
	base, _ := d.read(name, string(baseText))
	// The examples of the base name its accounts, which this file may rename.
	base = without(base, "examples")
	base.Line, d.files[base] = 1, file
	d.merge(base, without(root, "extends"))
	return base, true
}

func (d *document) parse(file, text string) *yaml.Node {
	var parsed yaml.Node
	decoder := yaml.NewDecoder(bytes.NewBufferString(text))
	err := decoder.Decode(&parsed)
	if syntax, is := errors.AsType[*yaml.LoadError](err); is {
		line := cmp.Or(syntax.ContextMark.Line, syntax.Mark.Line, 1)
		unclosed := strings.Contains(syntax.ContextMsg, "flow") || strings.Contains(syntax.ContextMsg, "scanning")
		if syntax.Mark.Line > line && (!unclosed || strings.Contains(syntax.Message, "tab")) {
			line = syntax.Mark.Line
		}
		panic(place{file, line}.fault("this is not valid YAML: %s (indent with spaces, not tabs or no-break spaces, and put "+
			"quotes around a value that holds a comma, a brace, a bracket or \": \")", syntax.Message))
	}
	if err != nil || len(parsed.Content) == 0 || parsed.Content[0].Kind != yaml.MappingNode {
		panic(place{file, 1}.fault("a rulebook is a YAML mapping, with `extends: standard` or with its own accounts and types"))
	}
	if more := new(yaml.Node); !errors.Is(decoder.Decode(more), io.EOF) {
		panic(place{file, max(more.Line, 1)}.fault("a rulebook is one YAML document, and a second one follows `---`"))
	}
	d.adopt(file, parsed.Content[0], 0)
	return parsed.Content[0]
}

// adopt notes the file of each node, and refuses what could make a small file large or unclear.
func (d *document) adopt(file string, node *yaml.Node, depth int) {
	d.files[node] = file
	switch {
	case node.Kind == yaml.AliasNode:
		d.fail(node, "a rulebook has no YAML aliases: write *%s out", node.Value)
	case depth > MaxDepth:
		d.fail(node, "this is nested more than %d deep", MaxDepth)
	case strings.ContainsRune(node.Value, 0):
		d.fail(node, "a rulebook holds no NUL")
	case strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!"):
		d.fail(node, "YAML reads %s as a tag: put quotes around an expression that begins with !", node.Tag)
	}
	lines := map[string]int{}
	for i, child := range node.Content {
		d.adopt(file, child, depth+1)
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			continue
		}
		if line, seen := lines[d.text(child)]; seen {
			d.fail(child, "%s is given twice: it is also on line %d", child.Value, line)
		}
		lines[child.Value] = child.Line
	}
}
