// Package faults drives three `ledger serve` processes, three Kafka nodes and a Postgres through a seeded schedule of
// faults under traffic, and then checks that no money was lost or doubled. `make faults` runs it.
package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
	"ledger/internal/store/postgres"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var (
	seed     = flag.Uint64("seed", 1, "seeds the traffic and the schedule")
	duration = flag.Duration("duration", 0, "how long to go on starting faults")
	rate     = flag.Int("rate", 2500, "events a second")
	rules    = flag.String("rules", "standard", "or platform, which adds split orders, payout requests, holds and timers")
	only     = flag.String("only", "", "a pattern for the faults to run")
)

// resumeLimit is how soon after a healing every partition must have been booked to its end.
const resumeLimit = 60 * time.Second

type tally struct {
	count   int
	slowest time.Duration
}

type suite struct {
	kafka      *testkit.ApacheKafka
	deadline   time.Time
	faults     map[string]*tally
	fates      map[fate]int
	events     int
	versions   int
	replays    int
	timers     int
	violations []string
}

func TestFaults(t *testing.T) {
	if *duration == 0 {
		t.Skip("see `make faults`")
	}
	testkit.NeedApacheKafka(t)
	testkit.Patience = 3 * time.Minute
	if sandboxed {
		testkit.Check(t, connectHosts())
	} else {
		fmt.Println("Partitions, packet loss and a full disk are left out: they need root, unshare, ip and nft.")
	}
	cluster, err := testkit.StartApacheKafka(t.Context(), t.TempDir(), 3)
	t.Cleanup(cluster.Stop)
	testkit.Check(t, err)

	s := &suite{kafka: cluster, deadline: time.Now().Add(*duration), faults: map[string]*tally{}, fates: map[fate]int{}}
	defer s.report()
	for number := uint64(0); time.Now().Before(s.deadline) && !t.Failed(); number++ {
		t.Run(fmt.Sprint("round ", number+1), func(t *testing.T) { s.play(t, *seed<<16+number) })
	}
}

func (s *suite) report() {
	total := 0
	fmt.Printf("\n%-50s %10s %15s\n", "fault", "injections", "longest stall")
	for _, f := range possibleFaults() {
		if done := s.faults[f.name]; done != nil {
			fmt.Printf("%-50s %10d %14.1fs\n", f.name, done.count, done.slowest.Seconds())
			total += done.count
		}
	}
	fmt.Printf("\nseed %d: %d injections, %d replays, %d versions of the rules, %d events booked, %d violations\n",
		*seed, total, s.replays, s.versions, s.events, len(s.violations))
	if *rules == platform {
		fmt.Printf("platform: %d releases and expiries moved money\n", s.timers)
	}
	fmt.Printf("sends: %d acknowledged, %d unknown, %d failed, %d destroyed by Kafka\n\n",
		s.fates[acknowledged], s.fates[unknown], s.fates[failed], s.fates[destroyed])
}

// round is one ledger from empty to checked. Starting afresh keeps dumps and the checker's memory small.
type round struct {
	*suite
	*testkit.World
	t        *testing.T
	random   *rand.Rand
	primary  *local.Postgres
	disk     string          // holds every Postgres of the round
	links    []*testkit.Link // to the primary: one for each host, and the suite's own
	producer producer
	follower follower
	history  history
	rulesDir string
	mapping  string // the file that instances start with; empty until the repair

	slowestProbe time.Duration // during the present fault or after it

	mu       sync.Mutex
	services []*testkit.Instance
}

