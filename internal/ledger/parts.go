package ledger

import "slices"

// A subject may be divided into parts, such as the sellers of one order. The rule of a type that is split then runs once
// for each part, as if the event were that part's own: with its id, its share of the money, and its totals.
//
// The id that the subject itself keeps has all of a total that no other part has. So a subject with one seller stores no
// parts, and one that was booked before its kind had parts needs no change.

// MaxParts is how many parts one subject can have.
const MaxParts = MaxLines

// Division says how the subjects of a kind are divided.
type Division struct {
	By     string          // the kept field that names a part
	List   string          // the field in which an event lists its parts
	fields []string        // of an event, that an item of that list can have too
	totals map[string]bool // that each part keeps
}

// Part is the totals of one part of a subject.
type Part struct {
	ID     string
	Totals Totals
}

// Equal compares two parts.
func (p Part) Equal(other Part) bool { return p.ID == other.ID && slices.Equal(p.Totals, other.Totals) }

// Split says which parts an event is for, if it lists none.
type Split string

// The ways to split.
const (
	toNamed  Split = "named"  // the one that the event names, or that its subject keeps
	toAll    Split = "all"    // all of them, by the type's weights
	toUndone Split = "undone" // those that bore the movement which the event undoes
)

// partsInput names the input that lists the parts of an event, each with its id and its own inputs.
const partsInput = "subject.parts"

func (t *Type) division() *Division { return t.Kind.Division }

// listed gives the items that an event lists, one for each part. Two items of one part are added together.
func (t *Type) listed(c *Content) (items []Values) {
	if t.split == "" {
		return nil
	}
	all := c.List(t.division().List)
	ids := make([]string, 0, min(len(all), 8))
	for _, item := range all {
		at := slices.Index(ids, item.Text(t.division().By))
		if at < 0 {
			items, ids = append(slices.Grow(items, len(all)-len(items)), item), append(ids, item.Text(t.division().By))
			continue
		}
		both := Fields{More: items[at]}
		for _, f := range t.shared {
			both.Set(f.Name, both.More.number(f.Name)+item.number(f.Name))
		}
		items[at] = both.More
	}
	return items
}

// ListsParts reports whether an event says itself how it is divided.
func (t *Type) ListsParts(c *Content) bool {
	return t.split != "" && len(c.List(t.division().List)) > 0
}

// checkListed holds the items that an event lists to the event itself.
func (t *Type) checkListed(c *Content) *Refusal {
	if !t.ListsParts(c) {
		return nil
	}
	by, list := t.division().By, t.division().List
	for _, f := range t.shared {
		if sum, own := sumOf(c.List(list), f.Name), c.Int(f.Name); sum != own && (!f.Optional || sum != 0 && own != 0) {
			return Refuse(Invalid, "%s is %d, but its %s add up to %d (in minor units): they must be equal", f.Name, own, list, sum)
		}
	}
	if len(t.listed(c)) == len(c.List(list)) {
		return nil
	}
	firsts := map[any]Values{}
	for _, item := range c.List(list) {
		if firsts[item[by]] == nil {
			firsts[item[by]] = item
		}
		for _, f := range t.Field(list).Items {
			if f.Type != MoneyField && item[f.Name] != firsts[item[by]][f.Name] {
				return Refuse(Invalid, "%s has %s %q twice, with different %s: send one item for it", list, by, item[by], f.Name)
			}
		}
	}
	return nil
}

func sumOf(items []Values, name string) (sum int64) {
	for _, item := range items {
		sum += item.number(name)
	}
	return sum
}

// totalsOf gives a subject's totals as one of its parts sees them: its own, and those that are not kept by part.
// It writes over totals, which may be nil.
func (k *Kind) totalsOf(state *State, id string, totals Totals) Totals {
	totals = append(totals[:0], state.Totals...)
	hasTheRest := id == state.Text(k.Division.By)
	if !hasTheRest {
		totals = slices.DeleteFunc(totals, func(total NamedTotal) bool { return k.byPart(total.Name) })
	}
	for _, part := range state.Parts {
		for _, total := range part.Totals {
			if hasTheRest && part.ID != id {
				totals.Add(total.Name, -total.Amount)
			} else if !hasTheRest && part.ID == id {
				totals.Set(total.Name, total.Amount)
			}
		}
	}
	return totals
}

func (k *Kind) byPart(name string) bool { return k.Division.totals[name] }

// PartsOf lists the parts of a subject in the order in which they were first named, each with only its own totals.
func (k *Kind) PartsOf(state *State) (parts []Part) {
	if k == nil || k.Division == nil {
		return nil
	}
	own := func(id string) Part {
		return Part{id, slices.DeleteFunc(k.totalsOf(state, id, nil), func(total NamedTotal) bool { return !k.byPart(total.Name) })}
	}
	parts = append(make([]Part, 0, len(state.Parts)+1), state.Parts...)
	kept := state.Text(k.Division.By)
	if at := state.partAt(kept); at >= 0 {
		parts[at] = own(kept)
	} else if kept != "" && len(own(kept).Totals) > 0 {
		parts = slices.Insert(parts, 0, own(kept))
	}
	return parts
}

func (s *State) partAt(id string) int {
	return slices.IndexFunc(s.Parts, func(part Part) bool { return part.ID == id })
}
