package migrations

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"ledger/internal/store/postgres"
)

// Version is the schema that this binary needs.
const Version = 2

// landmarks has a relation that each version added. Other applications also have a table schema_migrations, often with
// the same columns, so its version is ours only if that version's landmark is beside it.
var landmarks = [Version + 1]string{1: "number_blocks", 2: "rulebooks"}

// VersionError says that this binary cannot run on the database's schema.
type VersionError struct {
	Found   int
	Schema  string // if the URL names one
	Problem string // set if no version can be read, with the reason and the fix
}

func (e VersionError) Error() string {
	switch {
	case e.Problem != "":
		return e.Problem
	case e.Found > Version:
		return fmt.Sprintf("the database's schema is version %d, which is not compatible with this binary's %d: run a newer ledger", e.Found, Version)
	case e.Schema != "":
		return fmt.Sprintf("the schema %q is version %d and this binary needs %d: run `ledger migrate` with the same --database-schema",
			e.Schema, e.Found, Version)
	}
	return fmt.Sprintf("the database's schema is version %d and this binary needs %d: run `ledger migrate`", e.Found, Version)
}

// Found is the version of the database's schema, or 0 if it has none. It returns a VersionError if the table
// schema_migrations is another application's.
func Found(ctx context.Context, db postgres.DB) (version int, err error) {
	if err := CheckSchema(ctx, db); err != nil {
		return 0, err
	}
	table, err := findVersionTable(ctx, db)
	switch {
	case err != nil || table == nil:
		return 0, err
	case len(table.landmarks) == 0 && !table.firstInPath: // ours will hide it
		return 0, nil
	case !table.hasOurColumns:
		return 0, table.foreign()
	case len(table.landmarks) == 0:
		return 0, table.checkFirstMigrationKilled(ctx, db)
	}
	// golang-migrate's own command leaves a dirty version when it is killed. Each file is one transaction and ends by
	// clearing the flag, so that version was not applied at all.
	err = db.QueryRow(ctx, `SELECT coalesce(max(version - dirty::int), 0) FROM schema_migrations`).Scan(&version)
	switch {
	case err != nil:
		return 0, err
	case version <= 0:
		return 0, VersionError{Problem: "the ledger's tables exist, but " + table.schema + ".schema_migrations has no version: " +
			"if they are being restored or replicated, wait until all rows are copied"}
	case !slices.Contains(table.landmarks, landmarks[min(version, Version)]):
		return 0, table.foreign()
	}
	return version, nil
}

// versionTable is what the catalog says of a table schema_migrations. Our role may not be allowed to read its rows.
type versionTable struct {
	schema        string // quoted
	firstInPath   bool
	hasOurColumns bool
	landmarks     []string // those in the same schema
}

// findVersionTable returns nil if the search path has none.
func findVersionTable(ctx context.Context, db postgres.DB) (*versionTable, error) {
	targets := func(t *versionTable) []any { return []any{&t.schema, &t.firstInPath, &t.hasOurColumns, &t.landmarks} }
	return postgres.First(postgres.Collect(ctx, db, targets, `
		SELECT relnamespace::regnamespace::text, relnamespace = to_regnamespace(quote_ident(current_schema())),
			ARRAY(SELECT attname || ' ' || atttypid::regtype FROM pg_attribute
				WHERE attrelid = m.oid AND attname IN ('version', 'dirty') ORDER BY attname) = '{dirty boolean, version bigint}',
			ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = m.relnamespace AND relname = ANY($1::name[]))
		FROM pg_class AS m WHERE oid = to_regclass('schema_migrations')`, landmarks[1:]))
}

// checkFirstMigrationKilled allows the one way in which the table can be ours without any landmark: it has a dirty
// version 1, and its schema has no other table.
func (t *versionTable) checkFirstMigrationKilled(ctx context.Context, db postgres.DB) error {
	var killed bool
	err := db.QueryRow(ctx, `SELECT (SELECT bool_and(version = 1 AND dirty) IS TRUE FROM schema_migrations)
		AND (SELECT count(*) = 1 FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p'))`, t.schema).Scan(&killed)
	if postgres.Denied(err) || err == nil && !killed {
		return t.foreign()
	}
	return err
}

func (t *versionTable) foreign() error {
	return VersionError{Problem: "the table " + t.schema + ".schema_migrations is another application's, and was left as it is: " +
		"give the ledger a database of its own, or a schema of its own with --database-schema NAME on every command"}
}

// Check returns a VersionError unless the schema is this binary's, or is the next one and is marked as compatible.
func Check(ctx context.Context, db postgres.DB) error {
	found, err := Found(ctx, db)
	fits := found == Version
	if err == nil && found == Version+1 {
		const query = `SELECT EXISTS (SELECT FROM settings WHERE name = 'schema_also_fits' AND value = $1)`
		err = db.QueryRow(ctx, query, strconv.Itoa(Version)).Scan(&fits)
	}
	if err == nil && !fits {
		return VersionError{Found: found, Schema: wantedSchema(db)}
	}
	return err
}
