package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	amqp "github.com/rabbitmq/amqp091-go"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/local"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var rabbitEvents = flag.Int("rabbit-events", 12_000, "how many events are in the queue while RabbitMQ and its consumers are killed")

// rabbitWorld is one test's own database and queue. It has no Kafka.
type rabbitWorld struct {
	*testkit.World
	server  *testkit.RabbitMQ
	channel *amqp.Channel
	queue   string
}

func newRabbitWorld(t *testing.T, server *testkit.RabbitMQ, database *local.Postgres) *rabbitWorld {
	world := &testkit.World{T: t, DB: testkit.NewDatabase(t, database), Topic: "unused"}
	return &rabbitWorld{world, server, server.Channel(t), world.DB.Name}
}

func (w *rabbitWorld) flags(more ...string) []string {
	return append([]string{"--amqp-url", w.server.URL, "--amqp-queue", w.queue}, more...)
}

// serve returns once the queue exists.
func (w *rabbitWorld) serve(args ...string) *testkit.Instance {
	service := w.Serve(w.flags(args...)...)
	service.Until("RabbitMQ answers", func(s api.Status) bool { return s.Lag != nil })
	return service
}

func (w *rabbitWorld) publish(messages ...amqp.Publishing) {
	var confirms []*amqp.DeferredConfirmation
	for _, message := range messages {
		message.DeliveryMode = amqp.Persistent
		confirm, err := w.channel.PublishWithDeferredConfirm("", w.queue, true, false, message)
		testkit.Check(w.T, err)
		confirms = append(confirms, confirm)
	}
	if slices.ContainsFunc(confirms, func(confirm *amqp.DeferredConfirmation) bool { return !confirm.Wait() }) {
		w.T.Fatal("a message was not confirmed")
	}
}

// drain waits for an event behind all others, since a queue's lag does not count what is on the wire.
func (w *rabbitWorld) drain(service *testkit.Instance) {
	id := fmt.Sprint("end-", w.DB.Count("events"))
	w.publish(body(fmt.Sprintf(`{"id":%q,"type":"payment.created","payment_id":"end"}`, id)))
	testkit.Eventually(w.T, "the queue is read", func() bool { return w.DB.Count("events WHERE id = '"+id+"'") == 1 })
	service.Drain()
}

func (w *rabbitWorld) take(queue string) (delivery amqp.Delivery) {
	testkit.Eventually(w.T, queue+" has a message", func() (found bool) {
		var err error
		delivery, found, err = w.channel.Get(queue, true)
		testkit.Check(w.T, err)
		return found
	})
	return delivery
}

