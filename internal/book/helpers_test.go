package book_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"ledger/internal/service/local"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const maxRetries = 2

// books is an empty ledger and one partition that feeds it.
type books struct {
	*testkit.Database
	t      *testing.T
	booker *book.Booker
	*partition
}

type partition struct {
	stored *offsets.Partition
	log    []book.Record
}

func newBooks(t *testing.T) *books {
	t.Parallel()
	return booksIn(t, testkit.SharedPostgres(t))
}

func booksIn(t *testing.T, server *local.Postgres) *books {
	db := testkit.NewDatabase(t, server)
	settings := book.Settings{Schedule: dlq.Schedule{MaxRetries: maxRetries}}
	return (&books{Database: db, t: t, booker: &book.Booker{Pool: db.Pool, Rules: new(rulebooks.Cache), Settings: settings}}).another()
}

// another is the same ledger, fed by a further partition.
func (b *books) another() *books {
	fed := &books{b.Database, b.t, b.booker, new(partition)}
	log := offsets.Log{Log: kafka.Log{Topic: "events", Partition: int32(b.Count("partitions"))}}
	testkit.Check(b.t, pgx.BeginFunc(b.t.Context(), b.Pool, func(tx pgx.Tx) (err error) {
		fed.stored, _, err = offsets.Adopt(b.t.Context(), tx, log, nil)
		return err
	}))
	return fed
}

// short is an event of payment p1 and merchant m1 in USD: "e1 captured 100", then any more JSON members, which win.
func short(text string) string {
	parts := strings.SplitN(text, " ", 4)
	if len(parts) < 3 || strings.ContainsAny(parts[0], `{["`) {
		return text
	}
	members := []string{`"id":"` + parts[0] + `"`, `"amount":` + parts[2]}
	defaults := []string{`"type":"payment.` + parts[1] + `"`, `"payment_id":"p1"`, `"merchant_id":"m1"`, `"currency":"USD"`}
	switch parts[1] {
	case "transfer":
		defaults = []string{`"type":"transfer"`, `"from":"m1"`, `"to":"m2"`, `"currency":"USD"`}
	case "sent", "returned":
		defaults[0], defaults[1] = `"type":"payout.`+parts[1]+`"`, `"payout_id":"o1"`
	}
	members = append(members, parts[3:]...)
	for _, member := range defaults {
		if name, _, _ := strings.Cut(member, ":"); !strings.Contains(strings.Join(parts[3:], ""), name) {
			members = append(members, member)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (b *books) append(messages ...broker.Message) {
	for _, message := range messages {
		origin := dlq.Origin{PartitionID: b.stored.ID, Topic: "events", Partition: b.stored.Partition, Offset: int64(len(b.log))}
		b.log = append(b.log, book.Record{Message: message, Origin: origin})
	}
}

func (b *books) work(from, to int) book.Work {
	span := offsets.Span{PartitionID: b.stored.ID, Lineage: b.stored.Lineage, From: int64(from), To: int64(to)}
	return book.Work{Records: b.log[from:to], Spans: []offsets.Span{span}}
}

func (b *books) read(from, batchSize int) error {
	for ; from < len(b.log); from += batchSize {
		if _, err := b.booker.Book(b.t.Context(), b.work(from, min(from+batchSize, len(b.log)))); err != nil {
			return err
		}
	}
	return nil
}

// insist reads the partition beside other readers. On a busy machine one may wait too long for another's lock, or be
// evicted as stalled. Then it books the same batch again, as the consumer does. A lost race must never come this far.
func (b *books) insist(batchSize int) {
	const maxFailures = 20
	for from, failures := 0, 0; from < len(b.log); {
		_, err := b.booker.Book(b.t.Context(), b.work(from, min(from+batchSize, len(b.log))))
		switch {
		case err == nil:
			from += batchSize
		case postgres.Unavailable(err) && postgres.Blame(err) == postgres.Outage && failures < maxFailures:
			failures++
			b.t.Logf("the batch at offset %d is booked again: %v", from, err)
		default:
			b.t.Errorf("the batch at offset %d: %v", from, err)
			return
		}
	}
}

func (b *books) queue(events ...string) (from int) {
	from = len(b.log)
	for _, text := range events {
		b.append(broker.Message{Value: []byte(short(text))})
	}
	return from
}

// feed books events in one batch.
func (b *books) feed(events ...string) {
	b.t.Helper()
	testkit.Check(b.t, b.read(b.queue(events...), len(events)))
}

func (b *books) rewind() {
	b.t.Helper()
	testkit.Check(b.t, b.read(0, 100))
}

// rewindChangesNothing reads the partition again, and holds the ledger to its fifth promise.
func (b *books) rewindChangesNothing() {
	b.t.Helper()
	before := b.Fingerprint()
	b.rewind()
	testkit.Equal(b.t, "the tables after a rewind", b.Fingerprint(), before)
}

// retry gives every waiting letter one try, with the topic read through a moment.
func (b *books) retry(readThrough time.Time) {
	b.t.Helper()
	ids, err := dlq.Due(b.t.Context(), b.Pool, maxRetries, readThrough, 1e6, 1e9)
	testkit.Check(b.t, err)
	work := book.Work{ReadThrough: readThrough}
	for _, id := range ids {
		work.Commands = append(work.Commands, book.Command{LetterID: id, Action: history.Retry})
	}
	_, err = b.booker.Book(b.t.Context(), work)
	testkit.Check(b.t, err)
}

func (b *books) exhaustRetries() {
	b.t.Helper()
	for range maxRetries {
		b.retry(time.Now().Add(time.Hour))
	}
}

// letter is the id of the newest letter at an offset.
func (b *books) letter(offset int) string {
	b.t.Helper()
	return testkit.Value[string](b.Database, `SELECT id FROM letters WHERE record_offset = $1 AND partition_id = $2
		ORDER BY received_at DESC LIMIT 1`, offset, b.stored.ID)
}

func (b *books) command(command book.Command) book.Result {
	b.t.Helper()
	receipt, err := b.booker.Book(b.t.Context(), book.Work{Commands: []book.Command{command}})
	testkit.Check(b.t, err)
	return receipt.Results[0]
}

func (b *books) replay(offset int, correction string) book.Result {
	b.t.Helper()
	command := book.Command{LetterID: b.letter(offset), Action: history.Replay, Actor: "ops"}
	if correction != "" {
		command.Correction = []byte(short(correction))
	}
	return b.command(command)
}

func (b *books) discard(offset int, redact bool) {
	b.t.Helper()
	b.command(book.Command{LetterID: b.letter(offset), Action: history.Discard, Actor: "ops", Note: "test", Redact: redact})
}

// expect checks what merchant m1 holds in USD, and the open dead letters.
func (b *books) expect(m1 int64, dead ...string) {
	b.t.Helper()
	testkit.Equal(b.t, "m1's balance", b.Balances()["liabilities:merchants:m1 USD"], m1)
	testkit.Equal(b.t, "dead letters", b.Dead(), dead)
}
