package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/test/testkit"
)

var postsInTurn = flag.Bool("posts-in-turn", false, "wait for each failing post before sending the next")

func TestPostedEventsAreCheckedAndBooked(t *testing.T) {
	w := world(t, 3)
	service := w.Serve("--tokens=shop:producer:p,ana:operator:o,bo:operator:b")
	const journal = `{"id":"j1","type":"journal.posted","ledger_posted_by":"eve","currency":"USD",
		"lines":[{"account":"assets:cash","debit":5},{"account":"equity:opening","credit":5}]}`
	service.Token = "p"
	for _, c := range []struct {
		status    int
		body, say string
	}{
		{400, "not json", "malformed"},
		{422, capture("e1", -5), "amount"},
		{422, payment("e1", "teleported", "p1", 5), "unknown_type"},
		{413, strings.Repeat(" ", 300_000) + capture("e1", 5), "too_large"},
		{403, journal, "operator"},
		{403, `{"payload":` + strings.Replace(journal, "journal.posted", "Journal.Posted", 1) + `}`, "operator"},
	} {
		if problem := testkit.Call[api.Problem](service, c.status, "POST", "/v1/events", c.body); !strings.Contains(problem.Detail, c.say) {
			t.Errorf("%q does not say %q", problem.Detail, c.say)
		}
	}
	accepted := testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", capture("e1", 5))
	sent := w.ReadTopic(w.Topic)
	testkit.Equal(t, "accepted", accepted, api.Accepted{ID: "e1", Topic: w.Topic, Partition: &sent[0].Partition, Offset: new(int64(0))})
	testkit.Equal(t, "the record", []any{len(sent), string(sent[0].Key)}, []any{1, "pay_e1"})

	for _, service.Token = range []string{"o", "b"} {
		testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", journal)
	}
	testkit.Equal(t, "who posts is not content", service.Drain().DlqDepth, int64(0))
	testkit.Equal(t, "posted by", testkit.Get[api.Event](service, "/v1/events/j1").PostedBy, "ana")
}

func TestTheCircuitToKafkaOpensAndCloses(t *testing.T) {
	t.Parallel()
	cluster, stopKafka, startKafka := stoppableKafka(t)
	service := testkit.NewWorldOn(t, testkit.SharedPostgres(t), cluster, 1).Serve()
	testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", capture("e0", 1))

	stopKafka()
	var posts sync.WaitGroup
	for i := 1; i <= 5; i++ {
		posts.Go(func() {
			if status, reply := service.Request("POST", "/v1/events", capture(fmt.Sprint("e", i), 1)); status != 504 || !strings.Contains(string(reply), "same id") {
				t.Errorf("post %d: %d %s", i, status, reply)
			}
		})
		if *postsInTurn {
			posts.Wait()
		}
	}
	posts.Wait()
	started := time.Now()
	response, err := http.Post(service.URL+"/v1/events", "application/json", strings.NewReader(capture("refused", 100)))
	testkit.Check(t, err)
	testkit.Check(t, response.Body.Close())
	t.Log("the sixth post took", time.Since(started))
	testkit.Equal(t, "the sixth post", []any{response.StatusCode, response.Header.Get("Retry-After")}, []any{503, "5"})
	testkit.Call[api.Problem](service, 400, "POST", "/v1/events", "bad")
	testkit.Equal(t, "status", testkit.Get[api.Status](service, "/v1/status").Circuits["kafka"] != "closed", true)

	startKafka()
	for i := 1; i <= 5; i++ {
		testkit.Eventually(t, "the post is accepted", func() bool {
			status, _ := service.Request("POST", "/v1/events", capture(fmt.Sprint("e", i), 1))
			return status == 202
		})
	}
	testkit.Equal(t, "circuits", service.Drain().Circuits, map[string]string{"kafka": "closed", "postgres": "closed"})
	testkit.Equal(t, "balance", service.Balances()[m1], int64(6))
}

func TestOnlyAnOutageOpensTheCircuitToPostgres(t *testing.T) {
	t.Parallel()
	database := testkit.OwnPostgres(t, "fsync=off")
	w := testkit.NewWorldOn(t, database, testkit.SharedBroker(t), 1)
	service := w.Serve()
	testkit.Check(t, pgx.BeginFunc(t.Context(), w.DB.Pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), `LOCK gaps, letters`)
		impatient := http.Client{Timeout: 30 * time.Millisecond}
		for range 8 {
			if response, err := impatient.Post(service.URL+"/v1/dlq/x/replay", "application/json", nil); err == nil {
				t.Error("the request did not wait for the lock", response.Body.Close())
			}
		}
		return err
	}))
	if strings.Contains(service.Said(), "the circuit opened") {
		t.Fatal("slow requests opened the circuit")
	}

	database.Stop()
	awaitMetric(t, service, `ledger_circuit_state{dependency="postgres"} 2`)
	testkit.Equal(t, "a read", strings.Contains(testkit.Call[api.Problem](service, 503, "GET", "/v1/balances", "").Detail, "circuit to postgres"), true)
	testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", capture("e1", 5))
	testkit.Check(t, database.Start(t.Context()))
	testkit.Equal(t, "the circuit", service.Drain().Circuits["postgres"], "closed")
	testkit.Equal(t, "the event", testkit.Get[api.Event](service, "/v1/events/e1").Outcome, ledger.Applied)
}