func body(text string) amqp.Publishing { return amqp.Publishing{Body: []byte(text)} }

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	server := testkit.StartRabbitMQ(t, "max_message_size = 400000")
	for name, test := range map[string]func(*testing.T, *testkit.RabbitMQ){
		"gives the results of the cases":             rabbitCases,
		"has dead letters that can be replayed":      rabbitDeadLetters,
		"takes posted events and a relay's rows":     rabbitProducers,
		"routes the journal by type":                 rabbitDownstream,
		"takes events while a subscriber is full":    rabbitFullSubscriber,
		"runs timers once the queue is read":         rabbitTimers,
		"books an import through the queue":          rabbitImport,
		"never books what it published":              rabbitEcho,
		"keeps a message through outage and crashes": rabbitDeliveryLimit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func rabbitImport(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	service := w.serve("--amount-unit=major")
	w.publish(body(capture("e1", 100)))
	w.drain(service)
	service.Run(stripe("t1,100,3,97,charge,ch_1,pay_e1", "t2,-97,0,-97,payout,po_1,"), "import", "-").Expect(t, 0)
	balances := service.Balances()
	testkit.Equal(t, "cash and transit", []int64{balances["assets:cash USD"], balances["assets:in_transit USD"]}, []int64{0, 9700})
}

func TestRabbitMQWithOnlyTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/rabbitmq.md")
	testkit.Check(t, err)
	var permissions []string
	for _, line := range regexp.MustCompile(`(?m)^(configure|write|read) = (.*)`).FindAllStringSubmatch(string(manual), -1) {
		permissions = append(permissions, fmt.Sprintf("%q: %q", line[1], line[2]))
	}
	testkit.Equal(t, "documented permissions", len(permissions), 3)
	// The setting default_permissions would be shorter, but RabbitMQ swaps its read and write.
	definitions := t.TempDir() + "/definitions.json"
	testkit.Check(t, os.WriteFile(definitions, []byte(`{"vhosts": [{"name": "/"}],
		"users": [{"name": "ledger", "password": "hunter2", "tags": ""}],
		"permissions": [{"user": "ledger", "vhost": "/", `+strings.Join(permissions, ", ")+`}]}`), 0o600))
	server := testkit.StartRabbitMQ(t, "load_definitions = "+definitions)
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	w.queue = "payment-events"
	service := w.serve("--publish-to=rabbitmq:ledger")
	w.publish(body("poison"), body(capture("e1", 1)))
	service.Until("all is booked and published", func(s api.Status) bool {
		return s.Seq == 1 && s.DlqDepth == 1 && s.OutboxDepth == 0 && *s.Unpublished == 0
	})
	_, err = w.channel.QueueDeclare("another", true, false, false, false, nil)
	testkit.Equal(t, "another queue is refused", strings.Contains(fmt.Sprint(err), "ACCESS_REFUSED"), true)
}

// rabbitCases reads a JSON list of events with their right balances and dead letters.
func rabbitCases(t *testing.T, server *testkit.RabbitMQ) {
	path := os.Getenv("LEDGER_TEST_CASES")
	if path == "" {
		t.Skip("needs a file of cases in LEDGER_TEST_CASES")
	}
	var cases []struct {
		Name     string           `json:"name"`
		Events   []jsontext.Value `json:"events"`
		Balances map[string]int64 `json:"balances"`
		Dead     []string         `json:"dead"`
	}
	text, err := os.ReadFile(path)
	testkit.Check(t, cmp.Or(err, json.Unmarshal(text, &cases, api.Lenient)))
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
			service := w.serve()
			var messages []amqp.Publishing
			for _, e := range c.Events {
				exact := string(e)
				if e.Kind() != '{' {
					testkit.Check(t, json.Unmarshal(e, &exact))
				}
				messages = append(messages, body(exact))
			}
			w.publish(messages...)
			w.drain(service)
			testkit.Equal(t, "balances", w.DB.Balances(), c.Balances)
			testkit.Equal(t, "dead letters", w.DB.Dead(), c.Dead)
		})
	}
}

func rabbitDeadLetters(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	service := w.serve()
	poison := amqp.Publishing{Body: []byte("\x00not json"), Headers: amqp.Table{"trace": "t1", "try": int32(7), "BCC": []any{"nobody"}}}
	crowded := amqp.Publishing{Body: []byte("crowded"), Headers: amqp.Table{"filler": strings.Repeat("x", 120_000)}}
	w.publish(poison, poison, crowded, body(payment("r1", "refunded", "p1", 20)))
	w.drain(service)
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"malformed", "malformed", "out_of_order"})

	letter, sent := service.Letters()[0], w.take(w.queue+".dlq")
	testkit.Equal(t, "the announcement", []any{sent.Body, sent.DeliveryMode, sent.Headers["trace"], sent.Headers["try"], sent.Headers["dlq.id"]},
		[]any{poison.Body, amqp.Persistent, "t1", "7", letter.ID})
	testkit.Equal(t, "one that is too large", w.take(w.queue + ".dlq").Headers["dlq.truncated"], "true")
	replayed := testkit.Post[api.ReplayResult](service, "/v1/dlq/"+letter.ID+"/replay", `{"event":`+payment("c1", "captured", "p1", 70)+`}`)
	testkit.Equal(t, "the replay and its follower", []any{replayed.Outcome, service.Balances()[m1]}, []any{ledger.Applied, int64(50)})
}

