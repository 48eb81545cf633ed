package ledger

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"go.yaml.in/yaml/v4"
)

// maxPartSteps bounds the rule of a type that is split, which may run MaxParts times for one event.
const maxPartSteps = 1000

// division reads a subject's parts, once its totals are known.
func (c *compiler) division(k *Kind, node *yaml.Node) {
	if node == nil {
		return
	}
	options := c.options(node, "parts", "by", "list", "fields", "totals")
	if options["by"] == nil || options["list"] == nil {
		c.fail(node, "parts needs by, the kept field that names a part, and list, the field in which an event lists them")
	}
	k.Division = &Division{By: c.text(options["by"]), List: c.fieldName(options["list"], ListField), totals: map[string]bool{}}
	if kept := find(k.Keeps, func(kept *Kept) bool { return kept.Name == k.Division.By }); kept == nil || kept.Name == "currency" {
		c.fail(options["by"], "by names an id field that the subject keeps, and %q is not one", k.Division.By)
	}
	for _, name := range c.list(options["fields"], maxParts, "fields") {
		k.Division.fields = append(k.Division.fields, c.identifier(name))
		c.rules.MoneyFields[name.Value] = true
	}
	for _, name := range c.list(options["totals"], maxParts, "totals") {
		total := k.Total(c.text(name))
		if total == nil || total.Method == Highest {
			c.fail(name, "each part keeps totals that the subject declares, other than a highest, and %q is not one", name.Value)
		}
		total.byPart, k.Division.totals[total.Name] = true, true
	}
}

// declareSplit reads how a type is split, and gives it the field in which an event lists its parts.
func (c *compiler) declareSplit(t *Type, node *yaml.Node, undoes bool) {
	if node == nil {
		return
	}
	if t.Kind == nil || t.Kind.Division == nil {
		c.fail(node, "split is for a type whose subject has parts")
	}
	if t.split = toAll; node.Kind != yaml.MappingNode {
		t.split = Split(c.choice(node, string(toNamed), string(toAll), string(toUndone)))
	}
	if t.split == toUndone && !undoes {
		c.fail(node, "`split: undone` is for a type that undoes another")
	}
	division := t.division()
	list := &Field{Name: division.List, Type: ListField, Optional: true, place: c.placeOf(node)}
	list.Items = []*Field{{Name: division.By, Type: IDField}}
	for _, f := range t.Fields {
		isShared := slices.Contains(division.fields, f.Name)
		switch {
		case f.Name == division.List || f.Type == LinesField:
			c.fail(node, "a type that is split cannot declare %s", f.Name)
		case f.Type == MoneyField && (!isShared || f.Signed || f.In != ""):
			c.fail(node, "the money of a type that is split has no sign, is in the subject's currency, and is listed under the "+
				"fields of its parts: %s is not", f.Name)
		case isShared && (f.Type == ListField || f.SameAs != "" || f.Type == CurrencyField):
			c.fail(node, "the fields of a part cannot be lists or currencies, or have same_as: %s is listed under them", f.Name)
		case isShared:
			item := &Field{Name: f.Name, Type: f.Type, Optional: f.Optional || f.Type != MoneyField, IfZero: f.IfZero,
				place: f.place}
			item.OrZero = !item.Optional
			if list.Items = append(list.Items, item); f.Type == MoneyField {
				t.shared = append(t.shared, f)
			}
		}
	}
	if len(t.shared) > 0 {
		t.Fields = append(t.Fields, list)
	}
}

// weights reads by what a type shares each of its amounts.
func (c *compiler) weights(t *Type, node *yaml.Node, known variables) {
	t.weights = map[string]*expression{}
	if t.split == toUndone {
		for _, f := range t.shared {
			weight := *node
			weight.Value, c.files[&weight] = undonePrefix+f.Name, c.files[node]
			t.weights[f.Name] = c.expression(&weight, known, cel.IntType)
		}
	}
	if node == nil || node.Kind != yaml.MappingNode {
		return
	}
	for _, p := range c.pairs(node, maxParts, "weights") {
		if fieldNamed(t.shared, c.text(p.key)) == nil {
			c.fail(p.key, "split gives a weight to each of the type's amounts, and %q is not one", p.key.Value)
		}
		t.weights[p.key.Value] = c.expression(p.value, known, cel.IntType)
	}
}

