package faults

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"ledger/test/testkit"
)

// inMidBatch calls do while every instance has written part of a batch, and waits for the journal's head.
func (r *round) inMidBatch(do func()) {
	r.DB.Reset()
	tx, err := r.DB.Begin(r.t.Context())
	testkit.Check(r.t, err)
	defer func() { _ = tx.Rollback(r.t.Context()) }()
	_, err = tx.Exec(r.t.Context(), `SELECT FROM head FOR UPDATE`)
	testkit.Check(r.t, err)
	r.endEveryPartition()
	testkit.Eventually(r.t, "batches wait for the head", func() bool {
		return r.DB.Count(`pg_stat_activity WHERE application_name = 'ledger booking' AND wait_event_type = 'Lock'`) >= len(r.services)
	})
	do()
}

func (r *round) signalInMidBatch(signal syscall.Signal) {
	number := r.random.IntN(len(r.services))
	victim := r.services[number]
	r.inMidBatch(func() { testkit.Check(r.t, victim.Process.Process.Signal(signal)) })
	if <-victim.Exited; signal == syscall.SIGTERM && !victim.ProcessState.Success() {
		r.violate(fmt.Sprint("unclean: after SIGTERM, ", victim.ProcessState))
	}
	r.restart(number)
}

// freeze stops a process. An instance that is stopped in mid-batch is given the head next, and the others must go on
// without it. It then wakes up holding batches of partitions that are no longer its own.
func (r *round) freeze(signal func(os.Signal) error) (heal func()) {
	testkit.Check(r.t, signal(syscall.SIGSTOP))
	return func() { testkit.Check(r.t, signal(syscall.SIGCONT)) }
}

func (r *round) joinAndLeave() {
	visitor := r.serve(len(r.services))
	testkit.Eventually(r.t, "the new member has joined", func() bool {
		groups, _ := r.Admin.DescribeGroups(r.t.Context(), r.Topic)
		return groups[r.Topic].State == "Stable" && len(groups[r.Topic].Members) > len(r.services)
	})
	r.probe()
	visitor.Stop()
}

// whileStopped calls do with no member in the group.
func (r *round) whileStopped(do func()) {
	for _, service := range r.services {
		service.Stop()
	}
	do()
	for number := range r.services {
		r.restart(number)
	}
}

// awaitComplaint makes some trouble, and waits until an instance has logged it.
func (r *round) awaitComplaint(phrase string, trouble func()) {
	count := func() (total int) {
		for _, service := range r.services {
			total += strings.Count(service.Said(), phrase)
		}
		return total
	}
	before := count()
	trouble()
	testkit.Eventually(r.t, "an instance says "+phrase, func() bool { return count() > before+1 })
}
