package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
)

// ErrUnusableTable marks a problem with the table that an operator must fix.
var ErrUnusableTable = errors.New("the table cannot be relayed")

// OpenService finds a payment service's table, and checks that its rows can be read and marked.
func OpenService(ctx context.Context, pool *pgxpool.Pool, settings ServiceSettings) (*ServiceTable, error) {
	t := &ServiceTable{ServiceSettings: settings, pool: pool}
	err := t.open(ctx)
	if failure, answered := errors.AsType[*pgconn.PgError](err); answered {
		switch failure.Code[:2] {
		case "22", "42", "3F", "0A": // a bad name; a missing column or privilege; a missing schema; another database
			return nil, fmt.Errorf("%w: %s. --table %q needs the columns id, event_type, payload, created_at, published and "+
				"published_at, and a role that may select and update them", ErrUnusableTable, failure.Message, t.Table)
		}
	}
	return t, err
}

func (t *ServiceTable) open(ctx context.Context) error {
	var parts []string
	if err := t.pool.QueryRow(ctx, `SELECT parse_ident($1)`, t.Table).Scan(&parts); err != nil {
		return err
	}
	t.name = pgx.Identifier(parts).Sanitize()
	if t.Create {
		if err := pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error { return t.create(ctx, tx) }); err != nil {
			return err
		}
	}

	var database, schema, table string
	var notNull, hasDefault, indexesFalse, indexesNotTrue, filtered bool
	err := t.pool.QueryRow(ctx, `SELECT current_database(), nspname, relname, attnotnull IS TRUE, atthasdef IS TRUE,
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid
				AND (indkey[0] = attnum OR pg_get_expr(indpred, indrelid) IN ('(NOT published)', '(published = false)'))),
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND pg_get_expr(indpred, indrelid) = '(published IS NOT TRUE)'),
			row_security_active(c.oid)
		FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
		LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = 'published' WHERE c.oid = to_regclass($1)`, t.name).
		Scan(&database, &schema, &table, &notNull, &hasDefault, &indexesFalse, &indexesNotTrue, &filtered)
	if errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("%w: there is no table %s. Name yours with --table, or make one with --init", ErrUnusableTable, t.name)
	} else if err != nil {
		return err
	}
	t.name, t.unpublished = pgx.Identifier{schema, table}.Sanitize(), "published IS NOT TRUE"
	// NULL counts as unpublished, unless that would prevent the use of the table's index.
	indexed := indexesNotTrue
	if !indexed && indexesFalse && (notNull || hasDefault) {
		t.unpublished, indexed = "NOT published", true
	}

	if _, err := t.Unsent(ctx, nil); err != nil {
		return err
	}
	if filtered {
		zerolog.Ctx(ctx).Warn().Str("mend", "CREATE POLICY relay ON "+t.name+" TO <the relay's role> USING (true)").
			Msg("row-level security applies, so a row that no policy shows is neither published nor counted")
	}
	if !indexed {
		zerolog.Ctx(ctx).Warn().Str("mend", "CREATE INDEX CONCURRENTLY ON "+t.name+" (id) WHERE "+t.unpublished).
			Msg("no index finds the unpublished rows, so each poll reads the whole table")
	}
	if err := t.MarkSent(ctx, nil); err != nil {
		return err
	}
	return t.chooseSource(ctx, database, schema, table)
}

// create leaves a table that exists as it is: building an index would block the service's writes.
func (t *ServiceTable) create(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('ledger creates an outbox', 0))`); err != nil {
		return err
	}
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, t.name).Scan(&exists); err != nil || exists {
		return err
	}
	_, err := tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE %[1]s (
			id           bigserial PRIMARY KEY,
			event_type   text NOT NULL,
			payload      jsonb NOT NULL,
			created_at   timestamptz NOT NULL DEFAULT now(),
			published    boolean NOT NULL DEFAULT false,
			published_at timestamptz);
		CREATE INDEX ON %[1]s (id) WHERE NOT published`, t.name))
	return err
}
