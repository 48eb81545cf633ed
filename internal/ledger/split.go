package ledger

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
)

// This file runs the rule of an event once for each of its parts.

// chooseParts notes which parts an event is for, and their inputs. It reports false if the event is booked as a whole,
// as it is while its subject is not divided.
func (s *scope) chooseParts() bool {
	if s.rule.split == "" {
		return false
	}
	isListed := s.rule.ListsParts(&s.Content)
	if isListed && len(s.rule.inputs) == 0 || !isListed && len(s.State.Parts) == 0 {
		return isListed
	}
	by, chosen := s.rule.division().By, s.rule.listed(&s.Content)
	if !isListed && s.rule.split != toNamed {
		s.checkNamesNoPart()
		for _, part := range s.rule.Kind.PartsOf(&s.State) {
			chosen = append(chosen, Values{by: part.ID})
		}
	} else if !isListed {
		if kept := s.rule.kept(by); s.Content.Text(by) == "" && kept.fallback != nil {
			s.Content.SetText(by, s.text(kept.fallback))
		}
		chosen = []Values{{by: s.Content.Text(by)}}
	}

	inputs, part, totals := make([]Values, len(chosen)), new(scope), Totals(nil)
	for i, item := range chosen {
		s.forPart(item, part)
		totals = s.rule.Kind.totalsOf(&s.State, part.Content.Text(by), totals)
		part.State.Totals = totals
		part.Inputs = Values{by: item[by]}
		part.readOwnInputs()
		s.adopt(part.refusal)
		inputs[i] = part.Inputs
	}
	s.setInput(partsInput, inputs)
	return true
}

// checkNamesNoPart refuses an event that would be shared although it names one part, since that part may be meant.
func (s *scope) checkNamesNoPart() {
	by := s.rule.division().By
	if named := s.event.Text(by); named != "" && s.State.Text(by) == "" && (len(s.State.Parts) > 1 || s.State.partAt(named) < 0) {
		s.refuseForNow("%s is %q, but %s is divided by its %s: send %[4]s to say whose this is, or leave %[1]s out to share it",
			by, named, s.subject(), s.rule.division().List)
	}
}

// forPart makes part the scope of one part, whose item replaces fields of the event.
func (s *scope) forPart(item Values, part *scope) *scope {
	*part = scope{rule: s.rule, whole: s, event: s.event, flags: s.flags, books: s.books, recounting: true}
	part.Content, part.State = s.Content, s.State
	by := s.rule.division().By
	part.Content.SetText(by, item.Text(by))
	if list := s.rule.Field(s.rule.division().List); list != nil {
		for _, f := range list.Items {
			if value := item[f.Name]; f.Type == MoneyField {
				number, _ := value.(int64)
				part.Content.SetInt(f.Name, number)
			} else if text, is := value.(string); is {
				part.Content.SetText(f.Name, text)
			} else if value != nil {
				part.Content.Set(f.Name, value)
			}
		}
	}
	return part
}

// withListedParts gives the scope of an event, and those of the parts that it lists.
func (s *scope) withListedParts() []*scope {
	scopes := []*scope{s}
	for _, item := range s.rule.listed(&s.Content) {
		scopes = append(scopes, s.forPart(item, new(scope)))
	}
	return scopes
}

// divide gives each part its scope and its share of the money. Those depend only on the event and its inputs.
// It reports false if the event is booked as a whole.
func (s *scope) divide() bool {
	inputs, _ := s.Inputs[partsInput].([]Values)
	listed := s.rule.listed(&s.Content)
	if len(listed)+len(inputs) == 0 {
		return false
	}
	s.parts = make([]*scope, max(len(listed), len(inputs)))
	scopes := make([]scope, len(s.parts))
	for i := range s.parts {
		if listed == nil {
			s.parts[i] = s.forPart(inputs[i], &scopes[i])
		} else {
			s.parts[i] = s.forPart(listed[i], &scopes[i])
		}
		if i < len(inputs) {
			s.parts[i].Inputs = inputs[i]
		}
	}
	for _, f := range s.rule.shared {
		if s.Content.Int(f.Name) != 0 && sumOf(listed, f.Name) == 0 {
			s.share(f)
		}
	}
	if listed == nil && len(s.rule.shared) > 0 {
		s.parts = slices.DeleteFunc(s.parts, func(part *scope) bool {
			return !slices.ContainsFunc(s.rule.shared, func(f *Field) bool { return part.Content.Int(f.Name) != 0 })
		})
	}
	return true
}

