package imports

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/store/postgres"
)

// Kind is the cause of a difference.
type Kind string

// The kinds of difference. docs/imports.md says what to do about each.
const (
	MissingEvent     Kind = "missing_event"
	Differs          Kind = "differs"
	DoesNotAddUp     Kind = "does_not_add_up"
	Repeated         Kind = "repeated"
	Unexplained      Kind = "unexplained"
	Ambiguous        Kind = "ambiguous"
	BatchSum         Kind = "batch_sum"
	CarriedBalance   Kind = "carried_balance"
	Overdue          Kind = "overdue"
	OpeningBalance   Kind = "opening_balance"
	MissingStatement Kind = "missing_statement"
	StatementSum     Kind = "statement_sum"
	NotBooked        Kind = "not_booked"
	ExplainedLater   Kind = "explained_later"
)

// Kinds lists them all.
var Kinds = []Kind{
	MissingEvent, Differs, DoesNotAddUp, Repeated, Unexplained, Ambiguous, BatchSum, CarriedBalance, Overdue, OpeningBalance,
	MissingStatement, StatementSum, NotBooked, ExplainedLater,
}

// fault is the difference that an item has now.
type fault struct {
	kind            Kind
	reason, eventID string
	amount          int64
	account         string
}

// blame notes something that is wrong with the item. It has one difference, whose kind is that of the first.
func (it *item) blame(kind Kind, format string, args ...any) *fault {
	if reason := fmt.Sprintf(format, args...); it.fault == nil {
		it.fault = &fault{kind: kind, reason: reason}
	} else {
		it.fault.reason += "; also, " + reason
	}
	return it.fault
}

// readWriteOffs sums the write-offs that stand. The first line of each has its amount.
func (it *item) readWriteOffs() (next string) {
	it.WrittenOff, next, _ = it.series(writeOffSuffix, func(e *dedup.Record) int64 { return e.Lines[0].Amount })
	return next
}

// conclude ends an item's comparison. unexplained is the money that an account has, or lacks, for no known reason.
func (p *planner) conclude(it *item, unexplained int64, account string) {
	it.readWriteOffs()
	left := unexplained - it.WrittenOff
	switch {
	case left == 0 && (it.fault == nil || it.Accepted && it.fault.kind != NotBooked || it.WrittenOff != 0):
		it.fault = nil
		return
	case it.fault == nil && it.WrittenOff != 0:
		it.blame(ExplainedLater, "%s was written off, and is now explained: write this off to the same account",
			p.money(it.WrittenOff, it.NetCurrency))
	case it.fault == nil:
		it.blame(Unexplained, "nothing in the books explains %s of it", p.money(left, it.NetCurrency))
	}
	if it.fault.amount = left; left != 0 {
		it.fault.account = account
	}
}

// queueDifferences opens or updates those of some items, and closes those of others. The file of an overdue payout is
// the latest statement.
func queueDifferences(batch *pgx.Batch, faulty, agreeing []*item) {
	text := func(of func(*item) string) []string { return postgres.Column(faulty, of) }
	batch.Queue(`INSERT INTO differences AS d (item_id, import_id, amount, kind, currency, account, reason, event_id)
		SELECT item_id, coalesce((SELECT i.import_id FROM bank_statements AS s JOIN import_items AS i ON i.id = s.item_id
				WHERE n.kind = 'overdue' AND s.currency = n.currency ORDER BY closed_on DESC LIMIT 1), import_id), amount,
					kind, currency, account, reason, event_id
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[])
			AS n (item_id, import_id, amount, kind, currency, account, reason, event_id) ORDER BY item_id
		ON CONFLICT (item_id) WHERE closed_at IS NULL DO UPDATE SET (import_id, amount, kind, account, reason, event_id) =
			(excluded.import_id, excluded.amount, excluded.kind, excluded.account, excluded.reason, excluded.event_id)
		WHERE (d.amount, d.kind, d.reason) <> (excluded.amount, excluded.kind, excluded.reason)`,
		idsOf(faulty), postgres.Column(faulty, func(it *item) int64 { return it.ImportID }),
		postgres.Column(faulty, func(it *item) int64 { return it.fault.amount }),
		text(func(it *item) string { return string(it.fault.kind) }), text(func(it *item) string { return it.NetCurrency }),
		text(func(it *item) string { return it.fault.account }), text(func(it *item) string { return it.fault.reason }),
		text(func(it *item) string { return it.fault.eventID }))
	batch.Queue(`UPDATE differences SET closed_at = now(), state = (
			SELECT CASE WHEN written_off = 0 OR accepted THEN 'resolved' ELSE 'written_off' END FROM import_items WHERE id = item_id)
		WHERE item_id = ANY($1) AND closed_at IS NULL`, idsOf(agreeing))
}
