package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// fate is what a producer knows of one send.
type fate int

const (
	acknowledged fate = iota
	unknown           // it timed out, and may be on the topic
	failed            // its transaction was aborted
	destroyed         // Kafka acknowledged it, and was then made to lose it unread
)

type send struct {
	traffic.Event
	fate      fate
	partition int32
}

// history is what was sent, in order, and what was found afterwards.
type history struct {
	sends []send
	gaps  []string // the kinds that were caused

	events    []storedEvent // in the order of booking
	journal   []entry
	versions  []version
	followed  []entry // by a reader that kept its cursor throughout
	balances  map[string]int64
	letters   []letter
	announced map[string]bool // ids on the dead-letter topic
	reported  []string        // kinds of gap
}

type storedKey struct{ id, source string }

type storedEvent struct {
	storedKey
	outcome string
}

type entry struct {
	seq      int64
	eventID  string
	lines    map[string]int64 // by "account CURRENCY", on the normal side
	reverses int64

	source, subject      string
	occurredAt, bookedAt time.Time
}

type letter struct {
	id, eventID, value, reason string
	open, everDied             bool
}

// check lists every way in which a history breaks a promise.
func (h *history) check() (violations []string) {
	violate := func(format string, args ...any) { violations = append(violations, fmt.Sprintf(format, args...)) }
	sent := map[string]traffic.Event{}
	for _, s := range h.sends {
		if s.fate == acknowledged || s.fate == unknown {
			sent[s.ID] = s.Event
		}
	}
	h.checkJournal(sent, h.checkOutcomes(sent, violate), violate)
	h.checkOrder(violate)
	h.checkLetters(violate)
	for _, kind := range h.gaps {
		if !slices.Contains(h.reported, kind) {
			violate("gap: none of the kind %s was reported", kind)
		}
	}
	for _, kind := range h.reported {
		if !slices.Contains(h.gaps, kind) {
			violate("gap: one of the kind %s was reported, and none was caused", kind)
		}
	}
	return violations
}

type violate = func(format string, args ...any)

// movement is shared by the events that may be booked in each other's place: copies, and retries under one reference.
func movement(e traffic.Event) string {
	if e.Reference == "" && e.Payout == "" && e.Reverses == "" {
		return e.ID
	}
	return fmt.Sprint(e.Content)
}

// checkOutcomes gives the ids that were applied. One that was a duplicate may have been applied under its second key.
func (h *history) checkOutcomes(sent map[string]traffic.Event, violate violate) (applied map[string]bool) {
	outcomes, applied, missing := map[storedKey]string{}, map[string]bool{}, map[string]int{}
	for _, e := range h.events {
		switch original, wasSent := sent[e.id]; {
		case outcomes[e.storedKey] != "" || applied[e.id] && e.outcome == "applied":
			violate("doubled: %s has two outcomes", e.id)
		case !wasSent || original.Poison != "":
			violate("invented: %s was booked and never sent", e.id)
		case e.outcome == "applied" || e.outcome == "rejected" && original.IfShort == "reject":
			applied[e.id] = e.outcome == "applied"
			missing[movement(original)]--
		case e.outcome != "duplicate":
			violate("lost: %s is %s", e.id, e.outcome)
		}
		outcomes[e.storedKey] = e.outcome
	}
	for id, e := range sent {
		if outcomes[storedKey{id: id}] != "" && !e.Copy {
			missing[movement(e)]++
		}
	}
	for name, count := range missing {
		if count > 0 {
			violate("lost: %s is taken for a duplicate", name)
		} else if count < 0 {
			violate("doubled: a copy of %s was applied", name)
		}
	}
	for _, s := range h.sends {
		if s.fate == acknowledged && s.Poison == "" && outcomes[storedKey{id: s.ID}] == "" {
			violate("lost: %s has no outcome", s.ID)
		}
	}
	return applied
}

// effect is the model's lines for an event, under rules that have some account for fees.
func effect(e traffic.Event, fees string) map[string]int64 {
	lines := map[string]int64{}
	for key, change := range traffic.Effect(e) {
		lines[strings.Replace(key, standardFees, fees, 1)] = change
	}
	return lines
}

func add(to, lines map[string]int64) {
	for key, change := range lines {
		if to[key] += change; to[key] == 0 {
			delete(to, key)
		}
	}
}

