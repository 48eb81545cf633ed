package faults

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

const (
	platform  = "platform"
	automatic = "urn:ledger:automatic"
)

// awaitTimers waits for those that the traffic has started. The last is due 20 s after it has stopped.
func (r *round) awaitTimers() {
	r.timeStall("every timer has run", func(time.Time) bool { return r.DB.Count("alarms") == 0 })
}

var sellersOwn = regexp.MustCompile(`^liabilities:(pending|reserve|held|payouts):`)

// checkPlatform holds timers and guards to their promises, and counts the timers that moved money. It then rewrites the
// history in the accounts of the standard rules, so that check can do the rest.
func (h *history) checkPlatform(violate violate) (timers int) {
	sent, due := map[string]traffic.Event{}, map[string]time.Time{}
	for _, s := range h.sends {
		if sent[s.ID] = s.Event; s.AvailableAt+s.ExpiresAt != "" {
			due[cmp.Or(s.Payment, "hold\t"+s.Hold)], _ = time.Parse(time.RFC3339Nano, s.AvailableAt+s.ExpiresAt)
		}
	}
	running, waiting, ran, balances := map[string]int64{}, map[string]int64{}, map[string]bool{}, maps.Clone(h.balances)
	for i, entry := range h.journal {
		e := sent[entry.eventID]
		add(running, entry.lines)
		for key, change := range entry.lines {
			isOwn := sellersOwn.MatchString(key)
			if running[key] < 0 && change < 0 && (isOwn || e.IfShort == "reject") {
				violate("overdrawn: entry %d leaves %s with %d", entry.seq, key, running[key])
			}
			if isOwn && !due[entry.subject].IsZero() {
				add(waiting, map[string]int64{entry.subject: change})
			}
		}
		h.journal[i].lines = asStandard(entry.lines, cmp.Or(e.Target, &e).Type)
		for key, change := range entry.lines {
			add(balances, map[string]int64{key: -change})
		}
		if add(balances, h.journal[i].lines); entry.source != automatic {
			continue
		}
		// A hold that is placed after its end expires at once.
		at := due[entry.subject].Truncate(time.Microsecond)
		switch timers++; {
		case ran[entry.subject]:
			violate("doubled: the timer of %s ran twice", entry.subject)
		case entry.bookedAt.Before(at) || entry.occurredAt.Before(at) || !entry.occurredAt.Equal(at) &&
			!strings.HasPrefix(entry.subject, "hold"):
			violate("untimely: the timer of %s was due at %s, is dated %s and ran at %s", entry.subject, at,
				entry.occurredAt, entry.bookedAt)
		case len(h.journal[i].lines) > 0:
			violate("wrong: the timer of %s changed what a seller is owed", entry.subject)
		}
		ran[entry.subject] = true
	}
	for subject, amount := range waiting {
		violate("lost: the timer of %s has left %d waiting", subject, amount)
	}
	h.balances = balances
	h.events = slices.DeleteFunc(h.events, func(e storedEvent) bool { return e.source == automatic })
	return timers
}

var processorsAccount = regexp.MustCompile(`^assets:processors\S*`)

func asStandard(lines map[string]int64, eventType string) map[string]int64 {
	standard := map[string]int64{}
	for key, change := range lines {
		key = processorsAccount.ReplaceAllString(sellersOwn.ReplaceAllString(key, "liabilities:merchants:"), "assets:cash")
		if strings.HasPrefix(eventType, "payout.") {
			key = strings.Replace(key, "assets:in_transit", "assets:cash", 1)
		}
		add(standard, map[string]int64{key: change})
	}
	return standard
}

func TestThePlatformCheckerCanFail(t *testing.T) {
	const pending, available, payouts = "liabilities:pending:m USD", "liabilities:merchants:m USD", "liabilities:payouts:m USD"
	due := time.Date(2026, 3, 8, 0, 0, 0, 0, time.UTC)
	violations := func(spoil func(*history)) (found []string) {
		h := &history{
			sends: []send{
				{Event: traffic.Event{ID: "c", Content: traffic.Content{Payment: "p", AvailableAt: due.Format(time.RFC3339)}}},
				{Event: traffic.Event{ID: "q", Content: traffic.Content{Payout: "o", IfShort: "reject"}}},
			},
			balances: map[string]int64{},
			journal: []entry{
				{eventID: "c", subject: "p", lines: map[string]int64{pending: 70}},
				{source: automatic, subject: "p", occurredAt: due, bookedAt: due, lines: map[string]int64{pending: -70, available: 70}},
				{eventID: "q", subject: "o", lines: map[string]int64{available: -70, payouts: 70}},
			},
		}
		spoil(h)
		h.checkPlatform(func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) })
		return found
	}
	testkit.Equal(t, "violations in a sound history", violations(func(*history) {}), []string{})
	for want, spoil := range map[string]func(*history){
		"lost":      func(h *history) { h.journal = h.journal[:1] },
		"doubled":   func(h *history) { h.journal[2] = h.journal[1] },
		"untimely":  func(h *history) { h.journal[1].bookedAt = due.Add(-time.Second) },
		"overdrawn": func(h *history) { h.journal[1], h.journal[2] = h.journal[2], h.journal[1] },
		"wrong":     func(h *history) { h.journal[1].lines[available]++ },
	} {
		if got := violations(spoil); !slices.ContainsFunc(got, func(violation string) bool { return strings.HasPrefix(violation, want) }) {
			t.Errorf("wanted %q among %q", want, got)
		}
	}
}
