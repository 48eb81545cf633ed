// Package postgres opens the database, and says what its errors mean for an event.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// DB is a pool or a transaction.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Tx is a transaction: pgx's own, or a Pipeline.
type Tx interface {
	DB
	Conn() *pgx.Conn
}

const (
	spareConns     = 8
	connectTimeout = 5 * time.Second
	pingTimeout    = 2 * time.Second // for a connection that was idle
)

// Open makes a pool with room for some workers. It connects on first use, so an unavailable database is no error here.
func Open(ctx context.Context, url string, workers int) (*pgxpool.Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, config, max(config.MaxConns, int32(workers+spareConns)), 0)
}

func parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if unreadable, is := errors.AsType[*fs.PathError](err); is {
		return nil, fmt.Errorf("the database URL names a file that cannot be read: %w", unreadable)
	}
	// pgx's own message quotes the URL, and can hide the password only in one that parses. An @ in the host or the
	// database is the end of a password that was not encoded, and errors would show it.
	if err != nil || strings.Contains(strings.TrimPrefix(config.ConnConfig.Host, "@")+config.ConnConfig.Database, "@") {
		return nil, errors.New("the database URL cannot be read: write it as postgres://user:password@host:5432/database, " +
			"with special characters percent-encoded, and check its sslmode and certificates")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "ledger"
	}
	return config, nil
}

// connect makes a pool. Unless limit is zero, it bounds the time of each statement.
func connect(ctx context.Context, config *pgxpool.Config, size int32, limit time.Duration) (*pgxpool.Pool, error) {
	config, route := config.Copy(), new(route)
	route.known.Store(strings.Contains(config.ConnString(), "default_query_exec_mode"))
	config.MaxConns, config.MinConns = size, min(config.MinConns, size)
	config.BeforeConnect = func(ctx context.Context, connection *pgx.ConnConfig) error {
		installGuard(connection, limit)
		return route.adapt(ctx, connection)
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Brief begins a transaction that Postgres ends if we go silent, so that a frozen instance does not keep its locks.
var Brief = pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'`}

// Snapshot runs read on one consistent view of the database.
func Snapshot(ctx context.Context, pool *pgxpool.Pool, read func(pgx.Tx) error) error {
	// JIT compilation and parallel workers take longer to start than these reads take to run.
	options := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`}
	return pgx.BeginTxFunc(ctx, pool, options, read)
}

// Snapshots runs each function that it is given on one consistent view of some database.
type Snapshots func(ctx context.Context, read func(pgx.Tx) error) error

// On gives the Snapshots of a pool.
func On(pool *pgxpool.Pool) Snapshots {
	return func(ctx context.Context, read func(pgx.Tx) error) error { return Snapshot(ctx, pool, read) }
}

// Collect runs a query and scans each row into a new T, at the places that targets names.
func Collect[T any](ctx context.Context, db DB, targets func(*T) []any, sql string, args ...any) ([]*T, error) {
	return Rows(targets, sql, args...).From(ctx, db)
}

// Column takes one value from each item, to be sent as an array and unnested.
func Column[T, V any](items []T, value func(T) V) []V {
	column := make([]V, len(items))
	for i, item := range items {
		column[i] = value(item)
	}
	return column
}

// First is the first row of a query's result, or nil.
func First[T any](rows []*T, err error) (*T, error) {
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}
