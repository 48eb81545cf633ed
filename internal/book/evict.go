package book

import "context"

// evictionLock names the advisory locks, one for each server process, that keep eviction and COMMIT apart. Ending a
// process while its COMMIT waits for a synchronous replica would show a booking that the replica does not have.
const evictionLock = `hashtext('ledger evicts')`

const forbidEviction = `SELECT pg_advisory_xact_lock(` + evictionLock + `, pg_backend_pid())`

// evictStalled ends bookings whose process has gone quiet while it holds locks: frozen, or cut off.
// Postgres's own timeouts miss one that stalls in the middle of a COPY.
func (b *Booker) evictStalled(ctx context.Context) (evicted bool, err error) {
	err = b.Pool.QueryRow(ctx, `
		SELECT count(CASE WHEN pg_try_advisory_xact_lock(`+evictionLock+`, pid) THEN pg_terminate_backend(pid) END) > 0
		FROM pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND application_name = 'ledger booking'
			AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '5 seconds'`).Scan(&evicted)
	return evicted, err
}