func rabbitProducers(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	payments := newPaymentService(t)
	payments.add("payment.captured", row("p1", 70))
	payments.add("payment.captured", strings.Replace(row("p2", 9), "{", `{"note":"`+strings.Repeat("x", 500_000)+`",`, 1))
	payments.add("payment.captured", row("p3", 5))
	payments.add("payment.refunded", row("p2", 9))
	relay := payments.relay(w.World, w.flags()...)
	awaitMetric(t, relay, "ledger_outbox_stuck 1", "ledger_outbox_depth 2", `ledger_circuit_state{dependency="rabbitmq"} 0`)

	service := w.serve("--mapping", testkit.File(t, `{"fields":{"type":"header:amqp.routing_key"}}`))
	accepted := testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", capture("e1", 100))
	testkit.Equal(t, "accepted", accepted, api.Accepted{ID: "e1", Topic: w.queue})
	w.drain(service)
	testkit.Equal(t, "balance", service.Balances()[m1], int64(175))
	testkit.Equal(t, "circuits", service.Drain().Circuits, map[string]string{"postgres": "closed", "rabbitmq": "closed"})
	awaitMetric(t, service, `ledger_dependency_up{dependency="rabbitmq"} 1`)
}

func rabbitDownstream(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	theirs, ours, receipts := w.queue+"-theirs", w.queue+"-ours", w.queue+"-receipts"
	testkit.Check(t, w.channel.ExchangeDeclare(theirs, amqp.ExchangeTopic, true, false, false, false, nil))
	_, err := w.channel.QueueDeclare(receipts, true, false, false, false, nil)
	testkit.Check(t, err)

	service := w.serve("--publish-to", theirs)
	w.publish(body(payment("c1", "captured", "p1", 70)), body(payment("r1", "refunded", "p1", 20)))
	w.drain(service)
	testkit.Eventually(t, "the log says what to bind", func() bool { return strings.Contains(service.Said(), "bind a queue to") })
	testkit.Equal(t, "what no queue took is kept", *service.Drain().Unpublished, int64(2))
	testkit.Check(t, w.channel.QueueBind(receipts, "payment.*", theirs, false, nil))
	first, second := w.take(receipts), w.take(receipts)
	testkit.Equal(t, "routing keys", []string{first.RoutingKey, second.RoutingKey}, []string{"payment.captured", "payment.refunded"})

	w.serve("--publish-to", "rabbitmq:"+ours).Until("all is published", func(s api.Status) bool { return *s.Unpublished == 0 })
	testkit.Equal(t, "the id, where nobody subscribes", w.take(ours+".unrouted").MessageId, first.MessageId)
}

