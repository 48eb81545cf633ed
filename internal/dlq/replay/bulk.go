package replay

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/book"
	"ledger/internal/dlq/jobs"
	"ledger/internal/store/postgres"
)

// Bulk carries jobs on. Every instance runs one.
type Bulk struct {
	Pool   *pgxpool.Pool
	Booker *book.Booker
}

// Pass does the next part of one job, and reports whether there was one.
func (b Bulk) Pass(ctx context.Context) (more bool, err error) {
	part, err := jobs.Claim(ctx, b.Pool, passLetters, passBytes)
	if err != nil || part == nil {
		return false, err
	}
	work := book.Work{DryRun: part.DryRun, Job: part}
	for _, id := range part.LetterIDs {
		work.Commands = append(work.Commands, book.Command{
			LetterID: id, Action: part.Action, Actor: part.Actor, Note: part.Note, Redact: part.Redact, JobID: part.ID,
		})
	}
	receipt, err := b.Booker.Book(ctx, work)
	if err == nil && part.DryRun { // its transaction was rolled back, so the progress needs one of its own
		err = pgx.BeginTxFunc(ctx, b.Pool, postgres.Brief, func(tx pgx.Tx) error {
			return part.Record(ctx, tx, receipt.Letters(), receipt.Followers(), receipt.Changes)
		})
	}
	if errors.Is(err, jobs.ErrMovedOn) {
		return true, nil
	}
	return true, err
}
