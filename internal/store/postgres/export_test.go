package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// OpenImpatient opens a pool of two connections with its own limit of silence.
func OpenImpatient(ctx context.Context, url string, limit time.Duration) (*pgxpool.Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, config, 2, limit)
}
