package main

import (
	"fmt"

	"ledger/internal/decode"
	"ledger/internal/ledger"
)

// unreadField is something that `check` found to look like money and book none.
type unreadField struct {
	Field  string             `json:"field"`
	Type   string             `json:"type,omitzero"`
	Cause  decode.UnreadCause `json:"cause"`
	Count  int                `json:"count"`
	Remedy string             `json:"remedy"`
}

func unreadFields(findings []decode.Finding, rules *ledger.Rulebook, mapping decode.Mapping) (fields []unreadField) {
	for _, f := range findings {
		fields = append(fields, unreadField{f.Field, f.Type, f.Cause, f.Count, remedy(f.Unread, rules, mapping)})
	}
	return fields
}

func remedy(u decode.Unread, rules *ledger.Rulebook, mapping decode.Mapping) string {
	const ownRule = "declare it in your own rulebook (--rules)"
	switch {
	case u.Cause == decode.Unmatched:
		return fmt.Sprintf("No message has anything at %s: correct that place in --mapping, or take it out.", mapping.Place(u.Field))
	case u.Cause == decode.NotBooked:
		return "The event moves no money, so its fee is not booked. Send a fee that you charge on the capture, or as a journal."
	case u.Field == "splits" || u.Field == "lines":
		return "The whole amount is booked as if it were not there. Share it out with transfers or a journal, or " + ownRule + "."
	case u.Field == "if_short":
		return "This type has no such choice. Send a transfer first if the funds must be checked, or guard the account in your own rulebook."
	case u.Cause == decode.NotOfType && !rules.MoneyFields[u.Field]:
		return "The event counts in no totals of that id. Send one of its own types, such as an undoing or a reversal, or keep the id in metadata."
	}
	return "It is in no line. If it should be, name it in --mapping or " + ownRule + ". If not, move it into metadata."
}

func printUnread(fields []unreadField) {
	for _, f := range fields {
		what := fmt.Sprintf("%s on %s is not booked", f.Field, f.Type)
		if f.Cause == decode.Unmatched {
			what = fmt.Sprintf("the mapping of %s never matches", f.Field)
		}
		fmt.Printf("\n%s: %s\n  %s\n", printable(what), plural(f.Count, "message"), printable(f.Remedy))
	}
}
