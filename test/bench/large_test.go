package bench

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/service/client"
	"ledger/test/testkit"
)

// BenchmarkLarge gives the peak resident memory of the released binary and of today's, for large things that are read
// and for small messages that expand. The release needs a few GiB for it.
func BenchmarkLarge(b *testing.B) {
	server, released := durablePostgres(b), testkit.Released(b, *release)
	var names []string
	peaks := map[string][]int{}
	note := func(name string, process *testkit.Instance) {
		if peaks[name] == nil {
			names = append(names, name)
		}
		peaks[name] = append(peaks[name], process.PeakMemory())
	}
	for _, binary := range []string{released, ""} {
		for _, run := range []func(*backlog, noteMemory){largeEvents, longJournals, wideReport, expandingAvro} {
			l := &backlog{World: testkit.NewEmptyWorldOn(b, server, testkit.SharedBroker(b), 3), server: server}
			l.Binary = binary
			l.Run("migrate").Expect(b, 0)
			run(l, note)
			l.drop(b)
		}
	}
	fmt.Printf("\n%-52s %11s %9s\n", "", "release MiB", "today MiB")
	for _, name := range names {
		fmt.Printf("%-52s %11d %9d\n", name, peaks[name][0], peaks[name][1])
	}
}

type noteMemory func(name string, process *testkit.Instance)

// book books a thousand events, with an instance of its own so that its memory is not counted.
func (l *backlog) book(event func(i int) string) {
	for i := range 1000 {
		l.Publish(event(i))
	}
	service := l.serve(1)[0]
	service.Drain()
	service.Stop()
}

// readAtOnce has three clients read a list to its end, asking for pages of 1,000.
func (l *backlog) readAtOnce(note noteMemory, name, path string) {
	service := l.serve(1)[0].Ready()
	defer service.Stop()
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			count, start := 0, ""
			for _, err := range client.Follow[struct{}](l.T.Context(), service.Client, path, client.Query{"limit": "1000"}, nil, &start) {
				if count++; err != nil {
					l.T.Error(err)
				}
			}
			testkit.Equal(l.T, "items of "+path, count, 1000)
		})
	}
	readers.Wait()
	note(name, service)
}

// runToEnd runs a command with its output thrown away.
func (l *backlog) runToEnd(args ...string) *testkit.Instance {
	process := testkit.Start(l.T, l.Command(args...))
	watchUntilExit(process)
	testkit.Equal(l.T, args[0]+" succeeded", process.ProcessState.Success(), true)
	return process
}

func largeEvents(l *backlog, note noteMemory) {
	l.book(func(i int) string {
		return fmt.Sprintf(`{"id":"e%d","type":"payment.captured","payment_id":"p","merchant_id":"m","currency":"USD","amount":1,`+
			`"metadata":{"padding":"%s"}}`, i, strings.Repeat("x", 250_000))
	})
	l.readAtOnce(note, "1,000 events of 250 KB, three readers", "/v1/payments/p")
	service := l.serve(1)[0].Ready()
	defer service.Stop()
	note("  ledger payment", l.runToEnd("payment", "p", "--url", service.URL))
}

func longJournals(l *backlog, note noteMemory) {
	var debits strings.Builder
	for i := range 999 {
		fmt.Fprintf(&debits, `{"account":"assets:%s:%d","debit":1},`, strings.Repeat("x", 100), i)
	}
	l.book(func(i int) string {
		return fmt.Sprintf(`{"id":"j%d","type":"journal.posted","currency":"USD","lines":[%s{"account":"equity:opening","credit":999}]}`, i, &debits)
	})
	l.readAtOnce(note, "1,000 journals of 1,000 lines, three readers", "/v1/journal")
	l.readAtOnce(note, "  their statement, three readers", "/v1/accounts/equity:opening/entries")
	note("  ledger verify", l.runToEnd("verify", "--kafka-brokers="))

	l.CreateTopic(l.Topic+".booked", 1, nil)
	service := l.serve(1, "--publish-to", l.Topic+".booked")[0].Ready()
	defer service.Stop()
	testkit.Eventually(l.T, "all is published", func() bool { return l.DB.Count("destinations WHERE seq = 1000") == 1 })
	note("  publishing them downstream", service)
}

func wideReport(l *backlog, note noteMemory) {
	const rows = 2500
	parts, notes := []io.Reader{strings.NewReader("payment_id,type,amount,currency,notes\n")}, strings.Repeat("x", 300_000)+"\n"
	for i := range rows {
		parts = append(parts, strings.NewReader(fmt.Sprintf("p%d,capture,1.00,USD,", i)), strings.NewReader(notes))
	}
	service := l.serve(1)[0].Ready()
	defer service.Stop()
	reply, err := service.Open(l.T.Context(), http.MethodPost, "/v1/reconciliations", nil, "text/csv", io.MultiReader(parts...))
	testkit.Check(l.T, err)
	testkit.Check(l.T, reply.Body.Close())
	testkit.Equal(l.T, "differences", reply.Header.Get("Ledger-Differences"), fmt.Sprint(rows))
	note("2,500 report rows with an unread 300 KB column", service)
}

// expandingAvro uses a stand-in for the Schema Registry.
func expandingAvro(l *backlog, note noteMemory) {
	const schema = `{"type":"record","name":"E","fields":[
		{"name":"id","type":"string"},{"name":"type","type":"string"},{"name":"payment_id","type":"string"},
		{"name":"metadata","type":{"type":"record","name":"M","fields":[{"name":"list","type":{"type":"array","items":"null"}}]}}]}`
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"schema":%q}`, schema)
	}))
	defer registry.Close()
	for _, run := range []struct {
		name         string
		count, nulls int
	}{
		{"2,000 Avro messages of 50,000 nulls", 2000, 50_000},
		{"30,000 of 800 nulls, just within the limit", 30_000, 800},
	} {
		var records []*kgo.Record
		for i := range run.count {
			id, value := fmt.Sprint(run.nulls, "-", i), []byte{0, 0, 0, 0, 1}
			for _, text := range []string{id, "payment.created", id} {
				value = append(binary.AppendVarint(value, int64(len(text))), text...)
			}
			records = append(records, &kgo.Record{Key: []byte(id), Value: append(binary.AppendVarint(value, int64(run.nulls)), 0)})
		}
		l.PublishRecords(records...)
		service := l.serve(1, "--schema-registry-url", registry.URL)[0]
		service.Drain()
		note(run.name, service)
		service.Stop()
	}
}
