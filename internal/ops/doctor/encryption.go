package doctor

import (
	"net"
	"net/url"
	"slices"
	"strings"
)

// encryption advises TLS for connections that leave this machine.
func (r *report) encryption(verified bool, addresses []string, fix string) {
	switch {
	case verified:
		r.fine("tls", "verified")
	case slices.ContainsFunc(addresses, isRemote):
		r.check("tls", "off, or not verified", true, Advice, "Others on the network may read payments and passwords.", fix)
	default:
		r.fine("tls", "not needed on this machine")
	}
}

func isRemote(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	isSocket := strings.HasPrefix(address, "/")
	return !isSocket && host != "localhost" && !net.ParseIP(host).IsLoopback() && !net.ParseIP(address).IsLoopback()
}