// addition reads what a type adds to a total. For a timer that is {amount, until}.
func (c *compiler) addition(t *Type, p pair, known variables) addition {
	options := c.shorthand(p, "an addition to a total", "amount", "until")
	add := addition{
		total:  t.Kind.Total(p.key.Value),
		amount: c.expression(options["amount"], known, cel.IntType),
		until:  c.expression(options["until"], known, cel.TimestampType),
	}
	if add.until != nil && add.total.Method != Timed {
		c.fail(p.value, "until is for a total that its subject declares as `timer of TYPE`")
	}
	if unit := add.amount.foreignUnit(); unit != "" && add.total.Method != Count {
		c.fail(p.value, "`%s` is in %s, and the total %s is in the currency of its %s: declare it there as a count",
			add.amount.text, unit, add.total.Name, t.Kind.Name)
	}
	return add
}

// cancellations reads the names of timers, or a mapping from each to the condition under which it is canceled.
func (c *compiler) cancellations(t *Type, node *yaml.Node, known variables) (all []cancellation) {
	for _, p := range c.namesOrPairs(node, "totals") {
		if t.Kind == nil || t.Kind.Total(c.text(p.key)) == nil || t.Kind.Total(c.text(p.key)).Method != Timed {
			c.fail(p.key, "cancels names totals of the type's subject that are timers, and %q is not one", p.key.Value)
		}
		all = append(all, cancellation{t.Kind.Total(c.text(p.key)), c.expression(p.value, known, cel.BoolType)})
	}
	return all
}

// relateAutomatic reads whether the ledger books a type itself.
func (c *compiler) relateAutomatic(t *Type, options map[string]*yaml.Node) {
	if node := options["automatic"]; node != nil && c.text(node) != "false" {
		c.bookedByLedger(t, t.place)
		t.automaticIf = c.expression(node, stateVariables(t.Kind), cel.BoolType)
		t.Kind.automatic = append(t.Kind.automatic, t)
	}
}

// checkTimers holds each timer of a subject to a type that it can book.
func (c *compiler) checkTimers(k *Kind) {
	for _, total := range k.Totals {
		if total.Method != Timed {
			continue
		}
		books, holds, isFor := strings.Cut(total.books, " for ")
		if total.books, total.holds = strings.TrimSpace(books), k.Total(strings.TrimSpace(holds)); isFor {
			if total.holds == nil || total.holds.Method != Balance || total.holds.byPart != total.byPart {
				panic(total.fault("the timer %s is for %q, which must be a total that is the balance of an account, and be kept by "+
					"part if the timer is", total.Name, holds))
			}
			total.holds.heldBy = append(total.holds.heldBy, total)
		}
		t := c.rules.Types[total.books]
		if t == nil || t.Kind != k {
			panic(total.fault("the timer %s books %q, which must be a type of the subject %s", total.Name, total.books, k.Name))
		}
		c.bookedByLedger(t, total.place)
		c.rules.HasTimers = true
	}
}

// bookedByLedger checks a type whose events have nothing but their subject and their time.
func (c *compiler) bookedByLedger(t *Type, at place) {
	needsMore := slices.ContainsFunc(t.Fields, func(f *Field) bool { return !f.Optional && f.SameAs == "" })
	startsTimers := slices.ContainsFunc(t.totals, func(add addition) bool { return add.until != nil })
	if t.Kind == nil || t.Kind.ScopeOnly || t.Once || needsMore || startsTimers {
		panic(at.fault("the ledger books %s itself, so it needs a subject, and can have no once, no field that must be sent "+
			"and no timer of its own", t.Name))
	}
	t.OperatorOnly, t.Manual = true, false
}

// MetadataPrefix begins a name in FindBy that is a key of the metadata.
const MetadataPrefix = "metadata."

func (c *compiler) findBy(k *Kind, node *yaml.Node) {
	for _, item := range c.list(node, 10, "names to find by") {
		name := c.text(item)
		key, isMetadata := strings.CutPrefix(name, MetadataPrefix)
		isID := func(t *Type) bool { return t.Kind == k && t.Field(name) != nil && t.Field(name).Type == IDField }
		if isMetadata && (key == "" || len(key) > MaxIDBytes) || !isMetadata && !c.anyType(isID) {
			c.fail(item, "find_by names id fields of the subject's types, or keys of the metadata as in metadata.order_id, "+
				"and %q is neither", name)
		}
		k.FindBy = append(k.FindBy, name)
	}
}

func (c *compiler) anyType(matches func(*Type) bool) bool {
	for _, t := range c.rules.Types {
		if matches(t) {
			return true
		}
	}
	return false
}
