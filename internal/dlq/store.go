package dlq

import (
	"context"
	"math/big"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/broker"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const (
	changingColumns = "state, reason, error, attempts, follows, outcome, corrected, redacted, received_at, next_try_at, " +
		"dead_at, closed_at, event_id, source, type, payment_id, payout, merchant_id, currency, processor, gist, amount, " +
		"accounts, rules_version, occurred_at, superseded, reference"
	fixedColumns   = "id, digest, partition_id, topic, partition, record_offset, sent_at"
	messageColumns = "key, value, header_names, header_values"

	selectLetters  = "SELECT arrival, version, " + changingColumns + ", " + fixedColumns
	selectMessages = selectLetters + ", " + messageColumns
)

// changing points at the fields of changingColumns. pgx reads and writes through the same pointers, except for the
// two columns of the subject.
func (l *Letter) changing(subjectID, payout any) []any {
	return []any{
		&l.State, &l.Reason, &l.Error, &l.Attempts, &l.Follows, &l.Resolution, &l.Corrected, &l.Redacted, &l.ReceivedAt,
		nullable(&l.NextTryAt), nullable(&l.DeadAt), nullable(&l.ClosedAt), &l.Key.ID, &l.Key.Source, &l.Type, subjectID,
		payout, &l.MerchantID, &l.Currency, &l.Processor, &l.ContentHash, &l.Amount, &l.Accounts, &l.RulesVersion,
		nullable(&l.OccurredAt), &l.Superseded, &l.Reference,
	}
}

func (l *Letter) changingValues() []any {
	return l.changing(l.Subject.StoredID(), l.Subject.IsPayout())
}

func (l *Letter) fixed() []any {
	return []any{&l.ID, &l.Digest, &l.PartitionID, &l.Topic, &l.Partition, &l.Offset, nullable(&l.Message.Time)}
}

func nullable(t *time.Time) *zeronull.Timestamptz { return (*zeronull.Timestamptz)(t) }

// query reads letters, with their messages if the query selects those.
func query(ctx context.Context, db postgres.DB, sql string, args ...any) ([]*Letter, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Letter, error) {
		l := new(Letter)
		var names, values [][]byte
		changing := l.changing((*postgres.SubjectColumn)(&l.Subject), (*postgres.PayoutColumn)(&l.Subject))
		targets := append(append([]any{&l.Arrival, &l.Version}, changing...), l.fixed()...)
		targets = append(targets, &l.Message.Key, &l.Message.Value, &names, &values)
		err := row.Scan(targets[:len(row.FieldDescriptions())]...)
		l.Message.Headers, l.counted = broker.JoinHeaders(names, values), l.tally()
		return l, err
	})
}

// Save writes letters, and fails with a race if another transaction has written one of them since it was read.
// The transaction must hold the journal's head, which keeps writers of the totals from deadlocking.
func Save(ctx context.Context, tx *postgres.Pipeline, letters []*Letter) error {
	var fresh []*Letter
	for _, l := range letters {
		if l.Version == 0 {
			fresh = append(fresh, l)
			continue
		}
		tx.Queue(`UPDATE letters SET version = version + 1, (`+changingColumns+`) =
			($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)
			WHERE id = $28 AND version = $29`, append(l.changingValues(), l.ID, l.Version)...).Exec(postgres.RacedUnlessFound)
		if l.Redacted {
			tx.Queue(`UPDATE letters SET (`+messageColumns+`) = (NULL, NULL, NULL, NULL) WHERE id = $1`, l.ID)
		} else if l.restored {
			names, values := broker.SplitHeaders(l.Message.Headers)
			tx.Queue(`UPDATE letters SET (`+messageColumns+`) = ($2, $3, $4, $5) WHERE id = $1`, l.ID, l.Message.Key, l.Message.Value, names, values)
		}
	}
	queueTotals(tx, letters)

	const columns = "version, size, " + changingColumns + ", " + fixedColumns + ", " + messageColumns
	return postgres.Insert(ctx, tx, "letters", columns, fresh, func(l *Letter, row postgres.Row) {
		names, values := broker.SplitHeaders(l.Message.Headers)
		row.Bigint(1).Integer(int32(l.Message.Size())).Text(string(l.State)).Text(string(l.Reason)).Text(l.Error).Integer(l.Attempts).
			Boolean(l.Follows).Text(string(l.Resolution)).Boolean(l.Corrected).Boolean(l.Redacted).Time(l.ReceivedAt).Time(l.NextTryAt).
			Time(l.DeadAt).Time(l.ClosedAt).Text(l.Key.ID).Text(l.Key.Source).Text(l.Type).Text(l.Subject.StoredID()).
			Boolean(l.Subject.IsPayout()).Text(l.MerchantID).Text(l.Currency).Text(l.Processor).Text(l.ContentHash).Bigint(l.Amount).
			Texts(l.Accounts).Integer(l.RulesVersion).Time(l.OccurredAt).Boolean(l.Superseded).Text(l.Reference)
		row.Text(l.ID).Text(l.Digest).Integer(l.PartitionID).Text(l.Topic).Integer(l.Partition).Bigint(l.Offset).Time(l.Message.Time)
		row.Bytes(l.Message.Key).Bytes(l.Message.Value).ByteStrings(names).ByteStrings(values)
	})
}

// group is a row of letter_totals.
type group struct {
	state    State
	reason   ledger.Reason
	currency string
}

// tally is one letter's part in the totals. Closed letters have none.
type tally struct {
	group
	count, amount int64
}

func (l *Letter) tally() tally {
	if !l.Pending() {
		return tally{}
	}
	return tally{group{l.State, l.Reason, l.Currency}, 1, max(l.Amount, -l.Amount)}
}

func queueTotals(tx *postgres.Pipeline, letters []*Letter) {
	type change struct {
		count  int64
		amount big.Int
	}
	changes := map[group]*change{}
	add := func(t tally, sign int64) {
		if t.count == 0 {
			return
		}
		if changes[t.group] == nil {
			changes[t.group] = new(change)
		}
		c := changes[t.group]
		c.count += sign
		c.amount.Add(&c.amount, big.NewInt(sign*t.amount))
	}
	for _, l := range letters {
		add(l.counted, -1)
		add(l.tally(), 1)
	}
	for g, c := range changes {
		tx.Queue(`INSERT INTO letter_totals AS t VALUES ($1, $2, $3, $4, $5) ON CONFLICT (state, reason, currency)
			DO UPDATE SET count = t.count + excluded.count, amount = t.amount + excluded.amount`,
			g.state, g.reason, g.currency, c.count, journal.Numeric(&c.amount))
	}
}
