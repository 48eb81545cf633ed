package imports

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/finance/reconcile"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/approvals"
	"ledger/internal/store/history"
)

// Action is an operator at work on one difference, inside a transaction.
type Action struct {
	Settings
	Tx          pgx.Tx
	Actor, Note string
	*Difference
}

// Target is what the audit trail calls a difference.
func Target(id int64) string { return fmt.Sprint("differences/", id) }

func (a Action) record(ctx context.Context, action history.Action, what string) error {
	note := strings.Join(slices.DeleteFunc([]string{what, a.Note}, func(part string) bool { return part == "" }), ": ")
	return history.Append(ctx, a.Tx, history.Step{At: time.Now(), Action: action, Target: Target(a.ID), Actor: a.Actor,
		Note: note})
}

// AddNote puts the note on the audit trail.
func (a Action) AddNote(ctx context.Context) error { return a.record(ctx, history.Note, "") }

// Assign gives the difference to somebody, or with an empty name to nobody.
func (a Action) Assign(ctx context.Context, to string) error {
	tag, err := a.Tx.Exec(ctx, `UPDATE differences SET assignee = $2 WHERE id = $1 AND state = 'open'`, a.ID, to)
	switch {
	case err != nil:
		return err
	case tag.RowsAffected() == 0:
		return a.closed()
	case to == "":
		to = "nobody"
	}
	return a.record(ctx, history.Assign, "to "+to)
}

func (a Action) closed() error {
	return refuse("difference %d is closed already, and nothing was done", a.ID)
}

// begin takes the lock, and gives the difference's item if nothing is about to change it.
func (a *Action) begin(ctx context.Context) (it *item, err error) {
	if err := lock(ctx, a.Tx); err != nil {
		return nil, err
	}
	seen := a.Amount
	if a.Difference, err = FindDifference(ctx, a.Tx, a.ID); err != nil {
		return nil, err
	}
	if a.State != Open {
		return nil, a.closed()
	}
	items, err := loadByID(ctx, a.Tx, a.itemID)
	if err != nil {
		return nil, err
	}
	if a.Pending || a.Amount != seen {
		return nil, ErrBusy
	}
	return items[0], loadOwn(ctx, a.Tx, items)
}

// ErrBusy says that an action may succeed in a moment.
const ErrBusy = Refusal("this difference is being compared with the books again, and nothing was done: look at it again in a moment")

// WriteOff closes the difference, and books its amount to an account. One that has no amount needs none. Where that
// entry needs approval, the difference stays open until it is booked.
func (a Action) WriteOff(ctx context.Context, account string) error {
	it, err := a.begin(ctx)
	if err != nil {
		return err
	}
	if it.waitingWriteOff != "" {
		return refuse("a write-off of this difference waits for approval: approve or discard its letter, %s", it.waitingWriteOff)
	}
	p, what := newPlanner(a.Tx, a.Settings), "nothing to post"
	if a.Amount != 0 {
		switch what = p.money(a.Amount, a.Currency) + " to " + account; {
		case account == "":
			return refuse("name the account that takes %s, such as expenses:write_offs", p.money(a.Amount, a.Currency))
		case !ledger.HasRoot(account) || !ledger.WellFormed(account):
			return Refusal(ledger.IllFormed(account).Message)
		case account == a.Account, account == p.suspense():
			return refuse("%s explains nothing: name the account that the money belongs in", account)
		case a.Kind == NotBooked && len(it.refused) > 0:
			return refuse("its event may still be booked: replay its letter instead")
		}
		lines := []journalLine{lineOf(a.Account, a.Currency, a.Amount), lineOf(account, a.Currency, -a.Amount)}
		if refusal := p.send(it, event{
			ID: it.eventID(it.readWriteOffs()), Type: journalType, Lines: lines, OccurredAt: it.Date.UTC(), Memo: a.Note,
			Metadata: origin{Import: a.ImportID, Difference: a.ID, By: a.Actor},
		}, new(ledger.State)); refusal != nil {
			return refuse("the rules refuse this write-off: %s", refusal.Message)
		}
	}
	if err := storeEvents(ctx, a.Tx, p.events, a.Actor); err != nil {
		return err
	}
	if required, err := approvals.Required(ctx, a.Tx); err != nil {
		return err
	} else if required && slices.ContainsFunc(p.events, func(e outgoing) bool { return e.digest != "" }) {
		return a.record(ctx, history.WriteOff, what+", once another operator approves")
	}
	if _, err := a.Tx.Exec(ctx, `WITH accepted AS (UPDATE import_items SET accepted = true WHERE id = $2)
		UPDATE differences SET state = 'written_off', closed_at = now() WHERE id = $1`, a.ID, it.ID); err != nil {
		return err
	}
	return a.record(ctx, history.WriteOff, what)
}