func (s *suite) play(t *testing.T, seed uint64) {
	r := &round{suite: s, t: t, random: rand.New(rand.NewPCG(seed, 0)), disk: newDisk(t)}
	r.setUp()
	stop := make(chan struct{})
	var clients sync.WaitGroup
	quiet := sync.OnceFunc(func() {
		close(stop)
		clients.Wait()
	})
	// If a fault fails the test, the clients may be stuck until its context ends.
	t.Cleanup(quiet)
	following, meddling, amending := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2)), rand.New(rand.NewPCG(seed, 3))
	clients.Go(func() { r.generate(stop, seed) })
	clients.Go(func() { every(stop, func() { r.follower.step(t.Context(), r.anyService(following).Client) }) })
	clients.Go(func() { every(stop, func() { r.meddle(meddling) }) })
	clients.Go(func() { every(stop, func() { r.amend(amending) }) })

	for _, f := range r.schedule() {
		if time.Now().After(s.deadline) {
			break
		}
		started := time.Now()
		r.slowestProbe = 0
		f.inject(r)
		r.probe()
		testkit.Check(t, r.kafka.Await(t.Context())) // the next fault may take another broker away
		stalled := r.slowestProbe
		fmt.Printf("%s  %-50s %5.1fs, booking stalled for %.1fs\n", started.Format(time.TimeOnly), f.name, time.Since(started).Seconds(), stalled.Seconds())
		if s.faults[f.name] == nil {
			s.faults[f.name] = new(tally)
		}
		s.faults[f.name].count++
		s.faults[f.name].slowest = max(s.faults[f.name].slowest, stalled)
	}

	quiet()
	r.services[0].Drain()
	r.awaitTimers()
	r.observe()
	if *rules == platform {
		r.timers += r.history.checkPlatform(r.violatef)
	}
	r.violate(r.history.check()...)
	r.verify()
}

func (r *round) violate(violations ...string) {
	if r.violations = append(r.violations, violations...); len(violations) > 0 {
		r.t.Errorf("%d violations, beginning:\n%s", len(violations), strings.Join(violations[:min(20, len(violations))], "\n"))
	}
}

func (r *round) violatef(format string, args ...any) { r.violate(fmt.Sprintf(format, args...)) }

var postgresSettings = []string{"shared_buffers=512MB", "wal_keep_size=1GB"}

func (r *round) setUp() {
	r.primary = r.newPostgres()
	testkit.Check(r.t, r.primary.Start(r.t.Context()))
	r.World = testkit.NewWorldOn(r.t, r.primary, r.kafka.Cluster, 6)
	r.DB.Do(`CREATE ROLE service LOGIN PASSWORD 'service';
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO service;
		GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO service`)
	for range hosts + 1 {
		r.links = append(r.links, testkit.NewLink(r.t, r.primary.Port))
	}
	r.DB.Close()
	r.DB.URL = r.links[hosts].Through(r.DB.URL)
	var err error
	r.DB.Pool, err = postgres.Open(r.t.Context(), r.DB.URL, 0)
	testkit.Check(r.t, err)
	r.t.Cleanup(r.DB.Close)

	r.history.announced, r.rulesDir = map[string]bool{}, r.t.TempDir()
	r.Run("rules", "apply", *rules).Expect(r.t, 0)
	r.connectProducer()
	r.services = []*testkit.Instance{r.serve(0), r.serve(1), r.serve(2)}
	r.probe()
}

// serve starts an instance that is no superuser. Its retries run out in two seconds, so only the rule about the last
// try stands between a slow partition and a dead letter.
func (r *round) serve(host int) *testkit.Instance {
	const token = "the-token-of-the-suite"
	args := []string{"serve", "--max-retries=3", "--retry-backoff=300ms", "--session-timeout=6s", "--tokens=suite:operator:" + token,
		fmt.Sprintf("--database-url=postgres://service:service@127.0.0.1:%d/%s?sslmode=disable", r.links[host].Port, r.DB.Name)}
	if r.mapping != "" {
		args = append(args, "--mapping", r.mapping)
	}
	service := testkit.StartOn(r.t, addressOf(host), onHost(host, r.Command(args...)))
	service.Token, service.Transport = token, direct
	return service.Ready()
}

// direct reaches the hosts whatever proxy the environment names.
var direct = new(http.Transport)

func (r *round) restart(number int) {
	service := r.serve(number)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.services[number] = service
}

func (r *round) anyService(random *rand.Rand) *testkit.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.services[random.IntN(len(r.services))]
}

func (r *round) shortly() (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.t.Context(), 3*time.Second)
}

func (r *round) logs() (logs []kafka.Log) {
	testkit.Eventually(r.t, "Kafka describes the topic", func() bool {
		ctx, cancel := r.shortly()
		defer cancel()
		logs, _ = kafka.Logs(ctx, r.Admin, []string{r.Topic})
		return len(logs) > 0
	})
	return logs
}

