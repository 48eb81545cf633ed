package translate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"ledger/internal/decode/rawjson"
)

const maxDecimals = 18

// HasRules tells a mapping with rules from the simple form, which has only "fields" and "types", and is JSON.
func HasRules(text []byte) bool {
	var keys map[string]yaml.Node
	if yaml.Unmarshal(text, &keys) != nil {
		return !bytes.HasPrefix(bytes.TrimLeft(text, "\uFEFF \t\r\n"), []byte("{")) || bytes.Contains(text, []byte(`"rules"`))
	}
	return slices.ContainsFunc([]string{"rules", "extends", "source"}, func(key string) bool { return keys[key].Kind != 0 })
}

// Parse reads a mapping file with rules. Its errors name the file and the line.
func Parse(file string, text []byte) (*Mapping, error) {
	p := parser{file: file}
	m := p.mapping(text)
	if p.err != nil {
		return nil, p.err
	}
	for _, r := range m.rules {
		if r.on != nil && m.theirType == nil {
			return nil, r.fault("`on` names types, so say where a message has its type, as in `type: message.kind`")
		}
		for _, t := range r.events {
			t.fields = overlay(m.fields, t.fields)
			for _, name := range t.running {
				if !slices.ContainsFunc(t.fields, func(f field) bool { return f.name == name }) {
					return nil, t.fault("running names %s, and this event has no such field", name)
				}
			}
		}
	}
	if m.Source == "" || m.id == nil {
		return nil, place{file, 1}.fault("a mapping needs `source`, a name that scopes its keys, and `id`, as in `id: message.id`")
	}
	if err := m.checkNames(); err != nil {
		return nil, err
	}
	return m, m.checkItemIDs()
}

// parser keeps the first fault, and reads on with zero values.
type parser struct {
	file string
	err  error
}

func (p *parser) at(node *yaml.Node) place { return place{p.file, node.Line} }

func (p *parser) fail(node *yaml.Node, format string, args ...any) {
	p.err = cmp.Or(p.err, p.at(node).fault(format, args...))
}

