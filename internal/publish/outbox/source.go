package outbox

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// The source is part of the ledger's key, so a row that is sent again under a new one is booked twice. It is therefore
// recorded as a line of the table's comment, which stays with the table through a dump, an upgrade and a rename.
const sourceLabel = "ledger relay source: "

var sourceLine = regexp.MustCompile(`(?m)^` + sourceLabel + `(.+)$`)

// chooseSource sets Source, unless --source has. It refuses a default that is not the source that the rows had before.
func (t *ServiceTable) chooseSource(ctx context.Context, database, schema, table string) error {
	var kind, comment string
	if err := t.pool.QueryRow(ctx, `SELECT upper(type), coalesce(obj_description($1::text::regclass, 'pg_class'), '')
		FROM pg_identify_object('pg_class'::regclass, $1::text::regclass, 0)`, t.name).Scan(&kind, &comment); err != nil {
		return err
	}
	recorded := strings.TrimPrefix(sourceLine.FindString(comment), sourceLabel)
	if t.Source == "" {
		// Replicas and physical backups share this number, and other servers have their own. Neither is true of a host
		// name.
		var cluster uint64
		if err := t.pool.QueryRow(ctx, `SELECT system_identifier & x'7fffffffffffffff'::bigint FROM pg_control_system()`).Scan(&cluster); err != nil {
			return err
		}
		t.Source = fmt.Sprintf("/outbox/%x/%s/%s/%s", cluster, url.PathEscape(database), url.PathEscape(schema), url.PathEscape(table))
		if err := t.checkDefaultSource(ctx, recorded); err != nil {
			return err
		}
	}
	if len(t.Source) > ledger.MaxIDBytes {
		return fmt.Errorf("%w: its source %q is over %d bytes. Give a shorter one with --source", ErrUnusableTable, t.Source, ledger.MaxIDBytes)
	}
	if recorded == t.Source {
		return nil
	}
	if recorded != "" {
		zerolog.Ctx(ctx).Warn().Str("before", recorded).Str("source", t.Source).
			Msg("--source changes this table's source, so a row that was already sent and is sent again is booked twice")
	}
	comment = strings.TrimSpace(sourceLine.ReplaceAllString(comment, ""))
	return t.setComment(ctx, kind, strings.TrimPrefix(comment+"\n"+sourceLabel+t.Source, "\n"))
}

func (t *ServiceTable) checkDefaultSource(ctx context.Context, recorded string) error {
	const risk = "Rows that are sent again under a new source are booked twice"
	if recorded == t.Source {
		return nil
	}
	if recorded != "" {
		return fmt.Errorf("%w: it was restored, moved or renamed, so its default source has changed. %s. "+
			"To continue the same outbox, pass --source %s from now on. Only if this is a new outbox with other events, "+
			"start once with --source %s", ErrUnusableTable, risk, shellWord(recorded), shellWord(t.Source))
	}
	copied, err := t.looksCopied(ctx)
	if copied {
		return fmt.Errorf("%w: its published rows were copied here, as by a restore, so its default source may have changed. %s. "+
			"Pass the old source as --source from now on: the old relay logged it at its start, and the ledger's events have it "+
			"as their source. Only if no `ledger relay` has published these rows, pass --source %s", ErrUnusableTable, risk, shellWord(t.Source))
	}
	return err
}

// looksCopied is the evidence that is left when no source is recorded. It asks whether a restore wrote the newest
// published row, and needs two signs. That statement also wrote a row with another published_at, which a relay's never
// does. And no index is older than the row: a restore builds them last, but a backfill finds them there.
func (t *ServiceTable) looksCopied(ctx context.Context) (copied bool, err error) {
	var readable bool // a view has no system columns, and a grant on some columns does not cover them
	if err := t.pool.QueryRow(ctx, `SELECT relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT')
		FROM pg_class WHERE oid = $1::text::regclass`, t.name).Scan(&readable); err != nil || !readable {
		return false, err
	}
	rows := `SELECT age(xmin), cmin::text::bigint AS command, published_at FROM ` + t.name
	err = t.pool.QueryRow(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT FROM (%[1]s WHERE published ORDER BY id DESC LIMIT 1) AS newest
		JOIN ((%[1]s ORDER BY id LIMIT 1) UNION ALL (%[1]s WHERE %[2]s ORDER BY id LIMIT 1)) AS other USING (age, command)
		WHERE other.published_at IS DISTINCT FROM newest.published_at AND NOT EXISTS (SELECT FROM pg_index AS i
			WHERE indrelid = $1::text::regclass AND (-age(i.xmin)::bigint, i.cmin::text::bigint) < (-age::bigint, command)))`,
		rows, t.unpublished), t.name).Scan(&copied)
	return copied, err
}

// setComment only warns if Postgres refuses, since only the table's owner may comment and a relay need not be that.
func (t *ServiceTable) setComment(ctx context.Context, kind, comment string) error {
	var statement string
	if err := t.pool.QueryRow(ctx, `SELECT format('COMMENT ON %s %s IS %L', $1::text, $2::text, $3::text)`, kind, t.name, comment).
		Scan(&statement); err != nil {
		return err
	}
	// The lock blocks no reads or writes, but it must wait for a VACUUM or an index build.
	err := pgx.BeginTxFunc(ctx, t.pool, pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL lock_timeout = '3s'`}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, statement)
		return err
	})
	if postgres.Code(err) == "" {
		return err
	}
	zerolog.Ctx(ctx).Warn().Err(err).Str("mend", "As the table's owner: "+statement).
		Msg("the source cannot be recorded, so a restore or a move that changes it may go unnoticed")
	return nil
}

var plainWord = regexp.MustCompile(`^[\w/%:.+=@-]+$`)

// shellWord quotes text so that it can be pasted into a command.
func shellWord(text string) string {
	return cmp.Or(plainWord.FindString(text), "'"+strings.ReplaceAll(text, "'", `'\''`)+"'")
}
