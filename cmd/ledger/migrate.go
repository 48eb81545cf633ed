package main

import (
	"context"
	"fmt"
	"strings"

	"ledger/internal/store/postgres"
	"ledger/migrations"
)

type migrateCommand struct {
	databaseFlags
	GrantTo   []string `placeholder:"ROLE" help:"Give an existing role the privileges that serve needs, and no more."`
	KeepRules bool     `help:"Leave the rules as they are, so that older instances go on booking. Migrate again once they are replaced."`
}

func (c migrateCommand) Run(ctx context.Context) error {
	advanced, err := migrate(ctx, c.DatabaseURL, migrations.Options{ServingRoles: c.GrantTo, KeepRules: c.KeepRules})
	if err != nil {
		return withMigrationHint(err)
	}
	fmt.Printf("The schema is up to date for this binary, which needs version %d.\n", migrations.Version)
	if len(advanced) > 0 {
		fmt.Printf("These sequences were behind their tables, and are now past them: %s.\n", strings.Join(advanced, ", "))
	}
	if c.KeepRules {
		fmt.Println("The rules are as they were. Run `ledger migrate` again to bring in this binary's corrections.")
	}
	for _, role := range c.GrantTo {
		fmt.Printf("The role %q has the privileges that `serve` needs.\n", role)
	}
	return nil
}

func withMigrationHint(err error) error {
	switch code := postgres.Code(err); {
	case postgres.Denied(err):
		return fmt.Errorf("migrate as the owner of the database, or of the ledger's schema: %w", err)
	case postgres.LockTimedOut(err):
		return fmt.Errorf("a long query, such as `ledger verify`, holds a table, so nothing was changed; try again when it has ended: %w", err)
	case code == "42P07", code == "42723", code == "42710": // a table, a function or a type exists already
		return fmt.Errorf("another application uses one of the ledger's names, so nothing was changed; "+
			"give the ledger a schema of its own with --database-schema ledger: %w", err)
	case code == "3F000": // no schema to create in
		return fmt.Errorf("the search path names no schema that this role may use; create it, or give --database-schema: %w", err)
	}
	return err
}

// migrate returns the names of the sequences that it advanced.
func migrate(ctx context.Context, url string, options migrations.Options) (advanced []string, err error) {
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	if err := migrations.Up(ctx, pool, options); err != nil {
		return nil, err
	}
	return migrations.AdvanceSequences(ctx, pool)
}
