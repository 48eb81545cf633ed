package financials

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Compute works a report's lines out from the books, within a snapshot.
func (r Request) Compute(ctx context.Context, tx pgx.Tx) ([]*Line, error) {
	if _, err := tx.Exec(ctx, `SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL work_mem = '64MB'`); err != nil {
		return nil, err
	}
	lines, err := r.Kind.lines(r, ctx, tx)
	return figuresOf(r.Kind.Name, lines).Items, err
}

// key is where the lines are stored. It is nil unless they are those of a closed month, at the usual depth.
func (r Request) key() []any {
	month := periods.MonthOf(r.Period.Last)
	if r.Period.Close == nil || r.Depth != DefaultDepth || r.Period.Days != month && (!r.Kind.AtEnd || !r.Period.Last.Equal(month.Last)) {
		return nil
	}
	return []any{r.Period.Close.ID, month.Month(), r.Kind.Name, r.Grouping()}
}

// Grouping is a digest of the accounts that the report keeps apart, or empty if there are none.
func (r Request) Grouping() string {
	if apart := r.rollingUp().Apart; apart != nil {
		return ledger.DigestOf("accounts", []byte(strings.Join(apart, "\n")))
	}
	return ""
}

// Kept names a stored report.
type Kept struct{ Month, Report, Grouping string }

// ListKept lists the stored reports of the closes in force.
func ListKept(ctx context.Context, db postgres.DB) ([]*Kept, error) {
	return postgres.Collect(ctx, db, func(k *Kept) []any { return []any{&k.Month, &k.Report, &k.Grouping} }, `
		SELECT r.month, report, grouping FROM closed_reports AS r JOIN closes ON id = close_id WHERE reopened_at IS NULL ORDER BY 1, 2, 3`)
}

// Stored gives the lines that are kept for a closed month. found is false if there are none.
func (r Request) Stored(ctx context.Context, db postgres.DB) (lines []*Line, found bool, err error) {
	if r.key() == nil {
		return nil, false, nil
	}
	var text []byte
	err = db.QueryRow(ctx, `SELECT lines FROM closed_reports WHERE (close_id, month, report, grouping) = ($1, $2, $3, $4)`, r.key()...).Scan(&text)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	err = json.Unmarshal(text, &lines)
	return lines, true, err
}

// Database is where reports are stored, and where they are computed.
type Database struct {
	Pool     *pgxpool.Pool
	Snapshot postgres.Snapshots
}

// Lines gives a report's lines. Those of a closed month are stored by whoever computes them first.
func (r Request) Lines(ctx context.Context, db Database) ([]*Line, error) {
	lines, found, err := r.Stored(ctx, db.Pool)
	if found || err != nil {
		return lines, err
	}
	if err := db.Snapshot(ctx, func(tx pgx.Tx) (err error) {
		lines, err = r.Compute(ctx, tx)
		return err
	}); err != nil || r.key() == nil {
		return lines, err
	}
	text, err := json.Marshal(lines)
	if err != nil {
		return nil, err
	}
	if _, err := postgres.Write(ctx, db.Pool, `INSERT INTO closed_reports VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		append(r.key(), string(text))...); err != nil {
		return nil, err
	}
	lines, _, err = r.Stored(ctx, db.Pool)
	return lines, err
}
