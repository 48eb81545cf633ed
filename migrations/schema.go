package migrations

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/postgres"
)

// urlParts finds a URL's parameters as pgx does. net/url refuses some that pgx takes, such as one with several hosts.
var urlParts = regexp.MustCompile(`(?s)^postgres(?:ql)?://(?:[^@/]*@)?[^?]*(\?.*)?$`)

// InSchema returns a database URL whose connections see only the tables of one schema. An empty name changes nothing.
func InSchema(databaseURL, schema string) string {
	if schema == "" {
		return databaseURL
	}
	path, parts := pgx.Identifier{schema}.Sanitize(), urlParts.FindStringSubmatch(databaseURL)
	if parts == nil { // the form "host=… dbname=…"
		return databaseURL + " search_path='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(path) + "'"
	}
	switch query := parts[1]; {
	case query == "":
		databaseURL += "?"
	case query != "?" && !strings.HasSuffix(query, "&"):
		databaseURL += "&"
	}
	return databaseURL + "search_path=" + strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
}

var oneQuotedName = regexp.MustCompile(`^"((?:[^"]|"")+)"$`)

// wantedSchema is the name that InSchema put into the URL, if any.
func wantedSchema(db postgres.DB) string {
	var path string
	switch db := db.(type) {
	case *pgxpool.Pool:
		path = db.Config().ConnConfig.RuntimeParams["search_path"]
	case pgx.Tx:
		path = db.Conn().Config().RuntimeParams["search_path"]
	}
	if name := oneQuotedName.FindStringSubmatch(path); name != nil && name[1] != "$user" {
		return strings.ReplaceAll(name[1], `""`, `"`)
	}
	return ""
}

// CheckSchema returns a VersionError if the URL names a schema and the connection does not use it. A pooler may drop the
// parameter in silence, which would lead to the tables of another ledger. A schema that does not exist yet is no error.
func CheckSchema(ctx context.Context, db postgres.DB) error {
	schema := wantedSchema(db)
	if schema == "" {
		return nil
	}
	var used, passedOn, denied bool
	err := db.QueryRow(ctx, `SELECT current_schema() IS NOT DISTINCT FROM $1, current_setting('search_path') = $2,
		EXISTS (SELECT FROM pg_namespace WHERE nspname = $1 AND NOT has_schema_privilege(oid, 'USAGE'))`,
		schema, pgx.Identifier{schema}.Sanitize()).Scan(&used, &passedOn, &denied)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && refusal.Code == "08P01" && strings.Contains(refusal.Message, "search_path"), err == nil && !used && !passedOn:
		return VersionError{Problem: fmt.Sprintf("a pooler such as PgBouncer does not pass --database-schema on to Postgres. "+
			"Leave the flag out. Instead, create the schema, run `ALTER ROLE CURRENT_USER IN DATABASE <database> SET search_path = %s` "+
			"as each of the ledger's roles, and have the pooler reconnect", pgx.Identifier{schema}.Sanitize())}
	case denied:
		return VersionError{Problem: fmt.Sprintf("this role may not use the schema %s: as its owner, run `ledger migrate --grant-to ROLE` "+
			"with the same --database-schema", pgx.Identifier{schema}.Sanitize())}
	}
	return err
}

// createSchema makes the schema that the URL names. IF NOT EXISTS would need the right to create one even if it exists.
func createSchema(ctx context.Context, tx pgx.Tx) error {
	schema := wantedSchema(tx)
	if schema == "" {
		return nil
	}
	var exists bool
	var role string
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), quote_ident(current_user)`, schema).
		Scan(&exists, &role); err != nil || exists {
		return err
	}
	create := "CREATE SCHEMA " + pgx.Identifier{schema}.Sanitize()
	_, err := tx.Exec(ctx, create)
	if postgres.Denied(err) {
		return fmt.Errorf("this role may not create a schema: as the database's owner, run `%s AUTHORIZATION %s`", create, role)
	}
	return err
}