// share divides one amount among the parts. If no part has a weight it follows the type's first amount, and that one
// is then divided equally. A cap will usually refuse such an event, in better words than a division by zero.
func (s *scope) share(f *Field) {
	weights := make([]*big.Int, len(s.parts))
	for _, weigh := range []func(*scope) int64{
		func(part *scope) int64 {
			if weight := s.rule.weights[f.Name]; weight != nil {
				return part.number(weight)
			}
			return 0
		},
		func(part *scope) int64 { return part.Content.Int(s.rule.shared[0].Name) },
		func(*scope) int64 { return 1 },
	} {
		for i, part := range s.parts {
			weights[i] = big.NewInt(max(weigh(part), 0))
			s.adopt(part.refusal)
		}
		if sum(weights).Sign() > 0 {
			break
		}
	}
	shares, _ := allocate(big.NewInt(s.Content.Int(f.Name)), weights) // no weight is negative, and one is above zero
	for i, part := range s.parts {
		part.Content.SetInt(f.Name, shares[i])
	}
}

// postParts computes each part's lines. Those that one line of the rule posts to one account become one.
func (s *scope) postParts() {
	count := 0
	for _, part := range s.parts {
		part.postWhole()
		s.adopt(part.refusal)
		count += len(part.Lines)
	}
	type made struct {
		*Line
		by *lineRule
	}
	all := make([]made, 0, count)
	for _, part := range s.parts {
		for i := range part.Lines {
			all = append(all, made{&part.Lines[i], part.madeBy[i]})
		}
	}
	slices.SortStableFunc(all, func(a, b made) int { return a.by.order - b.by.order })
	s.Lines, s.madeBy = make([]Line, 0, count), s.madeByBuffer[:0]
	for _, m := range all {
		last := len(s.Lines) - 1
		if last >= 0 && s.madeBy[last] == m.by && s.Lines[last].joins(m.Line) {
			s.Lines[last].Amount += m.Amount
		} else {
			s.Lines, s.madeBy = append(s.Lines, *m.Line), append(s.madeBy, m.by)
		}
	}
	s.checkBalance()
}

// joins reports whether another line can be added to this one, without hiding a side or overflowing.
func (line Line) joins(other *Line) bool {
	return line.Account == other.Account && line.Currency == other.Currency && (line.Amount > 0) == (other.Amount > 0) &&
		max(line.Amount, -line.Amount) <= MaxTotal
}

// partFor gives the place in the state's parts where a scope's totals are also counted, or -1 if they belong to the rest.
func (s *scope) partFor(from *scope) int {
	if s.rule.split == "" {
		return -1
	}
	id := from.Content.Text(s.rule.division().By)
	at := s.State.partAt(id)
	switch {
	case at >= 0:
		s.State.Parts[at].Totals = s.State.Parts[at].Totals.clone()
	case id != "" && (id != s.State.Text(s.rule.division().By) || s.rule.ListsParts(&s.Content)):
		at, s.State.Parts = len(s.State.Parts), append(s.State.Parts, Part{id, make(Totals, 0, 4)})
	}
	return at
}

var bearersCap = limit{what: "the undoing", against: "that it bore", isMoney: true}

// checkPartCaps checks the caps of each part, against its own totals.
func (s *scope) checkPartCaps() {
	if len(s.State.Parts) > MaxParts {
		s.refuse(TooLarge, "%s would have %d parts: the limit is %d", s.subject(), len(s.State.Parts), MaxParts)
	}
	var before, after Totals
	for _, part := range s.parts {
		id := part.Content.Text(s.rule.division().By)
		before, after = s.rule.Kind.totalsOf(&part.State, id, before), s.rule.Kind.totalsOf(&s.State, id, after)
		part.State = s.State
		part.before, part.State.Totals = before, after
		if part.checkOwnCaps(); s.rule.split == toUndone {
			part.checkCap(&bearersCap, part.Content.Amount, s.undone[id].number("amount"))
		}
		s.adopt(part.refusal)
	}
}

// subject names the event's subject, or its part, in a message.
func (s *scope) subject() string {
	if s.rule.Kind == nil {
		return "the event"
	}
	name := fmt.Sprintf("%s %q", s.Content.Subject.Kind, s.Content.Subject.ID)
	if s.whole != nil && s.Content.Text(s.rule.division().By) != "" {
		return fmt.Sprintf("%q in %s", s.Content.Text(s.rule.division().By), name)
	}
	return name
}

// Share is what a booked event was for one part: the event in that part's amounts, and the lines that those made.
type Share struct {
	Content
	Lines []Line
}

// Shares divides a booked event. One that was booked as a whole has one share.
func (b Booked) Shares() []Share { return b.recount(State{}, b.Content, 1).shares() }

func (s *scope) shares() (shares []Share) {
	if s.parts == nil {
		return []Share{{s.Content, s.Lines}}
	}
	for _, part := range s.parts {
		shares = append(shares, Share{part.Content, part.Lines})
	}
	return shares
}

// wholeOf is the scope of the whole event.
func wholeOf(s *scope) *scope { return cmp.Or(s.whole, s) }
