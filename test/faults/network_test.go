package faults

import (
	"fmt"

	"ledger/test/testkit"
)

// silence holds back what one instance and Postgres send each other. Their kernels notice nothing, since a proxy between
// them goes on acknowledging packets.
func silence(direction testkit.Direction) outage {
	return func(r *round) (heal func()) {
		link := r.links[r.random.IntN(len(r.services))]
		link.Silence(direction)
		return link.Heal
	}
}

func cutLinks(r *round) (heal func()) {
	for _, link := range r.links[:len(r.services)] {
		link.Cut()
	}
	return func() {}
}

// forgetConnections leaves every connection to Postgres silent for good, while new ones work.
func (r *round) forgetConnections() {
	r.inMidBatch(func() {
		for _, link := range r.links[:len(r.services)] {
			link.Forget()
		}
	})
	r.awaitRecovery()
	r.probe()
	cutLinks(r) // Postgres would keep their backends until its own keepalives ran out
}

// reach is the servers that a partition cuts off.
type reach int

const (
	everything reach = iota
	onlyPostgres
	onlyKafka
)

// partition drops the packets between one instance and some of the servers.
func partition(lost reach, direction testkit.Direction) outage {
	return func(r *round) (heal func()) {
		host := r.random.IntN(len(r.services))
		ports := func(side string) string {
			port := r.links[host].Port
			return map[reach]string{onlyPostgres: fmt.Sprint("tcp ", side, " ", port), onlyKafka: fmt.Sprint("tcp ", side, " != ", port)}[lost]
		}
		if direction&testkit.ToServer != 0 {
			r.drop("to_servers", fmt.Sprint("iifname cable", host, " ", ports("dport")))
		}
		if direction&testkit.ToClient != 0 {
			r.drop("to_hosts", fmt.Sprint("oifname cable", host, " ", ports("sport")))
		}
		return r.passAll
	}
}

// packetLoss drops one packet in twenty, both ways, between every instance and the servers.
func packetLoss(r *round) (heal func()) {
	r.drop("to_servers", `iifname '"cable*"' numgen random mod 20 == 0`)
	r.drop("to_hosts", `oifname '"cable*"' numgen random mod 20 == 0`)
	return r.passAll
}

func (r *round) drop(chain, packets string) {
	testkit.Check(r.t, shell("nft add rule ip faults "+chain+" "+packets+" drop"))
}

func (r *round) passAll() { testkit.Check(r.t, shell("nft flush table ip faults")) }