func (h *history) checkJournal(sent map[string]traffic.Event, applied map[string]bool, violate violate) {
	running, entries := map[string]int64{}, map[string][]entry{}
	for i, entry := range h.journal {
		e := sent[entry.eventID]
		if entry.seq != int64(i+1) {
			violate("hole: entry %d stands in place %d", entry.seq, i+1)
		}
		entries[entry.eventID] = append(entries[entry.eventID], entry)
		add(running, entry.lines)
		if funds := running["liabilities:merchants:"+e.From+" "+e.Currency]; e.Type == "transfer" && e.IfShort != "overdraw" && funds < 0 {
			violate("overdrawn: entry %d leaves %s with %d", entry.seq, e.From, funds)
		}
		if entry.reverses != 0 || e.Target != nil {
			h.checkMirror(entry, cmp.Or(e.Reverses, e.ID), violate)
		}
	}
	if !slices.EqualFunc(h.followed, h.journal, func(a, b entry) bool { return a.seq == b.seq && a.eventID == b.eventID }) {
		violate("missed: the reader that followed its cursor has %d entries that are not the journal's %d", len(h.followed), len(h.journal))
	}

	model := map[string]int64{}
	for id, e := range sent {
		// A reversal and a repair both follow the rules of the first booking.
		var want map[string]int64
		if first := entries[cmp.Or(e.Reverses, id)]; applied[id] && len(first) > 0 {
			e.Amount = cmp.Or(e.RightAmount, e.Amount)
			want = effect(e, h.feesAt(first[0].seq))
		} else if applied[id] {
			want = effect(e, standardFees)
		}
		add(model, want)
		checkEntries(e, entries[id], want, violate)
	}
	if !maps.Equal(h.balances, model) {
		violate("wrong: the balances are not the model's")
	}
}

func checkEntries(e traffic.Event, entries []entry, want map[string]int64, violate violate) {
	got, most := map[string]int64{}, 1
	for _, entry := range entries {
		add(got, entry.lines)
	}
	if e.RightAmount != 0 {
		most = 3 // as it was misread, the mirror of that, and as it is right
	} else if cmp.Or(e.Target, &e).SettledCurrency != "" {
		most = 2 // one for each currency
	}
	if len(entries) > most {
		violate("doubled: %s has %d entries", e.ID, len(entries))
	} else if !maps.Equal(got, want) {
		violate("wrong: the entries of %s come to %v, not %v", e.ID, got, want)
	}
}

func (h *history) checkMirror(mirror entry, eventID string, violate violate) {
	if mirror.reverses < 1 || mirror.reverses >= mirror.seq || h.journal[mirror.reverses-1].eventID != eventID {
		violate("unlinked: entry %d does not name an entry of %s", mirror.seq, eventID)
		return
	}
	left := maps.Clone(h.journal[mirror.reverses-1].lines)
	if add(left, mirror.lines); len(left) > 0 {
		violate("wrong: entry %d does not mirror entry %d", mirror.seq, mirror.reverses)
	}
}

// checkOrder holds each payment to the order of its sends. Where a payment spans partitions, only each partition's
// order is promised, and an event that waited or was sent twice may fall anywhere. So may one sent again after a timeout.
func (h *history) checkOrder(violate violate) {
	type lane struct {
		payment   string
		partition int32
	}
	place, loose, home, spread, unsure := map[string]int{}, map[string]bool{}, map[string]int32{}, map[string]bool{}, map[string]bool{}
	for i, e := range h.events {
		if e.source == "" {
			place[e.id] = i + 1
		}
	}
	for _, l := range h.letters {
		loose[l.eventID] = true
	}
	var firsts []send
	seen := map[string]bool{}
	for _, s := range h.sends {
		if partition, known := home[s.Payment]; known && partition != s.partition {
			spread[s.Payment] = true
		}
		home[s.Payment], unsure[s.Payment] = s.partition, unsure[s.Payment] || s.fate == unknown
		if loose[s.ID] = loose[s.ID] || seen[s.ID]; !seen[s.ID] && s.Payment != "" && place[s.ID] > 0 {
			firsts = append(firsts, s)
		}
		seen[s.ID] = true
	}
	latest := map[lane]string{}
	for _, s := range firsts {
		if unsure[s.Payment] || spread[s.Payment] && loose[s.ID] {
			continue
		}
		if earlier := latest[lane{s.Payment, s.partition}]; place[earlier] > place[s.ID] {
			violate("reordered: %s was booked before %s", s.ID, earlier)
		}
		latest[lane{s.Payment, s.partition}] = s.ID
	}
}

