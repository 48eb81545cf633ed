package main

import (
	"fmt"
	"maps"
	"slices"

	"ledger/internal/ledger"
	"ledger/internal/store/totals"
)

// uncaptured counts one processor's authorized payments that have no capture. Nothing refuses those, so without this
// warning a mapping that misses captures would look clean.
type uncaptured struct {
	Processor  string `json:"processor"`
	Count      int    `json:"count"`
	Authorized int    `json:"authorized"`
	Remedy     string `json:"remedy"`
}

func findUncaptured(subjects []*totals.Stored) (found []uncaptured) {
	counts := map[string]uncaptured{}
	for _, p := range subjects {
		if p.Subject.Kind != ledger.PaymentKind || p.Totals.Get("authorized") == 0 {
			continue
		}
		count := counts[p.Processor]
		if count.Authorized++; p.Totals.Get("captured") == 0 {
			count.Count++
		}
		counts[p.Processor] = count
	}
	for _, processor := range slices.Sorted(maps.Keys(counts)) {
		count := counts[processor]
		count.Processor, count.Remedy = processor, "That is right for payments that are still open or were canceled. "+
			"If they were paid, their captures are missing."
		if processor == "adyen" {
			count.Remedy = "If Adyen captures automatically, which is its default, it sends no CAPTURE: use --preset adyen-auto-capture."
		}
		if count.Count > 0 {
			found = append(found, count)
		}
	}
	return found
}

func printUncaptured(found []uncaptured) {
	for _, u := range found {
		at := ""
		if u.Processor != "" {
			at = " at " + printable(u.Processor)
		}
		fmt.Printf("\nauthorized and never captured%s: %d of %s\n  %s\n", at, u.Count, plural(u.Authorized, "payment"), u.Remedy)
	}
}
