package ledger

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// document reads the parts of a rulebook's YAML. Each method panics with a *Fault if a part has the wrong form, and
// takes nil for a part that was left out.
type document struct {
	files map[*yaml.Node]string
}

func (d *document) placeOf(node *yaml.Node) place { return place{d.files[node], node.Line} }

func (d *document) fail(node *yaml.Node, format string, args ...any) {
	panic(d.placeOf(node).fault(format, args...))
}

func isNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// pair is a key of a mapping, with its value.
type pair struct{ key, value *yaml.Node }

// pairs reads a mapping in its order.
func (d *document) pairs(node *yaml.Node, most int, what string) (pairs []pair) {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, "write %s as `name: value`, one under the other", what)
	}
	if len(node.Content)/2 > most {
		d.fail(node.Content[2*most], "there can be at most %d %s", most, what)
	}
	for two := range slices.Chunk(node.Content, 2) {
		pairs = append(pairs, pair{two[0], two[1]})
	}
	return pairs
}

// options reads a mapping whose keys are fixed.
func (d *document) options(node *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	options := map[string]*yaml.Node{}
	for _, p := range d.pairs(node, len(known)+10, "the parts of "+what) {
		switch {
		case slices.Contains(known, p.key.Value):
			if !isNull(p.value) {
				options[p.key.Value] = p.value
			}
		case node.Style&yaml.FlowStyle != 0 && isNull(p.value):
			d.fail(p.key, "%q stands alone: between { and }, put quotes around a value that holds a comma", p.key.Value)
		case strings.HasSuffix(p.key.Value, "+"):
			d.fail(p.key, "%s adds to a list in the rulebook that this one extends, which has none here: check the name above", p.key.Value)
		default:
			d.fail(p.key, "%s has no %q: it can have %s", what, p.key.Value, strings.Join(known, ", "))
		}
	}
	return options
}

// shorthand reads options that may also be written as just the value of the first.
func (d *document) shorthand(p pair, what string, known ...string) map[string]*yaml.Node {
	options := map[string]*yaml.Node{known[0]: p.value}
	if p.value.Kind != yaml.ScalarNode {
		options = d.options(p.value, what, known...)
	}
	if isNull(options[known[0]]) {
		d.fail(p.key, "%s needs its %s", p.key.Value, known[0])
	}
	return options
}

// list reads a list. One value stands for a list of one.
func (d *document) list(node *yaml.Node, most int, what string) []*yaml.Node {
	switch {
	case isNull(node):
		return nil
	case node.Kind != yaml.SequenceNode:
		return []*yaml.Node{node}
	case len(node.Content) > most:
		d.fail(node.Content[most], "there can be at most %d %s", most, what)
	}
	return node.Content
}

func (d *document) text(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		d.fail(node, "one value belongs here, and not a list or a mapping: put quotes around one that holds a brace or \": \"")
	}
	return strings.TrimSpace(node.Value)
}

// choice reads one of some words, in any letter case.
func (d *document) choice(node *yaml.Node, words ...string) string {
	word := strings.ToLower(d.text(node))
	if node != nil && !slices.Contains(words, word) {
		d.fail(node, "%q is not one of %s", node.Value, strings.Join(words, ", "))
	}
	return word
}

func (d *document) boolean(node *yaml.Node) bool {
	word := d.choice(node, "true", "false", "yes", "no")
	return word == "true" || word == "yes"
}

func (d *document) integer(node *yaml.Node) int64 {
	number, err := strconv.ParseInt(d.text(node), 10, 64)
	if err != nil {
		d.fail(node, "%q is not a whole number", node.Value)
	}
	return number
}

var identifierSyntax = regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`)

// identifier reads a name that expressions will use.
func (d *document) identifier(node *yaml.Node) string {
	if !identifierSyntax.MatchString(d.text(node)) {
		d.fail(node, "%q cannot be a name: use up to 63 small letters, digits and _, and begin with a letter", node.Value)
	}
	return d.text(node)
}
