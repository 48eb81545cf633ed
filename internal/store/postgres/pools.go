package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	loopConns    = 4
	requestConns = 8
	healthConns  = 4

	// IdlePause is for a poll. After a second, the pool would add a ping to each one.
	IdlePause = 900 * time.Millisecond

	// SilenceLimit is how long background work waits for an answer before it takes the connection to be dead.
	SilenceLimit = 30 * time.Second
)

// Pools are an instance's connections. Each kind of work has its own, so that slow clients hold up only other clients.
type Pools struct {
	Booking  *pgxpool.Pool // the workers and the background loops
	Requests *pgxpool.Pool // the API and the console. pool_max_conns raises its size.
	Health   *pgxpool.Pool // readiness, status and metrics
}

// OpenPools is Open for a service.
func OpenPools(ctx context.Context, url string, workers int) (pools Pools, err error) {
	config, err := parse(url)
	if err != nil {
		return pools, err
	}
	if pools.Booking, err = connect(ctx, config, int32(workers+loopConns), SilenceLimit); err != nil {
		return pools, err
	}
	if pools.Requests, err = connect(ctx, config, max(config.MaxConns, requestConns), 0); err != nil {
		return pools, err
	}
	pools.Health, err = connect(ctx, config, healthConns, SilenceLimit)
	return pools, err
}

// All lists the pools.
func (p Pools) All() []*pgxpool.Pool { return []*pgxpool.Pool{p.Booking, p.Requests, p.Health} }

// Reset replaces every connection.
func (p Pools) Reset() {
	for _, pool := range p.All() {
		pool.Reset()
	}
}

// Close closes the pools.
func (p Pools) Close() {
	for _, pool := range p.All() {
		pool.Close()
	}
}
