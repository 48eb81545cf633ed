package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/postgres"
)

// Writes is all that `ledger serve` may do to each table and view, beyond reading it. A test keeps it complete.
var Writes = map[string][]string{
	"head":              {"UPDATE"}, // also allows LOCK
	"journal":           {"INSERT"},
	"entries":           nil,
	"stretches":         {"INSERT"},
	"trimmed_stretches": {"INSERT"},
	"outliers":          {"INSERT"},
	"outlier_totals":    {"INSERT"},
	"pages":             {"INSERT"},
	"balances":          {"INSERT", "UPDATE (debits, credits, last_seqs, last_amounts)"},
	"statement_pages":   nil,
	"events":            {"INSERT", "UPDATE (amount, fee, details, metadata)"}, // a repair, a redaction
	"ignored":           {"INSERT"},
	"payments":          {"INSERT", "UPDATE"},
	"unsettled_totals":  {"INSERT", "UPDATE (count, amount)", "DELETE"},
	"alarms":            {"INSERT", "DELETE"},
	"upcoming":          {"INSERT", "UPDATE (amount)", "DELETE"},
	"lookups":           {"INSERT", "DELETE"},
	"letters":           {"INSERT", "UPDATE"},
	"letter_totals":     {"INSERT", "UPDATE (count, amount)"},
	"history":           {"INSERT", "UPDATE (error, correction)"}, // a redaction
	"replays":           {"INSERT", "UPDATE (state, total, done, next_at, finished_at)"},
	"replay_items":      {"INSERT", "UPDATE (outcome, reason)"},
	"replay_followers":  {"INSERT", "UPDATE", "DELETE"},
	"replay_changes":    {"INSERT", "UPDATE (debits, credits)"},
	"outbox":            {"INSERT", "DELETE"},
	"destinations":      {"INSERT", "UPDATE (seq, history_id)"},
	"partitions":        {"INSERT", "UPDATE (start_offset, next_offset, leader_epoch, lineage)"},
	"gaps":              {"INSERT", "UPDATE (acknowledged_at)"},
	"rulebooks":         {"INSERT"},
	"settings":          {"INSERT", "UPDATE (value)"},
	"imports":           {"INSERT", "UPDATE"},
	"import_items":      {"INSERT", "UPDATE"},
	"import_queue":      {"INSERT", "DELETE"},
	"import_events":     {"INSERT", "UPDATE", "DELETE"},
	"import_watches":    {"INSERT", "DELETE"},
	"import_previews":   {"INSERT", "UPDATE", "DELETE"},
	"bank_statements":   {"INSERT", "UPDATE"},
	"differences":       {"INSERT", "UPDATE"},
	"closes":            {"INSERT", "UPDATE (reopened_at)"},
	"closed_reports":    {"INSERT"},
	"signatures":        {"INSERT"},
	"schema_migrations": nil,
}

// grant gives a role the privileges that `serve` needs, and revokes its other privileges on our tables.
func grant(ctx context.Context, tx pgx.Tx, role string) error {
	var database, schema string
	var owns bool
	err := tx.QueryRow(ctx, `SELECT quote_ident(current_database()), relnamespace::regnamespace::text, pg_has_role(r.oid, relowner, 'MEMBER')
		FROM pg_class AS c, pg_roles AS r WHERE c.oid = 'journal'::regclass AND rolname = $1`, role).Scan(&database, &schema, &owns)
	grantee := pgx.Identifier{role}.Sanitize()
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("--grant-to names no role: make it with CREATE ROLE %s LOGIN", grantee)
	case err != nil:
		return err
	case owns:
		return fmt.Errorf("--grant-to names %s, which has the rights of the tables' owner and cannot be limited: make another role for serving", grantee)
	}

	onDatabase := "GRANT CONNECT, TEMPORARY ON DATABASE " + database + " TO " + grantee // reconciling uses temporary tables
	onSchema := "GRANT USAGE ON SCHEMA " + schema + " TO " + grantee
	statements := []string{onDatabase, onSchema, "GRANT USAGE ON SEQUENCE number_blocks TO " + grantee}
	for _, table := range slices.Sorted(maps.Keys(Writes)) {
		statements = append(statements, "REVOKE ALL ON "+table+" FROM "+grantee,
			"GRANT "+strings.Join(privileges(table), ", ")+" ON "+table+" TO "+grantee)
	}
	sequences, err := Sequences(ctx, tx)
	if err != nil {
		return err
	}
	for _, sequence := range sequences {
		statements = append(statements, "GRANT SELECT ON SEQUENCE "+sequence.Name+" TO "+grantee) // for doctor
	}
	if _, err := tx.Exec(ctx, strings.Join(statements, ";\n")); err != nil {
		return err
	}

	// Postgres only warns of a grant that this role may not give, as in a database that another role owns.
	var inDatabase, inSchema bool
	err = tx.QueryRow(ctx, `SELECT has_database_privilege($1, current_database(), 'CONNECT')
			AND has_database_privilege($1, current_database(), 'TEMPORARY'), has_schema_privilege($1, to_regnamespace($2), 'USAGE')`,
		role, schema).Scan(&inDatabase, &inSchema)
	switch {
	case err != nil:
		return err
	case !inDatabase:
		return fmt.Errorf("nothing was changed: as the database's owner, first run `%s`", onDatabase)
	case !inSchema:
		return fmt.Errorf("nothing was changed: as the schema's owner, first run `%s`", onSchema)
	}
	return nil
}

func privileges(table string) []string { return append([]string{"SELECT"}, Writes[table]...) }

// Lacking lists the privileges that `serve` needs and the connected role does not have.
func Lacking(ctx context.Context, db postgres.DB) (lacking []string, err error) {
	var tables, actions, columns []string
	for table := range Writes {
		for _, privilege := range privileges(table) {
			action, list, _ := strings.Cut(privilege, " ")
			for column := range strings.SplitSeq(strings.Trim(list, "()"), ", ") {
				tables, actions, columns = append(tables, table), append(actions, action), append(columns, column)
			}
		}
	}
	err = db.QueryRow(ctx, `SELECT array_agg(DISTINCT what ORDER BY what) FROM (
		SELECT action || ' on ' || t, CASE c WHEN '' THEN has_table_privilege(t, action) ELSE has_column_privilege(t, c, action) END
		FROM unnest($1::text[], $2::text[], $3::text[]) AS needed (t, action, c)
		UNION ALL SELECT 'USAGE on number_blocks', has_sequence_privilege('number_blocks', 'USAGE')
		UNION ALL SELECT 'TEMPORARY on the database', has_database_privilege(current_database(), 'TEMPORARY')
	) AS privileges (what, held) WHERE NOT held`, tables, actions, columns).Scan(&lacking)
	return lacking, err
}
