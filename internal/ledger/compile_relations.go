package ledger

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// scope reads once_per. The field that it names becomes a subject that keeps nothing, so that the events which share
// a value of it are stored, looked up and held against races as a payment's are.
func (c *compiler) scope(t *Type, options map[string]*yaml.Node) {
	node := options["once_per"]
	if t.Kind != nil || options["once"] != nil {
		c.fail(node, "once_per takes the place of `of` and `once`: give one or the other")
	}
	name := c.fieldName(node, IDField)
	if t.Kind, t.Once = c.rules.Kind(name), true; t.Kind == nil {
		at := c.placeOf(node)
		t.Kind = &Kind{Name: name, ScopeOnly: true, idField: name, place: at, fields: []*Field{
			{Name: name, Type: IDField, place: at}, {Name: "reference", Type: IDField, Optional: true, place: at},
		}}
		c.rules.Kinds = append(c.rules.Kinds, t.Kind)
	}
	if !t.Kind.ScopeOnly || name == "reference" || name == PaymentKind || name == PayoutKind {
		c.fail(node, "once_per names an id field that is not a subject or the reference, such as processor")
	}
}

// relate reads what a type says of other types and events, once all types are compiled.
func (c *compiler) relate(t *Type, options map[string]*yaml.Node) {
	if node := options["undoes"]; node != nil {
		t.undoes, t.Once = c.movementNamed(t, node), true
		if t.undoes.undoneBy = append(t.undoes.undoneBy, t.Name); !hasAmount(t) || !hasAmount(t.undoes) {
			c.fail(node, "an undoing is capped by what it undoes, so both types need a field amount that is not signed")
		}
	}
	if node := options["contradicts"]; node != nil {
		if t.Once || t.movesMoney {
			c.fail(node, "contradicts is for a type that moves no money: one that takes a movement back has `undoes`")
		}
		t.contradicts = c.movementNamed(t, node)
		t.contradicts.contradictedBy = append(t.contradicts.contradictedBy, t.Name)
	}
	if t.mover() != t && len(t.undoneBy)+len(t.contradictedBy) > 0 {
		panic(t.fault("%s is undone or contradicted by another type, so it cannot undo one itself", t.Name))
	}
	for _, node := range c.list(options["fixes"], maxParts, "kept fields") {
		if t.fixes = append(t.fixes, c.text(node)); t.kept(c.text(node)) == nil {
			c.fail(node, "fixes names fields that the type's subject keeps, and %q is not one", node.Value)
		}
	}
	if options["mirrors"] != nil {
		c.mirror(t, options["mirrors"])
	}
	c.relateAutomatic(t, options)
}

// shareReferences joins a type to the one that it counts as, unless it has undoings of its own.
func (t *Type) shareReferences() {
	other := t.rules.Types[t.CountsAs]
	standsAlone := func(t *Type) bool { return t.Once && t.mover() == t }
	if other != nil && other.CountsAs == "" && standsAlone(other) && standsAlone(t) && len(t.undoneBy)+len(t.contradictedBy) == 0 {
		t.sharesWith, other.sharedBy = other, append(other.sharedBy, t.Name)
	}
}

func hasAmount(t *Type) bool { return t.Field("amount") != nil && !t.Field("amount").Signed }

func (c *compiler) movementNamed(t *Type, node *yaml.Node) *Type {
	other := c.rules.Types[c.text(node)]
	if other == nil {
		c.fail(node, "%s names the type %q, and there is none: if you have removed that type, remove this one too", t.Name, node.Value)
	}
	if other == t || other.Kind != t.Kind || !other.Once || other.mover() != other || t.Field("reference") == nil {
		c.fail(node, "%q must be another type of the same subject, which has `once` and undoes nothing itself", node.Value)
	}
	return other
}

func (c *compiler) mirror(t *Type, node *yaml.Node) {
	options := c.shorthand(pair{node, node}, "mirrors", "id", "source")
	t.mirrors = &mirror{c.text(options["id"]), c.text(options["source"])}
	if !t.hasID(t.mirrors.id) || t.mirrors.source != "" && !t.hasID(t.mirrors.source) {
		c.fail(node, "mirrors names the type's id fields that hold the id and the source of the event to reverse")
	}
	if t.Kind != nil || len(t.lines)+len(t.after)+len(t.caps) > 0 || slices.ContainsFunc(t.Fields, func(f *Field) bool { return f.Type == LinesField }) {
		c.fail(node, "a type that mirrors takes its subject and lines from the event that it reverses, and has no after or caps")
	}
}
