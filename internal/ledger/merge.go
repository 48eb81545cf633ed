package ledger

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// merge lays one mapping over another. Mappings are merged key by key, `null` removes a key, a key that ends in + adds
// to a list, and any other value takes the place of the one before.
func (d *document) merge(base, over *yaml.Node) {
	for i := 0; i < len(over.Content); i += 2 {
		key, value := over.Content[i], over.Content[i+1]
		name, adds := strings.CutSuffix(key.Value, "+")
		switch at, removes := keyIndex(base, name), isNull(value) && value.Value != ""; {
		case removes && at < 0:
			d.fail(key, "there is no %s to remove", name)
		case removes:
			base.Content = slices.Delete(base.Content, at, at+2)
		case at < 0:
			key.Value, base.Content = name, append(base.Content, key, value)
		case isNull(value): // a heading with nothing under it
		case adds && (value.Kind != yaml.SequenceNode || base.Content[at+1].Kind != yaml.SequenceNode):
			d.fail(key, "%s adds a list to a list. To add to a mapping, write `%s:` with the new keys under it", key.Value, name)
		case adds:
			base.Content[at+1].Content = append(base.Content[at+1].Content, value.Content...)
		case value.Kind == yaml.MappingNode && base.Content[at+1].Kind == yaml.MappingNode:
			base.Content[at+1].Style &= value.Style // a block, with its comments, cannot stand between { and }
			d.merge(base.Content[at+1], value)
			// A fault in the whole is then reported in the file that changed it.
			base.Content[at].Line, d.files[base.Content[at]] = key.Line, d.files[key]
		default:
			base.Content[at], base.Content[at+1] = key, value
		}
	}
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func without(mapping *yaml.Node, key string) *yaml.Node {
	rest := *mapping
	if at := keyIndex(mapping, key); at >= 0 {
		rest.Content = slices.Delete(slices.Clone(mapping.Content), at, at+2)
	}
	return &rest
}

// write gives the text of a merged rulebook. That text is what gets stored and run, so it is read back first.
func (d *document) write(file string, root *yaml.Node) string {
	digest := digestOf(root) // first, since writing changes the nodes
	makeWritable(root, false)
	whole, err := yaml.Dump(root, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	var again yaml.Node
	if err != nil || yaml.Unmarshal(whole, &again) != nil || digestOf(again.Content[0]) != digest {
		panic(place{file, 1}.fault("the file cannot be written out whole with what it extends: " +
			"use plain or quoted values on one line, and put comments on lines of their own"))
	}
	return string(whole)
}

// makeWritable avoids what the YAML library writes wrongly: folded text, and comments and empty values between { and }.
func makeWritable(node *yaml.Node, inFlow bool) {
	if node.Style&yaml.FoldedStyle != 0 {
		node.Style = yaml.DoubleQuotedStyle
	}
	if inFlow {
		node.HeadComment, node.LineComment, node.FootComment = "", "", ""
		if isNull(node) {
			node.Value = "null"
		}
	}
	for _, child := range node.Content {
		makeWritable(child, inFlow || node.Style&yaml.FlowStyle != 0)
	}
}

func digestOf(root *yaml.Node) string { return digest(appendMeaning(nil, without(root, "examples"))) }

// appendMeaning writes what a node says, without its comments and layout.
func appendMeaning(to []byte, node *yaml.Node) []byte {
	if isNull(node) {
		return append(to, 0)
	}
	to = appendParts(append(to, byte(node.Kind)), node.Value, fmt.Sprint(len(node.Content)))
	for _, child := range node.Content {
		to = appendMeaning(to, child)
	}
	return to
}
