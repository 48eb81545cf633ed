package main

import (
	"context"
	"fmt"

	"ledger/internal/store/postgres"
	"ledger/migrations"
)

type migrateCommand struct {
	databaseFlags
	GrantTo   []string `placeholder:"ROLE" help:"Give an existing role the privileges that serve needs, and no more."`
	KeepRules bool     `help:"Leave the rules as they are, so that older instances go on booking. Migrate again once they are replaced."`
}

func (c migrateCommand) Run(ctx context.Context) error {
	if err := migrate(ctx, c.DatabaseURL, migrations.Options{ServingRoles: c.GrantTo, KeepRules: c.KeepRules}); postgres.Denied(err) {
		return fmt.Errorf("migrate as the database's owner: %w", err)
	} else if postgres.LockTimedOut(err) {
		return fmt.Errorf("a long query, such as `ledger verify`, holds a table, so nothing was changed; try again when it has ended: %w", err)
	} else if err != nil {
		return err
	}
	fmt.Printf("The schema is up to date for this binary, which needs version %d.\n", migrations.Version)
	if c.KeepRules {
		fmt.Println("The rules are as they were. Run `ledger migrate` again to bring in this binary's corrections.")
	}
	for _, role := range c.GrantTo {
		fmt.Printf("The role %q has the privileges that `serve` needs.\n", role)
	}
	return nil
}

func migrate(ctx context.Context, url string, options migrations.Options) error {
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(ctx, pool, options)
}