func (h *history) checkLetters(violate violate) {
	poison := map[string]string{}
	for _, s := range h.sends {
		if s.Poison != "" && s.fate == acknowledged {
			poison[s.Poison] = s.Reason
		}
	}
	for _, l := range h.letters {
		switch reason := poison[l.value]; {
		case !l.everDied && !l.open:
		case !l.open && (l.reason == "changed" || l.reason == "conflict"): // repaired, or ahead of the reversal that freed its reference
		case reason != l.reason || !l.open:
			violate("wrongly dead: %s, as %s", cmp.Or(l.eventID, l.value), l.reason)
		case !h.announced[l.id]:
			violate("unannounced: letter %s is not on the dead-letter topic", l.id)
		}
		delete(poison, l.value)
	}
	for value := range poison {
		violate("lost: the poison %s has no dead letter", value)
	}
}

func TestTheCheckerCanFail(t *testing.T) {
	applied := func(id string) storedEvent { return storedEvent{storedKey{id: id}, "applied"} }
	sound := func() *history {
		capture := traffic.Content{Type: "payment.captured", Payment: "p", Merchant: "m", Amount: 70, Currency: "USD"}
		refund := capture
		refund.Type, refund.Amount = "payment.refunded", 20
		h := &history{
			sends: []send{
				{Event: traffic.Event{ID: "c", Content: capture}}, {Event: traffic.Event{ID: "r", Content: refund}},
				{Event: traffic.Event{ID: "t", Content: traffic.Content{Type: "transfer", From: "m", To: "n", Amount: 40, Currency: "USD"}}},
				{Event: traffic.Event{ID: "bad", Poison: "{", Reason: "malformed"}},
			},
			events:    []storedEvent{applied("c"), applied("r"), applied("t")},
			balances:  map[string]int64{"assets:receivable USD": 50, "liabilities:merchants:m USD": 10, "liabilities:merchants:n USD": 40},
			letters:   []letter{{id: "l", value: "{", reason: "malformed", open: true, everDied: true}},
			announced: map[string]bool{"l": true},
		}
		for i, s := range h.sends[:3] {
			h.journal = append(h.journal, entry{seq: int64(i + 1), eventID: s.ID, lines: effect(s.Event, standardFees)})
		}
		h.followed = slices.Clone(h.journal)
		return h
	}
	testkit.Equal(t, "violations in a sound history", sound().check(), []string{})

	for want, spoil := range map[string]func(*history){
		"lost: r": func(h *history) { h.events = slices.Delete(h.events, 1, 2) },
		"doubled: r": func(h *history) {
			h.journal = append(h.journal, entry{seq: 4, eventID: "r", lines: h.journal[1].lines})
		},
		"lost: r is taken":        func(h *history) { h.events[1].outcome = "duplicate" },
		"doubled: a copy":         func(h *history) { h.sends[1].Copy = true },
		"unlinked":                func(h *history) { h.journal[1].reverses = 1 },
		"wrong: the entries of r": func(h *history) { h.sends[1].RightAmount = 21 }, // its repair was lost
		"reordered: r":            func(h *history) { h.events[0], h.events[1] = h.events[1], h.events[0] },
		"invented: c":             func(h *history) { h.sends[0].fate = failed },
		"hole":                    func(h *history) { h.journal[2].seq = 9 },
		"missed":                  func(h *history) { h.followed = h.followed[1:] },
		"overdrawn":               func(h *history) { h.journal[0], h.journal[2] = h.journal[2], h.journal[0] },
		"wrong: the b":            func(h *history) { h.balances["assets:receivable USD"]++ },
		"wrongly dead": func(h *history) {
			h.letters = append(h.letters, letter{eventID: "r", reason: "exceeds", everDied: true})
		},
		"wrong: the entries of c": func(h *history) { // it was booked under rules that had been replaced
			h.sends[0].Fee, h.versions = 1, []version{{0, "revenue:other"}}
			h.journal[0].lines = effect(h.sends[0].Event, standardFees)
		},
		"lost: the p": func(h *history) { h.letters = nil },
		"unannounced": func(h *history) { h.announced = nil },
		"gap: none":   func(h *history) { h.gaps = []string{"retention"} },
	} {
		h := sound()
		spoil(h)
		if got := h.check(); !slices.ContainsFunc(got, func(violation string) bool { return strings.HasPrefix(violation, want) }) {
			t.Errorf("wanted %q among %q", want, got)
		}
	}
}