func rabbitFullSubscriber(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	full := w.queue + "-full"
	testkit.Check(t, w.channel.ExchangeDeclare(full, amqp.ExchangeFanout, true, false, false, false, nil))
	_, err := w.channel.QueueDeclare(full, true, false, false, false, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	testkit.Check(t, cmp.Or(err, w.channel.QueueBind(full, "", full, false, nil)))
	service := w.serve("--publish-to", full)
	w.publish(body(capture("e1", 1)))
	awaitMetric(t, service, `ledger_circuit_state{dependency="downstream"} 2`)
	testkit.Call[api.Accepted](service, 202, "POST", "/v1/events", capture("e2", 1))
}

func rabbitEcho(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	shared := w.queue + "-shared"
	testkit.Check(t, w.channel.ExchangeDeclare(shared, amqp.ExchangeTopic, true, false, false, false, nil))
	service := w.serve("--publish-to", shared)
	testkit.Check(t, w.channel.QueueBind(w.queue, "#", shared, false, nil))
	w.publish(body(`{"id":"j1","type":"journal.posted","currency":"USD","lines":[{"account":"assets:cash","debit":5},{"account":"equity:opening","credit":5}]}`))
	service.Until("the echoes of the entry and of its posting are dead letters", func(s api.Status) bool { return s.DlqDepth == 2 })
	testkit.Equal(t, "cash", service.Balances()["assets:cash USD"], int64(5))
}

func rabbitDeliveryLimit(t *testing.T, server *testkit.RabbitMQ) {
	database := testkit.OwnPostgres(t, "fsync=off")
	w := newRabbitWorld(t, server, database)
	service := w.serve()
	w.publish(body("poison"))
	w.drain(service)

	database.Stop()
	w.publish(body(capture("e1", 70)), body("poison"))
	testkit.Eventually(t, "booking waits", func() bool { return strings.Count(service.Said(), "booking must wait") >= 3 })
	service.End(syscall.SIGKILL)
	for delivered := 1; delivered <= 25; delivered++ { // as if each were a consumer that crashed
		channel := server.Channel(t)
		deliveries, err := channel.Consume(w.queue, "", false, false, false, false, nil)
		testkit.Check(t, err)
		testkit.Equal(t, "earlier deliveries", fmt.Sprint((<-deliveries).Headers["x-delivery-count"]), fmt.Sprint(delivered))
		testkit.Check(t, channel.Close())
	}

	testkit.Check(t, database.Start(t.Context()))
	w.DB.Reset()
	w.drain(w.serve())
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(70))
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"malformed"})
}

func TestRabbitMQAndItsConsumersAreKilled(t *testing.T) {
	t.Parallel()
	server, model := testkit.StartRabbitMQ(t, ""), traffic.NewModel()
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	w.serve().Stop()
	next := traffic.Stream(7, traffic.Mix{Lifecycle: true, Duplicates: 0.05, Poison: 0.01, EarlyRefunds: 0.02})
	messages := make([]amqp.Publishing, *rabbitEvents)
	for i := range messages {
		e := next()
		model.Read(e)
		messages[i].Body = e.JSON()
	}
	for some := range slices.Chunk(messages, 2000) {
		w.publish(some...)
	}

	var progress []int
	midStream := func() {
		before := w.DB.Count("events")
		testkit.Eventually(t, "booking is under way", func() bool { return w.DB.Count("events") > before+*rabbitEvents/50 })
		progress = append(progress, w.DB.Count("events"))
	}
	first := w.serve("--batch-size=5")
	second := w.serve("--batch-size=7")
	midStream()
	first.End(syscall.SIGKILL)
	midStream()
	server.Kill()
	if status := second.Until("lag is unknown", func(s api.Status) bool { return s.Lag == nil }); status.AMQPError == "" {
		t.Error("the status does not say why")
	}
	testkit.Call[api.Problem](second, 503, "POST", "/v1/events", capture("never", 1))
	server.Start()
	midStream()
	second.End(syscall.SIGKILL)
	w.channel = server.Channel(t)
	w.drain(w.serve())

	t.Logf("killed at %v of %d events", progress, w.DB.Count("events"))
	testkit.Equal(t, "balances", w.DB.Balances(), model.Balances())
	testkit.Equal(t, "dead letters", w.DB.Dead(), model.Unbooked())
	if strings.Contains(second.Said(), "hunter2") {
		t.Error("the log has the password")
	}
}

func rabbitTimers(t *testing.T, server *testkit.RabbitMQ) {
	w := newRabbitWorld(t, server, testkit.SharedPostgres(t))
	service := w.serve("--rules=platform")
	w.publish(body(sale(1, "03-01", 100, 10, `,"available_at":"2026-03-08"`)))
	w.drain(service)
	testkit.Equal(t, "what is available", w.DB.Balances()["liabilities:merchants:ann USD"], int64(90))
}
