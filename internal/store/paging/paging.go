// Package paging bounds a page of rows by its size in memory, as well as by its count. One event may have 256 KiB, so
// a count alone bounds nothing.
package paging

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/postgres"
)

// MaxBytes is the size of a page. Only a page of one row can be larger.
const MaxBytes = 4 << 20

// Fit counts the first rows of a list that make a page of at most limit rows, and reports whether more follow.
// The count is 0 only if the list is empty.
//
// sizes is a query for the decoded size of each row, in the list's order. Postgres stops at the first row that does not
// fit, so a short page does not cost what a full one would.
func Fit(ctx context.Context, db postgres.DB, limit int, sizes string, args ...any) (count int, more bool, err error) {
	err = db.QueryRow(ctx, fmt.Sprintf(`SELECT place, next_size IS NOT NULL FROM (
			SELECT row_number() OVER so_far AS place, sum(size) OVER so_far AS total, lead(size) OVER so_far AS next_size
			FROM (%s LIMIT $%d::bigint + 1) AS sizes (size) WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) AS running
		WHERE next_size IS NULL OR place = $%[2]d OR total + next_size > %d LIMIT 1`, sizes, len(args)+1, MaxBytes),
		append(args[:len(args):len(args)], limit)...).Scan(&count, &more)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, false, nil
	}
	return count, more, err
}
