package ledger

import (
	"maps"
	"slices"
)

// CanFollow returns a *Fault unless these rules can read what was stored under an earlier version.
//
// Booked events are always read under their own version, so their fields and lines may change freely. Balances and
// subjects live on from one version to the next, so what they are counted in, and what a total means, may not.
func (r *Rulebook) CanFollow(earlier *Rulebook) error {
	for _, code := range slices.Sorted(maps.Keys(earlier.Assets)) {
		if places, declared := r.Assets[code]; !declared || places != earlier.Assets[code] {
			return r.fault("version %d stores balances in %s with %d decimals: keep it so under assets",
				earlier.Version, code, earlier.Assets[code])
		}
	}
	for _, was := range earlier.Kinds {
		if err := r.keepsKind(was, earlier.Version); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(earlier.Types)) {
		if t := r.Types[name]; t != nil {
			if err := t.keepsMeaning(earlier.Types[name], earlier.Version); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rulebook) keepsKind(was *Kind, version int32) error {
	kind := r.Kind(was.Name)
	if was.ScopeOnly {
		return nil // it stores nothing
	}
	if kind == nil {
		return r.fault("version %d stores the subject %s: keep it under subjects, even if no type is of it", version, was.Name)
	}
	for _, kept := range was.Keeps {
		if !slices.ContainsFunc(kind.Keeps, func(k *Kept) bool { return k.Name == kept.Name }) {
			return r.own(kind.place).fault("each %s keeps its %s in version %d: leave it under keeps", kind.Name, kept.Name, version)
		}
	}
	if was.Division != nil && (kind.Division == nil || kind.Division.By != was.Division.By) {
		return r.own(kind.place).fault("version %d divides each %s into parts by %s: keep that", version, kind.Name,
			was.Division.By)
	}
	for _, before := range was.Totals {
		switch total := kind.Total(before.Name); {
		case total == nil:
			return r.own(kind.place).fault("version %d stores the total %s of each %s: keep `%[2]s: %[4]s` under that subject's totals",
				version, before.Name, kind.Name, before.definition())
		case total.definition() != before.definition():
			return r.own(total.place).fault("the total %s is stored as `%s` by version %d, and would change meaning as `%s`: "+
				"give the new one another name", total.Name, before.definition(), version, total.definition())
		case before.byPart && !total.byPart:
			return r.own(kind.place).fault("version %d stores the total %s for each part of a %s: keep it under the totals of its parts",
				version, total.Name, kind.Name)
		case total.follows != nil && DebitNormal(total.follows.Pattern) != DebitNormal(before.follows.Pattern):
			return r.own(total.follows.place).fault("the total %s follows %s, and would change sign, as version %d has that account "+
				"on the other side of the books: keep it there", total.Name, total.follows.Role, version)
		}
	}
	return nil
}

// own gives a place in the team's file, which is the only one that they can edit.
func (r *Rulebook) own(p place) place {
	if p.file != r.file {
		return r.place
	}
	return p
}

func (t *Total) definition() string {
	if t.follows != nil {
		return "balance of " + t.follows.Role
	}
	if t.holds != nil {
		return "timer of " + t.books + " for " + t.holds.Name
	}
	if t.Method == Timed {
		return "timer of " + t.books
	}
	return string(t.Method)
}

func (t *Type) keepsMeaning(was *Type, version int32) error {
	if (t.Kind == nil) != (was.Kind == nil) || t.Kind != nil && t.Kind.Name != was.Kind.Name {
		return t.rules.own(t.place).fault("%s would belong to another subject than in version %d: give the new type another name",
			t.Name, version)
	}
	if was.Kind == nil {
		return nil
	}
	for _, total := range was.Kind.Totals {
		now, before := t.adds(total.Name), was.adds(total.Name)
		if now.meaning != before.meaning {
			return t.rules.own(now.place).fault("the total %s would change meaning: %s adds %s to it, and in version %d it adds %s. "+
				"Stored totals would mix the two: keep this one as it was, and give the new total another name",
				total.Name, t.Name, now.text, version, before.text)
		}
	}
	return nil
}

// adds gives what the type adds to a total.
func (t *Type) adds(total string) *expression {
	for _, add := range t.totals {
		if add.total.Name == total {
			return add.amount
		}
	}
	return &expression{text: "nothing", place: t.place}
}
