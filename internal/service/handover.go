package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/service/loop"
	"ledger/internal/store/postgres"
)

const (
	// handoverAfter rides out a quick restart of Postgres without a rebalance.
	handoverAfter = 10 * time.Second
	probeSpacing  = 2 * time.Second
	probeTimeout  = 4 * time.Second
)

// consumeWhileWritable runs consume only while this instance can write to Postgres. The broker cannot tell that an
// instance is cut off from the database, so the instance must leave by itself for the others to get its partitions.
func consumeWhileWritable(ctx context.Context, pools postgres.Pools, consume func(context.Context) error) error {
	for ctx.Err() == nil {
		member, leave := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			defer leave()
			if err := awaitOutage(member, pools); err != nil {
				zerolog.Ctx(ctx).Error().Err(err).Msg("this instance cannot write to Postgres, and leaves its events to the others")
			}
		})
		err := consume(member)
		leave()
		if watching.Wait(); err != nil || ctx.Err() != nil {
			return err
		}
		_ = loop.Insist(ctx, "consuming", func() error { return probe(ctx, pools) }) // it fails only once ctx has ended
	}
	return nil
}

// awaitOutage returns the last error once probes have failed for handoverAfter, or nil once ctx has ended.
func awaitOutage(ctx context.Context, pools postgres.Pools) error {
	for writable := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(probeSpacing):
		}
		if err := probe(ctx, pools); err == nil {
			writable = time.Now()
		} else if ctx.Err() == nil && time.Since(writable) >= handoverAfter {
			return err
		}
	}
}

// probe uses the connections of booking, so that it fails where booking would.
func probe(ctx context.Context, pools postgres.Pools) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var readOnly bool
	if err := pools.Booking.QueryRow(ctx, `SELECT current_setting('transaction_read_only')::boolean`).Scan(&readOnly); !readOnly {
		return err
	}
	pools.Reset() // after a failover, the connections may all lead to the old primary
	return errors.New("the database is read-only")
}
