package main

import "net"

// httpFlags say where the API listens, and for whom.
type httpFlags struct {
	HTTPAddr string `name:"http-addr" default:"127.0.0.1:8080" help:"Where the API listens. Beyond loopback it needs tokens."`
	Tokens   string `placeholder:"NAME:ROLE:SECRET,…" help:"API tokens; the roles are reader, producer and operator. Prefer the environment variable."`
}

func (f httpFlags) listen() (net.Listener, error) { return listen("--http-addr", f.HTTPAddr) }
