package circuit

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/postgres"
)

const (
	databasePause = time.Second            // short, because booking waits for it
	pingSpacing   = 500 * time.Millisecond // after one that has failed
	pingTimeout   = 3 * time.Second
)

// ForDatabase makes the breaker of Postgres.
func ForDatabase(ctx context.Context) *Breaker { return New(ctx, "postgres", databasePause) }

// CannotConnect is the only failure of ordinary work that counts against Postgres. A slow or refused statement may be
// the fault of one event or one client, and a server that takes no writes still answers reads.
func CannotConnect(err error) bool {
	_, failed := errors.AsType[*pgconn.ConnectError](err)
	return failed && !tooManyConnections(err)
}

// tooManyConnections reports whether the server is up but has no free connection.
func tooManyConnections(err error) bool { return postgres.Code(err) == "53300" }

// Watch pings Postgres through the breaker until ctx ends, so that the circuit opens and closes without traffic.
// Nothing else may use the pool: waiting behind slow requests would look like an outage.
func (b *Breaker) Watch(ctx context.Context, pool *pgxpool.Pool) {
	for {
		pinging, cancel := context.WithTimeout(ctx, pingTimeout)
		err := b.Do(ctx, func(err error) bool { return !tooManyConnections(err) }, func() error { return pool.Ping(pinging) })
		cancel()
		pause := postgres.IdlePause
		if err != nil {
			pause = pingSpacing
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
