package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var proved = flag.Int("proved", 1_000_000, "the captures that verify and reconcile go through")

// BenchmarkProof verifies a ledger and reconciles a report of all its captures, and does the same with a tenth as many.
func BenchmarkProof(b *testing.B) {
	server := durablePostgres(b)
	fmt.Printf("\n%-10s %10s %10s %9s\n", "", "captures", "took", "resident")
	for _, size := range []int{*proved / 10, *proved} {
		l := newBacklog(b, server, traffic.Mix{}, 0)
		var report strings.Builder
		report.WriteString("payment_id,type,amount,currency\n")
		l.size = size
		l.PublishTraffic(traffic.Stream(4, traffic.Mix{}), size, func(e traffic.Event) {
			fmt.Fprintf(&report, "%s,capture,%d.%02d,USD\n", e.Payment, e.Amount/100, e.Amount%100)
		})
		l.drain(1)
		l.DB.Do(`VACUUM ANALYZE`)

		// The memory of verify is its own. That of reconcile is the service's, which does the work.
		started, verify := time.Now(), testkit.Start(b, l.Command("verify"))
		watchUntilExit(verify)
		testkit.Output{Stdout: verify.Said(), Status: verify.ProcessState.ExitCode()}.Expect(b, 0, fmt.Sprint("Records ", size))
		fmt.Printf("%-10s %10d %10v %5d MiB\n", "verify", size, time.Since(started).Round(time.Millisecond), verify.PeakMemory())

		service, file := l.serve(1)[0].Ready(), testkit.File(b, report.String())
		started = time.Now()
		service.Run("", "reconcile", file).Expect(b, 0, fmt.Sprint("matched ", size))
		fmt.Printf("%-10s %10d %10v %5d MiB\n", "reconcile", size, time.Since(started).Round(time.Millisecond), service.PeakMemory())
		service.Stop()
	}
}

func watchUntilExit(process *testkit.Instance) {
	for {
		process.PeakMemory()
		select {
		case <-process.Exited:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}
