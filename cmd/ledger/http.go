package main

import (
	"crypto/tls"
	"net"

	"ledger/internal/broker/certs"
	"ledger/internal/service"
)

// httpFlags say where the API listens, and who may call it.
type httpFlags struct {
	HTTPAddr     string `name:"http-addr" default:"127.0.0.1:8080" help:"Where the API listens. An address other than loopback needs tokens."`
	HTTPCertFile string `name:"http-cert-file" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate and its chain."`
	HTTPKeyFile  string `name:"http-key-file" placeholder:"FILE" help:"That certificate's key."`
	MetricsAddr  string `placeholder:"HOST:PORT" help:"Serve /metrics here, and not with the API. They need no token, and include totals of money."`
	Tokens       string `placeholder:"NAME:ROLE:SECRET,…" help:"API tokens; the roles are reader, producer and operator. Prefer the environment variable."`
}

// listen opens the API's address, and gives config that of the metrics if they have one.
func (f httpFlags) listen(config *service.Config) (_ net.Listener, err error) {
	if f.MetricsAddr != "" {
		if config.MetricsListener, err = listen("--metrics-addr", f.MetricsAddr); err != nil {
			return nil, err
		}
	}
	if f.HTTPCertFile+f.HTTPKeyFile == "" {
		return listen("--http-addr", f.HTTPAddr)
	}
	identity, err := certs.LoadIdentity(f.HTTPCertFile, f.HTTPKeyFile)
	if err != nil {
		return nil, usage("--http-cert-file and --http-key-file: %w", err)
	}
	listener, err := listen("--http-addr", f.HTTPAddr)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return identity.Current(), nil },
	}), nil
}
