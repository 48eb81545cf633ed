package main

import (
	"context"
	"fmt"

	"ledger/internal/postgres"
	"ledger/migrations"
)

type migrateCommand struct{ databaseFlags }

func (c migrateCommand) Run(ctx context.Context) error {
	if err := migrate(ctx, c.DatabaseURL); err != nil {
		return err
	}
	fmt.Printf("The schema is at version %d.\n", migrations.Version)
	return nil
}

func migrate(ctx context.Context, url string) error {
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(ctx, pool)
}
