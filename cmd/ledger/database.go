package main

import "errors"

type databaseFlags struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"Postgres, as postgres://user:password@host/database."`
}

// AfterApply refuses an empty URL, such as that of a variable that is not set, which would mean libpq's default server.
func (f databaseFlags) AfterApply() error {
	if f.DatabaseURL == "" {
		return errors.New("--database-url is empty")
	}
	return nil
}