func published(service *testkit.Instance) {
	service.Drain()
	service.Until("all is published", func(s api.Status) bool { return *s.Unpublished == 0 })
}

func TestEntriesAndActionsGoDownstreamInOrder(t *testing.T) {
	w := worldWithoutAutoCreation(t)
	out := w.Topic + "-journal"
	w.Run("serve", "--publish-to", w.Topic).Expect(t, 2, "a topic of its own")
	var events []string
	for i := range 2500 {
		events = append(events, capture(fmt.Sprint("e", i), 1))
	}
	w.Publish(append(events, "poison")...)
	service := w.Serve("--publish-to", out)
	testkit.Equal(t, "while the topic is missing", *service.Drain().Unpublished, int64(2500))
	w.CreateTopic(out, 3, map[string]*string{"max.message.bytes": new("20000")}) // less than a pass, so batches are refused

	// The first action has the lower id, and commits only once later work has gone downstream.
	testkit.Check(t, pgx.BeginFunc(t.Context(), w.DB.Pool, func(tx pgx.Tx) error {
		err := history.Append(t.Context(), tx, history.Step{At: time.Now(), Action: history.Acknowledge, Target: "gaps/1", Actor: "ana"})
		testkit.Post[api.Letter](service, "/v1/dlq/"+service.Letters()[0].ID+"/discard", `{"note":"junk"}`)
		w.Publish(capture("last", 1))
		testkit.Eventually(t, "the entries are published", func() bool { return w.DB.Count("destinations WHERE seq = 2501") == 1 })
		return err
	}))
	published(service)

	var types []string
	for i, record := range w.ReadTopic(out) {
		var entry api.Entry
		testkit.Check(t, json.Unmarshal(record.Value, &entry))
		if i > 2500 {
			types = append(types, headers(record)["ce_type"])
		} else if entry.Seq != int64(i+1) || len(entry.Lines) != 2 || headers(record)["ce_type"] != "payment.captured" {
			t.Fatalf("record %d is %s", i, record.Value)
		}
	}
	testkit.Equal(t, "actions", types, []string{"operator.acknowledge", "operator.discard"})
}

func TestARepairGoesDownstreamAsAReversalAndABooking(t *testing.T) {
	w := world(t, 1)
	out := w.Topic + "-journal"
	w.CreateTopic(out, 1, nil)
	w.Publish(capture("e1", 5))
	service := w.Serve()
	service.Drain()
	service.Stop()
	w.Run("rewind", "--since=1h").Expect(t, 0)
	service = w.Serve("--amount-unit=major", "--publish-to", out)
	service.Drain()
	service.Run("", "dlq", "replay", service.Letters()[0].ID).Expect(t, 0)
	published(service)

	var types []string
	for _, record := range w.ReadTopic(out) {
		if kind := headers(record)["ce_type"]; !strings.HasPrefix(kind, "operator.") {
			types = append(types, kind)
		}
	}
	testkit.Equal(t, "entries", types, []string{"payment.captured", "entry.reversed", "payment.captured"})
}

func TestIDsDownstreamAreStableAndNewAfterARestore(t *testing.T) {
	w := world(t, 1)
	out := w.Topic + "-journal"
	w.CreateTopic(out, 1, nil)
	w.Publish(capture("e1", 5))
	service := w.Serve("--publish-to", "kafka:"+out)
	published(service)
	w.DB.Do(`DELETE FROM destinations`)
	published(service)
	service.Stop()
	w.DB = testkit.NewDatabase(t, testkit.SharedPostgres(t)) // as restored from before the event
	published(w.Serve("--publish-to", out))

	sent := w.ReadTopic(out)
	first, again, restored := headers(sent[0])["ce_id"], headers(sent[1])["ce_id"], headers(sent[2])["ce_id"]
	if first != again || first == restored || !strings.HasPrefix(restored, "entry-1-") {
		t.Errorf("the ids are %s, %s and %s", first, again, restored)
	}
}
