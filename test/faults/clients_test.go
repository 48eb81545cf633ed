package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/test/testkit/traffic"
)

const (
	tick  = 100 * time.Millisecond
	byKey = -1 // in place of a partition
)

// producer sends traffic and writes down the fate of every send.
type producer struct {
	paused sync.Mutex // held between rounds by a fault that needs a quiet topic

	mu      sync.Mutex
	clients map[bool]*kgo.Client // by whether it is told the partition
	sends   []send
	serial  int
}

func (r *round) connectProducer() {
	r.producer.mu.Lock()
	defer r.producer.mu.Unlock()
	options := []kgo.Opt{kgo.RecordDeliveryTimeout(3 * time.Second), kgo.MetadataMaxAge(2 * time.Second)}
	r.producer.clients = map[bool]*kgo.Client{
		false: r.Client(options...), true: r.Client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...),
	}
}

func (p *producer) name(prefix string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.serial++
	return fmt.Sprint(prefix, p.serial)
}

func (p *producer) capture(merchant string, amount int64) traffic.Event {
	return traffic.Event{ID: p.name("evt"), Content: traffic.Content{
		Type: "payment.captured", Payment: p.name("pay"), Merchant: merchant, Amount: amount, Currency: "USD",
	}}
}

func (p *producer) note(sends ...send) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sends = append(p.sends, sends...)
}

// publish returns once each event is acknowledged, and writes that down as the given fate. What times out is sent again.
func (p *producer) publish(ctx context.Context, partition int32, as fate, events ...traffic.Event) {
	for len(events) > 0 && ctx.Err() == nil {
		p.mu.Lock()
		kafka := p.clients[partition != byKey]
		p.mu.Unlock()
		records, failures := make([]*kgo.Record, len(events)), map[*kgo.Record]error{}
		for i, e := range events {
			records[i] = &kgo.Record{Key: []byte(e.Key()), Value: e.JSON(), Partition: partition}
		}
		for _, result := range kafka.ProduceSync(ctx, records...) {
			failures[result.Record] = result.Err
		}
		var again []traffic.Event
		for i, e := range events {
			if failures[records[i]] == nil {
				p.note(send{e, as, records[i].Partition})
			} else {
				p.note(send{e, unknown, records[i].Partition})
				again = append(again, e)
			}
		}
		if events = again; len(again) > 0 {
			time.Sleep(tick)
		}
	}
}

// every calls do at each tick until stop is closed.
func every(stop <-chan struct{}, do func()) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			do()
		}
	}
}

func (r *round) generate(stop <-chan struct{}, seed uint64) {
	next := traffic.Stream(seed, traffic.Mix{Lifecycle: true, Everything: true, Marketplace: *rules == platform,
		Duplicates: 0.05, Poison: 0.002})
	events := make([]traffic.Event, *rate/int(time.Second/tick))
	every(stop, func() {
		r.producer.paused.Lock()
		defer r.producer.paused.Unlock()
		for i := range events {
			events[i] = next()
		}
		r.producer.publish(r.t.Context(), byKey, acknowledged, events...)
	})
}

// follower reads the journal by its cursor, from one instance or another, for the whole round.
type follower struct {
	mu      sync.Mutex
	entries []entry
	marks   []mark
}

type mark struct {
	cursor string
	count  int
}

func (f *follower) step(ctx context.Context, service client.Client) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for more := true; more; {
		var last mark
		if len(f.marks) > 0 {
			last = f.marks[len(f.marks)-1]
		}
		f.entries = f.entries[:last.count]
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		page, err := client.Get[api.Journal](asking, service, "/v1/journal", client.Query{"limit": "1000", "cursor": last.cursor})
		cancel()
		// After a restore, it backs up to the last cursor that is still good.
		if problem, _ := errors.AsType[*api.Problem](err); problem != nil && problem.Status == http.StatusConflict {
			f.marks = f.marks[:len(f.marks)-1]
			continue
		}
		for _, e := range page.Items {
			f.entries = append(f.entries, entry{seq: e.Seq, eventID: e.EventID})
		}
		if len(page.Items) > 0 {
			f.marks = append(f.marks, mark{page.Resume, len(f.entries)})
		}
		more = page.Next != nil
	}
}

// meddle replays letters, waiting and dead, singly and in bulk. None of that may book poison or anything twice.
func (r *round) meddle(random *rand.Rand) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Second)
	defer cancel()
	service := r.anyService(random).Client
	if random.IntN(200) == 0 {
		_, _ = service.Bytes(ctx, http.MethodPost, "/v1/replays", nil, api.JobRequest{Since: "10s"})
	}
	state := []string{"open", "waiting"}[random.IntN(2)]
	list, _ := client.Get[api.LetterList](ctx, service, "/v1/dlq", client.Query{"state": state, "since": "5s", "limit": "20"})
	if len(list.Items) > 0 {
		if _, err := service.Bytes(ctx, http.MethodPost, client.Path("dlq", list.Items[random.IntN(len(list.Items))].ID, "replay"), nil, nil); err == nil {
			r.replays++
		}
	}
}
