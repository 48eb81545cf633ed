package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// BenchmarkMemory drains backlogs of the largest events that are allowed, and of larger ones that become dead letters.
func BenchmarkMemory(b *testing.B) {
	server, noise := durablePostgres(b), make([]byte, 900_000)
	for i := range noise {
		noise[i] = 'a' + byte(rand.IntN(26))
	}
	fmt.Println()
	for _, run := range []struct {
		name    string
		padding []byte
		count   int
	}{
		{"256 KiB events", noise[:261_000], 2000},
		{"256 KiB events, compressed 1,000 to 1", bytes.Repeat([]byte("x"), 261_000), 8000},
		{"900 KB poison", noise, 600},
	} {
		l, next := newBacklog(b, server, traffic.Mix{}, 0), traffic.Stream(3, traffic.Mix{})
		producer := l.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
		for l.size = 0; l.size < run.count; l.size++ {
			e := next()
			value := fmt.Appendf(nil, `{"metadata":{"padding":"%s"},%s`, run.padding, e.JSON()[1:])
			testkit.Check(b, producer.ProduceSync(b.Context(), &kgo.Record{Key: []byte(e.Key()), Value: value}).FirstErr())
		}
		service := l.serve(1)[0]
		service.Drain()
		fmt.Printf("%-40s %5d of them, %4d MiB resident\n", run.name, run.count, service.PeakMemory())
		service.Stop()
		l.drop(b)
	}
}
