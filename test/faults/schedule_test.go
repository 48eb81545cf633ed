package faults

import (
	"regexp"
	"slices"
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
	{"SIGSTOP past the session, holding locks", 1, around(frozenInstance)},
	{"a member joins and leaves", 2, (*round).joinAndLeave},
	{"rules applied in mid-batch", 4, (*round).applyInMidBatch},
	{"a rewind and a repair, with an instance killed", 1, (*round).repairMisread},

	{"partitions added", 1, (*round).addPartitions},
	{"a broker killed: a partition's leader", 1, (*round).killLeader},
	{"a broker killed: the group's coordinator", 1, (*round).killCoordinator},
	{"a broker frozen", 1, around(frozenBroker)},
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
	{"the synchronous replica away", 3, (*round).withholdReplica},
	{"the synchronous replica lost, then a failover", 1, (*round).loseSynchronousReplica},
	{"a restore from an older dump", 1, (*round).restoreDump},
	{"migrate killed, then two at once", 2, (*round).killMigration},

	{"a link to Postgres silent until handover", 1, around(silence(testkit.BothWays))},
	{"a link to Postgres silent one way until handover", 1, around(eitherWay(silence))},
	{"a link to Postgres briefly silent", 3, briefly(silence(testkit.BothWays))},
	{"a link to Postgres briefly silent one way", 6, briefly(eitherWay(silence))},
	{"every connection to Postgres silent for good", 1, (*round).forgetConnections},

	{"aborted producer transactions", 6, (*round).abortTransactions},
	{"payments spread over two partitions", 6, (*round).spreadPayments},
	{"opposite transfers at once", 6, (*round).opposeTransfers},
	{"two faults at once", 8, (*round).twoAtOnce},
}

var sandboxFaults = []fault{
	{"an instance partitioned from Postgres", 1, around(partition(onlyPostgres, testkit.BothWays))},
	{"an instance partitioned from Kafka", 1, around(partition(onlyKafka, testkit.BothWays))},
	{"an instance partitioned one way", 1, around(eitherWay(partitionAll))},
	{"an instance briefly partitioned", 3, briefly(partitionAll(testkit.BothWays))},
	{"an instance briefly partitioned one way", 6, briefly(eitherWay(partitionAll))},
	{"5% of packets lost", 4, briefly(packetLoss)},
	{"Postgres's disk full", 2, (*round).fillDisk},
}

func partitionAll(direction testkit.Direction) outage { return partition(everything, direction) }

func eitherWay(trouble func(testkit.Direction) outage) outage {
	return func(r *round) (heal func()) {
		return trouble([]testkit.Direction{testkit.ToServer, testkit.ToClient}[r.random.IntN(2)])(r)
	}
}

func possibleFaults() []fault {
	if sandboxed {
		return slices.Concat(faults, sandboxFaults)
	}
	return faults
}

// schedule has every fault, the quick ones several times, in a seeded order.
func (r *round) schedule() (schedule []fault) {
	for _, f := range possibleFaults() {
		if regexp.MustCompile(*only).MatchString(f.name) {
			schedule = append(schedule, slices.Repeat([]fault{f}, f.times)...)
		}
	}
	r.random.Shuffle(len(schedule), func(i, j int) { schedule[i], schedule[j] = schedule[j], schedule[i] })
	return schedule
}
