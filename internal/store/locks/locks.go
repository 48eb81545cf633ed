// Package locks keeps apart the advisory locks of ledgers that share a database.
package locks

// InThisLedger is SQL to append to the key of an advisory lock. Such locks belong to the whole database, so it mixes in
// the schema of the ledger's tables. It changes nothing for the schema public, or where there is no ledger, so older
// binaries there still take the same locks.
const InThisLedger = ` # coalesce((SELECT relnamespace::bigint FROM pg_class
	WHERE oid = to_regclass('number_blocks') AND relnamespace::regnamespace::text <> 'public'), 0)`
