package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

const maxExamples = 500

// Example is some events, and what they must give in empty books.
type Example struct {
	Name     string
	Place    string
	Events   [][]byte             // the value of each message
	Balances map[BalanceKey]int64 // all that are not zero
	Dead     []Reason             // sorted
}

func (c *compiler) examples(node *yaml.Node) {
	var reasons []string
	for _, reason := range Reasons {
		reasons = append(reasons, string(reason))
	}
	for i, item := range c.list(node, maxExamples, "examples") {
		options := c.options(item, "an example", "name", "events", "balances", "dead")
		e := Example{Name: c.text(options["name"]), Place: c.placeOf(item).String(), Balances: map[BalanceKey]int64{}}
		if e.Name == "" {
			e.Name = fmt.Sprint("example ", i+1)
		}
		for n, event := range c.list(options["events"], MaxLines, "events") {
			e.Events = append(e.Events, c.exampleEvent(event, n+1))
		}
		if len(e.Events) == 0 {
			c.fail(item, "an example needs events")
		}
		for _, p := range c.pairs(options["balances"], MaxLines, "balances") {
			space := strings.LastIndex(c.text(p.key), " ")
			if space < 0 {
				c.fail(p.key, "a balance is an account and its currency, such as `assets:cash USD: 1050`")
			}
			key := BalanceKey{strings.TrimSpace(c.text(p.key)[:space]), strings.ToUpper(c.text(p.key)[space+1:])}
			if amount := c.integer(p.value); amount != 0 {
				e.Balances[key] = amount
			}
		}
		for _, reason := range c.list(options["dead"], MaxLines, "reasons") {
			e.Dead = append(e.Dead, Reason(c.choice(reason, reasons...)))
		}
		slices.Sort(e.Dead)
		c.rules.Examples = append(c.rules.Examples, e)
	}
}

// exampleEvent is an event as JSON. One without an id gets e1, e2 and so on. A text is the message as it is.
func (c *compiler) exampleEvent(node *yaml.Node, number int) []byte {
	if node.Kind != yaml.MappingNode {
		return []byte(c.text(node))
	}
	event := *node
	if keyIndex(node, "id") < 0 {
		id := []*yaml.Node{{Kind: yaml.ScalarNode, Value: "id"}, {Kind: yaml.ScalarNode, Value: fmt.Sprint("e", number)}}
		event.Content = slices.Concat(id, node.Content)
	}
	return appendJSON(nil, &event)
}

// appendJSON keeps the digits of a number as they were typed, which reading it as YAML's float would not.
func appendJSON(to []byte, node *yaml.Node) []byte {
	if node.Kind == yaml.ScalarNode {
		switch literal := jsontext.Value(node.Value); {
		case isNull(node):
			return append(to, "null"...)
		case node.Style == 0 && literal.IsValid():
			return append(to, literal...)
		}
		to, _ = jsontext.AppendQuote(to, node.Value) // the file is UTF-8
		return to
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	to = append(to, brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			to = append(to, separators[i%2])
		}
		to = appendJSON(to, child)
	}
	return append(to, brackets[1])
}
