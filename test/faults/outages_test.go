package faults

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"ledger/test/testkit"
)

// outage begins some trouble, and gives what heals it. It waits for nothing, so that it can begin during another.
type outage func(*round) (heal func())

// around checks that booking goes on, or goes on again, while an outage lasts.
func around(trouble outage) func(*round) {
	return func(r *round) {
		var heal func()
		r.inMidBatch(func() { heal = trouble(r) })
		r.probe()
		heal()
		r.awaitRecovery()
	}
}

// briefly has an outage last up to three seconds.
func briefly(trouble outage) func(*round) {
	return func(r *round) {
		heal := trouble(r)
		r.hold()
		heal()
	}
}

// hold is the length of an outage, and waits for no condition.
func (r *round) hold() { time.Sleep(time.Duration(200+r.random.IntN(2800)) * time.Millisecond) }

// twoAtOnce overlaps the outages of two layers.
func (r *round) twoAtOnce() {
	layers := [][]outage{
		{crashedPostgres, readOnlyPostgres, absentReplica},
		{silence(testkit.BothWays), silence(testkit.ToServer), silence(testkit.ToClient), cutLinks},
		{frozenBroker, frozenBroker, killedBroker},
		{frozenInstance, killedInstance}, // healed last, since a new instance is not ready until Postgres is
	}
	if sandboxed {
		layers[0], layers[1] = append(layers[0], fullDisk), append(layers[1], partition(everything, testkit.BothWays), packetLoss)
	}
	chosen := r.random.Perm(len(layers))[:2]
	heals := map[int]func(){}
	for _, layer := range chosen {
		heals[layer] = layers[layer][r.random.IntN(len(layers[layer]))](r)
		r.hold()
	}
	if r.random.IntN(2) == 0 && chosen[1] != len(layers)-1 || chosen[0] == len(layers)-1 {
		slices.Reverse(chosen)
	}
	for _, layer := range chosen {
		heals[layer]()
	}
}

func frozenInstance(r *round) (heal func()) {
	return r.freeze(r.anyService(r.random).Process.Process.Signal)
}

func frozenBroker(r *round) (heal func()) {
	return r.freeze(r.kafka.Nodes[r.random.IntN(len(r.kafka.Nodes))].Process.Signal)
}

func killedInstance(r *round) (heal func()) {
	number := r.random.IntN(len(r.services))
	r.services[number].End(syscall.SIGKILL)
	return func() { r.restart(number) }
}

func killedBroker(r *round) (heal func()) {
	node := r.random.IntN(len(r.kafka.Nodes))
	r.kafka.Nodes[node].End(syscall.SIGKILL)
	return func() { testkit.Check(r.t, r.kafka.StartNode(node)) }
}

func crashedPostgres(r *round) (heal func()) {
	r.primary.Crash()
	return func() {
		testkit.Check(r.t, r.primary.Start(r.t.Context()))
		r.DB.Reset()
	}
}

// setting changes one of Postgres's for the time of the outage.
func (r *round) setting(name, value string) (heal func()) {
	r.admin(r.primary, fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value), "SELECT pg_reload_conf()")
	return func() { r.admin(r.primary, "ALTER SYSTEM RESET "+name, "SELECT pg_reload_conf()") }
}

func readOnlyPostgres(r *round) (heal func()) {
	return r.setting("default_transaction_read_only", "on")
}

func absentReplica(r *round) (heal func()) { return r.setting("synchronous_standby_names", "absent") }

// fullDisk fails Postgres's writes. If one of them is to the log, Postgres ends, so healing starts it again.
func fullDisk(r *round) (heal func()) {
	testkit.Eventually(r.t, "the disk is full", func() bool { return fill(r.disk) == nil })
	return func() {
		testkit.Check(r.t, resize(r.disk, diskSize))
		crashedPostgres(r)()
	}
}

var loopAges = regexp.MustCompile(`(?m)^ledger_loop_age_seconds\S.* (\S+)$`)

// awaitRecovery waits until every instance is in the group again, and each of its loops has made a pass since now.
func (r *round) awaitRecovery() {
	r.timeStall("every instance has recovered", func(healed time.Time) bool {
		ctx, cancel := r.shortly()
		defer cancel()
		for _, service := range r.services {
			text, err := service.Bytes(ctx, http.MethodGet, "/metrics", nil, nil)
			for _, found := range loopAges.FindAllSubmatch(text, -1) {
				if age, _ := strconv.ParseFloat(string(found[1]), 64); age > time.Since(healed).Seconds() {
					err = errors.New("a loop is stuck")
				}
			}
			if err != nil {
				return false
			}
		}
		groups, _ := r.Admin.DescribeGroups(ctx, r.Topic)
		return groups[r.Topic].State == "Stable" && len(groups[r.Topic].Members) == len(r.services)
	})
}
