// Package replay tries letters again: waiting ones on their schedule, and dead ones in bulk when an operator asks.
package replay

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/broker/rabbit"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"ledger/internal/service/loop"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
)

// A pass takes no more than this, so that it holds the journal's head only briefly.
const (
	passLetters = 500
	passBytes   = 4 << 20
)

// Retrier gives waiting letters their further tries. Every instance runs one.
type Retrier struct {
	Booker *book.Booker
	Admin  *kadm.Client
	Topics []string
	Queue  *rabbit.Queue // if set, it takes the place of Admin and Topics

	readThrough atomic.Int64 // Unix microseconds by the database's clock
	mark        *mark
}

// mark is where the topic ended at some moment.
type mark struct {
	at   time.Time
	logs []kafka.Log
}

// Run retries until ctx ends.
func (r *Retrier) Run(ctx context.Context) {
	pause := min(max(r.Booker.RetryBackoff/2, 10*time.Millisecond), 500*time.Millisecond)
	var loops sync.WaitGroup
	if r.Queue != nil {
		loops.Go(func() { loop.Run(ctx, "marking the queue's end", 2*pause, nil, r.markQueue) })
	} else {
		loops.Go(func() { loop.Run(ctx, "watching the topic's end", pause, nil, r.watchEnd) })
	}
	loops.Go(func() { loop.Run(ctx, "retrying", pause, nil, r.retryDue) })
	loops.Wait()
}

func (r *Retrier) retryDue(ctx context.Context) (more bool, err error) {
	readThrough := time.UnixMicro(r.readThrough.Load())
	ids, err := dlq.Due(ctx, r.Booker.Pool, r.Booker.MaxRetries, readThrough, passLetters, passBytes)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	commands := postgres.Column(ids, func(id string) book.Command { return book.Command{LetterID: id, Action: history.Retry} })
	_, err = r.Booker.Book(ctx, book.Work{Commands: commands, ReadThrough: readThrough})
	return true, err
}

// Reached says that all that was in the queue at some moment has been read.
func (r *Retrier) Reached(mark time.Time) { r.readThrough.Store(mark.UnixMicro()) }

// markQueue does for a queue what watchEnd does for a topic. The instance that reads the mark makes the last tries.
func (r *Retrier) markQueue(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var now time.Time
	var wanted bool
	if err := r.Booker.Pool.QueryRow(ctx, `SELECT now(), EXISTS (
		SELECT FROM letters WHERE state = 'waiting' AND next_try_at <= now() AND attempts >= $1 AND received_at >= $2)`,
		r.Booker.MaxRetries, time.UnixMicro(r.readThrough.Load())).Scan(&now, &wanted); err != nil || !wanted {
		return false, err
	}
	return false, r.Queue.Mark(ctx, now)
}

// watchEnd moves readThrough on. It marks where the topic ends now, and waits for the group to get there:
// what a letter waits for may lie in another partition's backlog, and that is no reason for it to die.
func (r *Retrier) watchEnd(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var now time.Time
	var anyWaiting bool
	if err := r.Booker.Pool.QueryRow(ctx, `SELECT now(), EXISTS (SELECT FROM letter_totals WHERE state = 'waiting' AND count > 0)`).
		Scan(&now, &anyWaiting); err != nil || !anyWaiting {
		return false, err
	}
	logs, err := kafka.Logs(ctx, r.Admin, r.Topics)
	if err != nil {
		return false, err
	}
	if r.mark == nil {
		r.mark = &mark{now, logs}
	}
	stored, err := offsets.List(ctx, r.Booker.Pool, r.Topics)
	if err != nil {
		return false, err
	}

	for _, marked := range r.mark.logs {
		// What has vanished since the mark, by truncation or with its topic, will never be read.
		at := slices.IndexFunc(logs, func(l kafka.Log) bool {
			return l.Topic == marked.Topic && l.TopicID == marked.TopicID && l.Partition == marked.Partition
		})
		if at < 0 {
			continue
		}
		read := logs[at].Start
		if p := offsets.Match(stored, marked); p != nil {
			read = p.Next
		}
		if read < min(marked.End, logs[at].End) {
			return false, nil
		}
	}
	r.readThrough.Store(r.mark.at.UnixMicro())
	r.mark = nil
	return false, nil
}