// Match ties the difference's row or bank line to a booked event. If their amounts differ, the rest stays a difference.
func (a Action) Match(ctx context.Context, key ledger.Key) error {
	it, err := a.begin(ctx)
	if err != nil {
		return err
	}
	e, err := a.findEvent(ctx, key)
	switch {
	case err != nil:
	case it.EventNumber+it.PartnerID != 0 && it.Kind != transitKind:
		err = refuse("it is matched already: write off what is left")
	case it.Kind == lineKind:
		err = a.matchLine(ctx, it, e)
	case it.Kind.OfPayment():
		err = a.matchRow(ctx, it, e)
	default:
		err = refuse("only a row of a payment or a bank's line can be matched. For an overdue payout, match the line that brought it")
	}
	if err != nil {
		return err
	}
	if _, err := a.Tx.Exec(ctx, enqueue(`SELECT $1::bigint`), it.ID); err != nil {
		return err
	}
	return a.record(ctx, history.Match, fmt.Sprintf("with event %q", e.ID))
}

// findEvent needs a source only if several events have the id.
func (a Action) findEvent(ctx context.Context, key ledger.Key) (*dedup.Record, error) {
	records, err := dedup.Load([]string{key.ID}).From(ctx, a.Tx)
	records = slices.DeleteFunc(records, func(e *dedup.Record) bool {
		return !stands(e) || key.Source != "" &&
			e.Source != key.Source
	})
	if at := slices.IndexFunc(records, func(e *dedup.Record) bool { return e.Key == key }); at >= 0 {
		records = records[at : at+1]
	}
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, refuse("no event %q is booked and stands", key.ID)
	case len(records) > 1:
		return nil, refuse("several events have the id %q: give its source too", key.ID)
	}
	return records[0], nil
}

func (a Action) matchRow(ctx context.Context, it *item, e *dedup.Record) error {
	types := it.Kind.EventTypes()
	if eventType := reconcile.CountsAs(a.Rules, e.Type); !slices.Contains(types, eventType) ||
		e.Currency != it.Currency || e.Amount == 0 ||
		it.Amount*report.AllDirections[eventType] < 0 {
		return refuse("this row needs a %s in %s, and event %q is a %s in %s", strings.Join(types, " or "), it.Currency,
			e.ID, e.Type, e.Currency)
	}
	tag, err := a.Tx.Exec(ctx, `UPDATE import_items SET payment_id = $2, payout = $3, event_number = $4 WHERE id = $1
		AND NOT EXISTS (SELECT FROM import_items WHERE payment_id = $2 AND payment_id <> '' AND event_number = $4
			AND (kind <> 'transit' OR partner_id > 0))`, it.ID, e.Subject.ID, e.Subject.IsPayout(), e.Number)
	if err == nil && tag.RowsAffected() == 0 {
		return refuse("event %q is matched with another row already", e.ID)
	}
	return err
}

func (a Action) matchLine(ctx context.Context, line *item, e *dedup.Record) error {
	if err := noteTransits(ctx, a.Tx, chart{a.Rules}, `SELECT * FROM journal WHERE event_number = @event`,
		pgx.NamedArgs{"event": e.Number}); err != nil {
		return err
	}
	payouts, err := loadItems(ctx, a.Tx, `journal JOIN import_items AS i ON i.key = `+transitKey("seq")+`
		WHERE journal.event_number = $1 AND i.net_currency = $2 AND sign(i.net) = sign($3::bigint) AND `+unmatched("i")+`
			ORDER BY seq DESC`,
		e.Number, line.NetCurrency, line.Net)
	if err != nil {
		return err
	}
	if len(payouts) == 0 {
		return refuse("event %q is no unmatched payout in %s that goes the same way as this line", e.ID, line.NetCurrency)
	}
	tied := tie(line, payouts[0])
	if err := saveTies(ctx, a.Tx, tied); err != nil {
		return err
	}
	return queueRivals(ctx, a.Tx, tied)
}
