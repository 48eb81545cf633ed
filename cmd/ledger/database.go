package main

import (
	"errors"
	"strings"
	"unicode/utf8"

	"ledger/migrations"
)

// errEmptyURL refuses a URL such as that of a variable that is not set, which would mean libpq's default server.
var errEmptyURL = errors.New("--database-url is empty")

// databaseFlags are for the commands that cannot work without the books.
type databaseFlags struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"Postgres, as postgres://user:password@host/database."`
	schemaFlag
}

// AfterApply puts the schema into the URL, so that every connection that is made from it has the schema.
func (f *databaseFlags) AfterApply() error {
	if f.DatabaseURL == "" {
		return errEmptyURL
	}
	f.DatabaseURL = f.inSchema(f.DatabaseURL)
	return nil
}

// replicaFlag is for the commands that have long reads.
type replicaFlag struct {
	ReadDatabaseURL string `placeholder:"URL" help:"A streaming replica, for reports, exports, past balances and verify."`
}

func (f replicaFlag) replicaURL(schema schemaFlag) string {
	if f.ReadDatabaseURL == "" {
		return ""
	}
	return schema.inSchema(f.ReadDatabaseURL)
}

type schemaFlag struct {
	DatabaseSchema schemaName `placeholder:"NAME" help:"The schema that holds the ledger's tables; by default the search path decides."`
}

func (f schemaFlag) inSchema(url string) string {
	return migrations.InSchema(url, string(f.DatabaseSchema))
}

type schemaName string

// Validate refuses a name that Postgres would shorten or read as another schema.
func (n schemaName) Validate() error {
	const longest = 63
	switch name := string(n); {
	case len(name) > longest || !utf8.ValidString(name) || printable(name) != name:
		return errors.New("give at most 63 bytes of UTF-8, without control characters")
	case name == "$user" || strings.HasPrefix(name, "pg_"):
		return errors.New("that name is reserved by Postgres")
	}
	return nil
}
