package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"ledger/internal/broker/certs"
)

// The SASL mechanisms.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
	OAuthBearer = "oauthbearer"
)

// Security says how connections are protected. The zero value is plaintext, with no login.
type Security struct {
	TLS                      bool // implied by any of the files
	CAFile                   string
	CertFile, KeyFile        string
	SASL, Username, Password string // with OAUTHBEARER, the client's id and secret
	OAuth
}

// Encrypted reports whether connections use TLS.
func (s Security) Encrypted() bool { return s.TLS || s.CAFile+s.CertFile+s.KeyFile != "" }

// Check says what is wrong with these settings, without connecting.
func (c Cluster) Check() error {
	// A broker address that holds a password would show it in every error.
	if slices.ContainsFunc(c.Brokers, func(broker string) bool { return strings.Contains(broker, "@") }) {
		return errors.New("--kafka-brokers takes only HOST:PORT: give the login in --kafka-username and --kafka-password")
	}
	if _, known := codecs[c.Compression]; !known && c.Compression != "" {
		return errors.New("--kafka-compression must be none, gzip, snappy, lz4 or zstd")
	}
	if c.BatchLimit < 0 || c.BatchLimit > 1<<30 {
		return errors.New("--kafka-batch-limit is in MiB, and at most 1024")
	}
	_, err := c.options()
	return err
}

func (s Security) options() ([]kgo.Opt, error) {
	options, err := s.login()
	if err != nil || !s.Encrypted() {
		return options, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CAFile != "" {
		if config.RootCAs, err = certs.Authorities(s.CAFile); err != nil {
			return nil, fmt.Errorf("--kafka-ca-file: %w", err)
		}
	}
	if s.CertFile+s.KeyFile != "" {
		identity, err := certs.LoadIdentity(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-cert-file and --kafka-key-file: %w", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity.Current(), nil }
	}
	return append(options, kgo.DialTLSConfig(config)), nil
}

func (s Security) login() ([]kgo.Opt, error) {
	const mechanisms = Plain + ", " + ScramSHA256 + ", " + ScramSHA512 + " or " + OAuthBearer
	switch {
	case s.SASL != OAuthBearer && s.given():
		return nil, errors.New("--kafka-token-url and the flags that go with it need --kafka-sasl " + OAuthBearer)
	case s.SASL+s.Username+s.Password == "":
		return nil, nil
	case s.Username == "" || s.Password == "":
		return nil, errors.New("logging in to Kafka needs all of --kafka-sasl, --kafka-username and --kafka-password")
	case s.SASL == Plain:
		return []kgo.Opt{kgo.SASL(plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism())}, nil
	case s.SASL == ScramSHA256:
		return []kgo.Opt{kgo.SASL(scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism())}, nil
	case s.SASL == ScramSHA512:
		return []kgo.Opt{kgo.SASL(scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism())}, nil
	case s.SASL == OAuthBearer:
		mechanism, err := s.mechanism(s.Username, s.Password)
		return []kgo.Opt{kgo.SASL(mechanism)}, err
	}
	return nil, errors.New("--kafka-sasl must be " + mechanisms)
}
