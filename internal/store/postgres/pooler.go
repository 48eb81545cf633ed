package postgres

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// route records whether a pooler is in front of Postgres. It is detected once, before the pool's first connection.
//
// Behind a pooler in transaction mode, each transaction may get another server connection, which lacks our prepared
// statements. So there we use unnamed statements, planned each time. We keep no other state between transactions.
type route struct{ known, pooled atomic.Bool }

func (r *route) adapt(ctx context.Context, config *pgx.ConnConfig) error {
	if !r.known.Load() {
		pooled, err := behindPooler(ctx, config)
		if err != nil {
			return err
		}
		r.pooled.Store(pooled)
		r.known.Store(true)
	}
	if r.pooled.Load() {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return nil
}

// behindPooler detects a pooler by the fake process id that it gives each client.
func behindPooler(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	connection, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	defer func() { _ = connection.Close(ctx) }()
	results, err := connection.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return false, err
	}
	return string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(connection.PID()), 10), nil
}