// probe puts an event at the end of every partition, and waits until all of them are booked.
func (r *round) probe() {
	var ids []string
	r.timeStall("booking resumes", func(time.Time) bool {
		if ids == nil {
			ids = r.endEveryPartition()
		}
		var booked int
		err := r.DB.QueryRow(r.t.Context(), `SELECT count(*) FROM events WHERE id = ANY($1)`, ids).Scan(&booked)
		return err == nil && booked == len(ids)
	})
}

func (r *round) endEveryPartition() (ids []string) {
	for _, log := range r.logs() {
		e := r.producer.capture("probe", 1)
		r.producer.publish(r.t.Context(), log.Partition, acknowledged, e)
		ids = append(ids, e.ID)
	}
	return ids
}

// timeStall waits for a condition, which must hold within the limit.
func (r *round) timeStall(what string, holds func(since time.Time) bool) {
	started := time.Now()
	testkit.Eventually(r.t, what, func() bool { return holds(started) })
	took := time.Since(started)
	if r.slowestProbe = max(r.slowestProbe, took); took > resumeLimit {
		r.violate(fmt.Sprint("stalled: ", what, " only after ", took))
	}
}

func (r *round) readDeadLetterTopic() {
	for _, record := range r.ReadTopic(r.Topic + ".dlq") {
		for _, header := range record.Headers {
			if header.Key == "dlq.id" {
				r.history.announced[string(header.Value)] = true
			}
		}
	}
}

func rows[T any](r *round, sql string, scan func(pgx.CollectableRow, *T) error) []T {
	result, err := r.DB.Query(r.t.Context(), sql)
	testkit.Check(r.t, err)
	all, err := pgx.CollectRows(result, func(row pgx.CollectableRow) (item T, err error) {
		err = scan(row, &item)
		return item, err
	})
	testkit.Check(r.t, err)
	return all
}

// observe fills in what became of the history's sends.
func (r *round) observe() {
	h := &r.history
	r.follower.step(r.t.Context(), r.services[0].Client)
	r.readDeadLetterTopic()
	h.sends, h.followed, h.balances = r.producer.sends, r.follower.entries, r.services[0].Balances()
	testkit.Equal(r.t, "balances in Postgres", r.DB.Balances(), h.balances)

	h.events = rows(r, `SELECT id, source, outcome FROM events ORDER BY number`, func(row pgx.CollectableRow, e *storedEvent) error {
		return row.Scan(&e.id, &e.source, &e.outcome)
	})
	h.journal = rows(r, `SELECT seq, id, j.currency, accounts, amounts, coalesce(reverses, 0), source, payment_id, j.occurred_at, booked_at
		FROM journal AS j LEFT JOIN events ON number = event_number ORDER BY seq`,
		func(row pgx.CollectableRow, e *entry) error {
			var currency string
			var accounts []string
			var amounts []int64
			err := row.Scan(&e.seq, &e.eventID, &currency, &accounts, &amounts, &e.reverses, &e.source, &e.subject,
				&e.occurredAt, &e.bookedAt)
			e.lines = map[string]int64{}
			for i, account := range accounts {
				add(e.lines, map[string]int64{account + " " + currency: traffic.NormalSide(account, amounts[i])})
			}
			return err
		})
	h.letters = rows(r, `SELECT id, event_id, convert_from(value, 'UTF8'), reason, state = 'open', dead_at IS NOT NULL FROM letters`,
		func(row pgx.CollectableRow, l *letter) error {
			return row.Scan(&l.id, &l.eventID, &l.value, &l.reason, &l.open, &l.everDied)
		})
	h.reported = rows(r, `SELECT DISTINCT kind FROM gaps`, func(row pgx.CollectableRow, kind *string) error { return row.Scan(kind) })

	h.versions = rows(r, `SELECT after_seq, substring(source FROM 'revenue:.*') FROM rulebooks WHERE source <> '' ORDER BY version`,
		func(row pgx.CollectableRow, v *version) error { return row.Scan(&v.afterSeq, &v.fees) })

	r.events, r.versions = r.events+len(h.events), r.versions+len(h.versions)
	for _, s := range h.sends {
		r.fates[s.fate]++
	}
}
