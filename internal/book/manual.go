package book

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/approvals"
	"ledger/internal/store/history"
)

// A manual entry is an event of a type whose role is operator. Each goes on the audit trail when it is booked. In books
// that require approval it first waits as a letter, and an operator's replay of that one letter approves it.

// The reasons for which a replay of a manual entry is denied.
var (
	ErrOwnEntry       = errors.New("you wrote this entry, so another operator must approve it")
	ErrAnonymous      = errors.New("an approval needs a token with the operator's own name")
	ErrApprovedBefore = errors.New("you have approved this entry already: nobody is known to have written it, so it needs a " +
		"second operator's approval too")
	ErrCorrectsManual = errors.New("a manual entry needs approval, so a correction cannot book one: post the corrected entry " +
		"with `ledger post`, and discard this letter")
)

func (d *decider) approvalRequired() bool {
	if d.snapshot.approvalRequired == nil {
		d.missing.approvalRequired = !d.snapshot.whole
		return false
	}
	return *d.snapshot.approvalRequired
}

func (d *decider) signaturesOf(digest string) approvals.Signatures {
	signatures := slices.Clone(lookUp(d.snapshot, d.snapshot.signatures, digest, &d.missing.signatures))
	for _, added := range d.Signatures {
		if added.Digest == digest {
			signatures = append(signatures, added)
		}
	}
	return signatures
}

// mayApprove says why an operator cannot approve a letter's entry, or is nil.
func (d *decider) mayApprove(letter *heldLetter, actor string) error {
	reading := d.readingOf(letter)
	switch signatures := d.signaturesOf(reading.Digest()); {
	case !d.approvalRequired():
	case actor == approvals.Anonymous:
		return ErrAnonymous
	case signatures.Has(approvals.Author, actor) || strings.EqualFold(reading.PostedBy, actor):
		return ErrOwnEntry
	case signatures.Has(approvals.Approver, actor) && !signatures.Suffice():
		return ErrApprovedBefore
	}
	return nil
}

// admit is the last check before an event is booked as record. It holds back a manual entry that lacks approval, and
// puts any other on the audit trail.
func (d *decider) admit(in *Input, rule *ledger.Type, record *dedup.Record, lines []ledger.Line, letter *heldLetter) *ledger.Refusal {
	if !rule.Manual {
		return nil
	}
	reading, _ := d.meaning(in)
	digest, approving := reading.Digest(), letter != nil && letter.approver != ""
	if approving {
		d.Signatures = append(d.Signatures, approvals.Signature{Digest: digest, Role: approvals.Approver, Actor: letter.approver})
	}
	signatures, required := d.signaturesOf(digest), d.approvalRequired()
	switch previewed := approving && d.batch.DryRun; { // the first of two approvers must see the entry too
	case len(signatures.Names(approvals.Ledger)) > 0:
		return nil
	case required && !signatures.Suffice() && !previewed:
		return ledger.Refuse(ledger.NeedsApproval, "%s%s", lacking(signatures), d.newAccounts(lines))
	case letter != nil && letter.IsRepair(): // its replay is on the audit trail
		return nil
	}
	if authors := signatures.Names(approvals.Author); len(authors) > 0 || required {
		record.PostedBy = strings.Join(authors, " and ") // in place of what a header claims
	}
	record.ApprovedBy = strings.Join(slices.Compact(signatures.Approvers()), " and ")
	d.Steps = append(d.Steps, history.Step{
		At: d.now, Action: history.Post, Target: "events/" + record.ID, Actor: cmp.Or(record.PostedBy, "unknown"),
		Note: d.describe(record, lines), Outcome: ledger.Applied,
	})
	return nil
}

func lacking(signatures approvals.Signatures) string {
	if authors := signatures.Names(approvals.Author); len(authors) > 0 {
		return strings.Join(authors, " and ") + " wrote this entry, and another operator must approve it"
	}
	if approvers := signatures.Approvers(); len(approvers) > 0 {
		return approvers[0] + " has approved this entry, and one more operator must, since its author is not known"
	}
	return "two operators must approve this entry, since it was not posted with a token and its author is not known"
}

// newAccounts warns of a name that may be misspelled.
func (d *decider) newAccounts(lines []ledger.Line) string {
	var opened []string
	for _, line := range lines {
		if !d.Has(line.Account) && !slices.Contains(opened, line.Account) {
			opened = append(opened, line.Account)
		}
	}
	if len(opened) == 0 {
		return ""
	}
	return fmt.Sprintf("; it is the first to use %.1000s", strings.Join(opened, ", "))
}

// describe is the audit trail's note on a manual entry.
func (d *decider) describe(record *dedup.Record, lines []ledger.Line) string {
	note := record.Type + " with " + figures(new(ledger.Type), d.snapshot.Decoder.Rules.Assets, ledger.Content{Lines: lines})
	if record.ApprovedBy != "" {
		note += ", approved by " + record.ApprovedBy
	}
	if record.Memo != "" {
		note += fmt.Sprintf(": %.2000s", record.Memo)
	}
	return note
}