var (
	sourceSyntax = regexp.MustCompile(`^[a-z][a-z0-9_./-]{0,62}$`)
	nameSyntax   = regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`)
)

func (p *parser) mapping(text []byte) *Mapping {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		p.err = fmt.Errorf("%s is not one YAML document (put quotes around a value that begins with ! or holds \": \"): %w",
			p.file, cmp.Or(err, errors.New("a second one follows `---`")))
		return nil
	}
	options := p.options(document.Content[0],
		"extends", "source", "when", "each", "let", "id", "type", "decimals", "constants", "fields", "ignore_if", "rules")
	m := &Mapping{Decimals: map[string]int{}, lets: map[string]*expression{}}
	if node := options["extends"]; node != nil {
		base, err := PresetText(p.text(node))
		if err != nil {
			p.fail(node, "%v", err)
			return nil
		}
		m = (&parser{file: presetFile(p.text(node))}).mapping(base)
	}
	if node := options["source"]; node != nil {
		if m.Source = p.text(node); !sourceSyntax.MatchString(m.Source) {
			p.fail(node, "source is a name of up to 63 small letters, digits, _, ., / and -")
		}
	}
	m.when, m.each = cmp.Or(p.expression(options["when"]), m.when), cmp.Or(p.expression(options["each"]), m.each)
	m.id, m.theirType = cmp.Or(p.expression(options["id"]), m.id), cmp.Or(p.expression(options["type"]), m.theirType)
	m.ignoreIf = cmp.Or(p.expression(options["ignore_if"]), m.ignoreIf)
	for name, node := range p.pairs(options["let"]) {
		if m.lets[name] = p.expression(node); !nameSyntax.MatchString(name) || slices.Contains(given, name) {
			p.fail(node, "%q cannot be a name: use small letters, digits and _, and not %s", name, strings.Join(given, ", "))
		}
	}
	for code, node := range p.pairs(options["decimals"]) {
		places, err := strconv.Atoi(p.text(node))
		if m.Decimals[strings.ToUpper(code)] = places; err != nil || places < 0 || places > maxDecimals {
			p.fail(node, "the decimals of %s are a number from 0 to %d", code, maxDecimals)
		}
	}
	var own []field
	for name, node := range p.pairs(options["constants"]) {
		own = append(own, field{name: name, constant: rawjson.AppendQuote(nil, p.text(node)), place: p.at(node)})
	}
	for name, node := range p.pairs(options["fields"]) {
		own = append(own, p.field(name, node))
	}
	m.fields = overlay(m.fields, own)
	var rules []*rule
	for _, node := range p.list(options["rules"]) {
		rules = append(rules, p.rule(node))
	}
	m.rules = append(rules, m.rules...)
	return m
}

func (p *parser) rule(node *yaml.Node) *rule {
	options := p.options(node, "on", "if", "ignore", "refuse", "book")
	r := &rule{condition: p.expression(options["if"]), refusal: p.text(options["refuse"]), place: p.at(node)}
	for _, name := range p.list(options["on"]) {
		if r.on = append(r.on, strings.ToLower(p.text(name))); strings.Contains(strings.TrimSuffix(name.Value, "*"), "*") {
			p.fail(name, "only the end of a type can be *")
		}
	}
	for _, event := range p.list(options["book"]) {
		t := p.template(event)
		if slices.ContainsFunc(r.events, func(other *template) bool { return other.suffix == t.suffix }) {
			p.fail(event, "two events of this rule would have one id: give this one its own `suffix`")
		}
		r.events = append(r.events, t)
	}
	actions := []bool{p.text(options["ignore"]) != "", r.refusal != "", len(r.events) > 0}
	if len(slices.DeleteFunc(actions, func(has bool) bool { return !has })) != 1 || options["on"] != nil && r.on == nil {
		p.fail(node, "a rule has either `book` with an event, or `ignore` or `refuse` with a reason, and its `on` cannot be empty")
	}
	return r
}

func (p *parser) template(node *yaml.Node) *template {
	t := &template{place: p.at(node)}
	for name, value := range p.pairs(node) {
		switch name {
		case "type":
			t.ourType = strings.ToLower(p.text(value))
		case "suffix":
			t.suffix = p.text(value)
		case "running":
			for _, total := range p.list(value) {
				t.running = append(t.running, p.text(total))
			}
		default:
			t.fields = append(t.fields, p.field(name, value))
		}
	}
	if t.ourType == "" {
		p.fail(node, "an event needs its `type`, which is one of the rulebook's")
	}
	return t
}

func (p *parser) field(name string, node *yaml.Node) field {
	f := field{name: name, isList: node.Kind == yaml.SequenceNode, place: p.at(node)}
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			f.parts = append(f.parts, p.field("", item))
		}
	case yaml.MappingNode:
		for name, part := range p.pairs(node) {
			f.parts = append(f.parts, p.field(name, part))
		}
	default:
		f.expression = p.expression(node)
	}
	return f
}

// overlay gives the fields of both lists, and of two with one name the second. Two objects are merged.
func overlay(base, more []field) []field {
	all := slices.Clone(base)
	for _, f := range more {
		at := slices.IndexFunc(all, func(other field) bool { return other.name == f.name })
		if at < 0 {
			all = append(all, f)
			continue
		}
		if f.parts != nil && !f.isList && !all[at].isList {
			f.parts = overlay(all[at].parts, f.parts)
		}
		all[at] = f
	}
	return all
}

func (p *parser) expression(node *yaml.Node) *expression {
	if node == nil {
		return nil
	}
	e, err := compile(p.text(node), p.at(node))
	p.err = cmp.Or(p.err, err)
	return e
}

func (p *parser) text(node *yaml.Node) string {
	switch {
	case node == nil:
		return ""
	case node.Kind == yaml.AliasNode:
		p.fail(node, "YAML's aliases are not read: give the expression a name under `let`")
	case node.Kind != yaml.ScalarNode:
		p.fail(node, "one value belongs here: put quotes around one that holds a brace or \": \"")
	case strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!"):
		p.fail(node, "put quotes around an expression that begins with !")
	}
	return strings.TrimSpace(node.Value)
}

// list reads a list. One value stands for a list of one.
func (p *parser) list(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

// pairs reads a YAML mapping in its order.
func (p *parser) pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if node == nil {
			return
		}
		if node.Kind != yaml.MappingNode {
			p.fail(node, "write `name: value` here, one under the other")
			return
		}
		seen := map[string]bool{}
		for two := range slices.Chunk(node.Content, 2) {
			name := p.text(two[0])
			if seen[name] {
				p.fail(two[0], "%s is given twice", name)
			}
			if seen[name] = true; !yield(name, two[1]) {
				return
			}
		}
	}
}

func (p *parser) options(node *yaml.Node, known ...string) map[string]*yaml.Node {
	options := maps.Collect(p.pairs(node))
	for name, value := range options {
		if !slices.Contains(known, name) {
			p.fail(value, "there is no %q here: there can be %s", name, strings.Join(known, ", "))
		}
	}
	return options
}
