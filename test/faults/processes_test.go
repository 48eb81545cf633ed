package faults

import (
	"fmt"
	"strings"
	"syscall"

	"ledger/test/testkit"
)

// fault does its harm under traffic, and then heals it.
type fault struct {
	name   string
	times  int // in each round
	inject func(*round)
}

var faults = []fault{
	{"SIGKILL in mid-batch", 2, func(r *round) { r.signalInMidBatch(syscall.SIGKILL) }},
	{"SIGTERM in mid-batch", 3, func(r *round) { r.signalInMidBatch(syscall.SIGTERM) }},
	{"SIGSTOP past the session, holding locks", 1, (*round).freeze},
	{"a member joins and leaves", 2, (*round).joinAndLeave},
	{"rules applied in mid-batch", 4, (*round).applyInMidBatch},
	{"a rewind and a repair, with an instance killed", 1, (*round).repairMisread},

	{"partitions added", 1, (*round).addPartitions},
	{"a broker killed: a partition's leader", 1, (*round).killLeader},
	{"a broker killed: the group's coordinator", 1, (*round).killCoordinator},
	{"the dead-letter topic missing", 1, (*round).deleteDeadLetterTopic},
	{"the dead-letter topic refusing", 2, (*round).refuseDeadLetters},
	{"retention passes the offset", 1, (*round).expireRecords},
	{"the topic recreated", 1, (*round).recreateTopic},
	{"the group's offsets expired", 1, (*round).expireOffsets},

	{"Postgres crashed", 1, func(r *round) { r.restartPostgres(r.primary.Crash) }},
	{"Postgres restarted", 2, func(r *round) { r.restartPostgres(r.primary.Stop) }},
	{"Postgres read-only", 2, (*round).makeReadOnly},
	{"Postgres out of connections", 2, (*round).exhaustConnections},
	{"Postgres lacking a migration", 2, (*round).removeTable},
	{"connections cut after COMMIT", 6, (*round).cutCommits},
	{"failover to a replica that lags", 1, (*round).failOver},
	{"a restore from an older dump", 1, (*round).restoreDump},
	{"migrate killed, then two at once", 2, (*round).killMigration},

	{"aborted producer transactions", 6, (*round).abortTransactions},
	{"payments spread over two partitions", 6, (*round).spreadPayments},
	{"opposite transfers at once", 6, (*round).opposeTransfers},
}

// inMidBatch calls do while every instance has written part of a batch, and waits for the journal's head.
func (r *round) inMidBatch(do func()) {
	r.DB.Reset()
	tx, err := r.DB.Begin(r.t.Context())
	testkit.Check(r.t, err)
	defer func() { _ = tx.Rollback(r.t.Context()) }()
	_, err = tx.Exec(r.t.Context(), `SELECT FROM head FOR UPDATE`)
	testkit.Check(r.t, err)
	for _, log := range r.logs() {
		r.producer.publish(r.t.Context(), log.Partition, acknowledged, r.producer.capture("probe", 1))
	}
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

// freeze stops an instance just before it is given the head. The others must go on without it, and it then wakes up
// holding batches of partitions that are no longer its own.
func (r *round) freeze() {
	victim := r.anyService(r.random).Process.Process
	r.inMidBatch(func() { testkit.Check(r.t, victim.Signal(syscall.SIGSTOP)) })
	r.probe()
	testkit.Check(r.t, victim.Signal(syscall.SIGCONT))
}

func (r *round) joinAndLeave() {
	visitor := r.serve()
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
