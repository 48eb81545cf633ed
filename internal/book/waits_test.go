package book_test

import (
	"context"
	"testing"
	"time"

	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

func TestACommitThatWaitsForItsReplicaIsNeverCanceled(t *testing.T) {
	t.Parallel()
	server := testkit.OwnPostgres(t, "fsync=off")
	link := testkit.NewLink(t, server.Port)
	admin := testkit.EmptyDatabase(t, server)
	requireReplica := func(name string) {
		admin.Do(`ALTER SYSTEM SET synchronous_standby_names = '` + name + `'`)
		admin.Do(`SELECT pg_reload_conf()`)
	}
	waiting := func() int { return admin.Count(`pg_stat_activity WHERE wait_event = 'SyncRep'`) }

	hangingUp, broken, timed := booksIn(t, server), booksIn(t, server), booksIn(t, server)
	linked, err := postgres.Open(t.Context(), link.Through(broken.URL), 0)
	testkit.Check(t, err)
	defer linked.Close()
	broken.booker.Pool, timed.booker.Timeout = linked, 3*time.Second
	admin.Do(`CREATE TABLE marks (n integer)`)
	requireReplica("absent")
	defer requireReplica("")

	// A bare statement, whose wait also shows that the setting has taken hold.
	request, hangUp := context.WithCancel(t.Context())
	go func() {
		for request.Err() == nil {
			_, _ = postgres.Write(request, admin.Pool, `INSERT INTO marks VALUES (1)`)
		}
	}()
	testkit.Eventually(t, "commits wait", func() bool { return waiting() == 1 })
	failures := make(chan error)
	for ctx, b := range map[context.Context]*books{request: hangingUp, t.Context(): broken, context.Background(): timed} {
		go func() {
			_, err := b.booker.Book(ctx, b.work(b.queue(`e1 captured 70`), 1))
			failures <- err
		}()
	}
	testkit.Eventually(t, "the bookings wait", func() bool { return waiting() == 4 })
	hangUp()
	link.Cut()
	for range 3 {
		if err := <-failures; err == nil {
			t.Error("a booking was confirmed without its replica")
		}
	}

	// The next try waits for the locks of the first, and must not evict it.
	if err := hangingUp.read(0, 1); !postgres.LockTimedOut(err) {
		t.Errorf("the second try: %v", err)
	}
	testkit.Equal(t, "commits that still wait", waiting(), 4)
	for _, b := range []*books{hangingUp, broken, timed} {
		b.expect(0)
	}

	requireReplica("")
	for _, b := range []*books{hangingUp, broken, timed} {
		testkit.Eventually(t, "booking resumes", func() bool { return b.read(0, 1) == nil })
		b.expect(70)
	}
}

func TestAFrozenBookingIsEvictedUnlessItCommits(t *testing.T) {
	for name, c := range map[string]struct {
		lastSent string
		evicted  bool
	}{
		"frozen":        {`SELECT`, true},
		"as it commits": {`SELECT pg_advisory_xact_lock(hashtext('ledger evicts'), pg_backend_pid())`, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBooks(t)
			frozen, err := b.Begin(t.Context())
			testkit.Check(t, err)
			defer func() { _ = frozen.Rollback(t.Context()) }()
			_, err = frozen.Exec(t.Context(), `SET LOCAL application_name = 'ledger booking'; SELECT FROM head FOR UPDATE; `+c.lastSent)
			testkit.Check(t, err)
			b.Do(`ALTER DATABASE ` + b.Name + ` SET statement_timeout = '5s'`)
			b.Reset()

			err = b.read(b.queue(`e1 captured 70`), 1)
			if evicted := frozen.Conn().Ping(t.Context()) != nil; evicted != c.evicted || evicted != (err == nil) {
				t.Errorf("evicted: %t, and the booking: %v", evicted, err)
			}
		})
	}
}

func TestABatchThatTimesOutIsHalved(t *testing.T) {
	b := newBooks(t)
	b.Do(`CREATE FUNCTION crawl() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_sleep(60) FROM added HAVING count(*) > 2; RETURN NULL; END $$;
		CREATE TRIGGER large_batches_crawl AFTER INSERT ON events REFERENCING NEW TABLE AS added EXECUTE FUNCTION crawl()`)
	b.booker.Timeout = time.Second
	b.queue(numbered(4, `e%d captured 10`)...)
	testkit.Eventually(t, "the batch is booked", func() bool { return b.read(0, 4) == nil })
	b.expect(40)
}
