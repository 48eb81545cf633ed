package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"ledger/test/testkit"
)

// version is a stored version of the rules. Each has its own account for fees, so an entry shows which one decided it.
type version struct {
	afterSeq int64
	fees     string
}

// feesAt is the account that the rules in force for an entry give to fees.
func (h *history) feesAt(seq int64) string {
	fees := standardFees
	for _, v := range h.versions {
		if v.afterSeq < seq {
			fees = v.fees
		}
	}
	return fees
}

const standardFees = "revenue:fees"

func (r *round) applyCommand() *exec.Cmd {
	name := r.producer.name("rules")
	file := filepath.Join(r.rulesDir, name)
	if err := os.WriteFile(file, fmt.Appendf(nil, "extends: %s\naccounts:\n  fees: %s:%s", *rules, standardFees, name), 0o600); err != nil {
		r.t.Error(err)
	}
	return r.Command("rules", "apply", file)
}

// amend applies new rules now and then, whatever else is going on. It may fail, as Postgres may be down.
func (r *round) amend(random *rand.Rand) {
	if random.IntN(50) == 0 {
		_ = r.applyCommand().Run()
	}
}

// applyInMidBatch has new rules wait behind batches that were decided under the old ones.
func (r *round) applyInMidBatch() {
	command := r.applyCommand()
	r.inMidBatch(func() {
		testkit.Check(r.t, command.Start())
		testkit.Eventually(r.t, "the rules wait for the batches", func() bool {
			return r.DB.Count(`pg_stat_activity WHERE query LIKE 'SET LOCAL lock_timeout%LOCK head%' AND wait_event_type = 'Lock'`) > 0
		})
	})
	testkit.Check(r.t, command.Wait())
}

// verify holds each event to the version that it names. Gaps come last in it, and a round causes some.
func (r *round) verify() {
	said := r.Run("verify", "--kafka-brokers=")
	if said.Status != 0 && !strings.Contains(said.Stderr, "is not acknowledged") {
		r.violate("unsound: " + said.Stderr)
	}
}
