// Package certs reads the PEM files that TLS needs.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// read leaves the path out of its error, because a key that was given in place of its path would be shown.
func read(what, path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the %s file cannot be read: %w", what, errors.Unwrap(err))
	}
	return text, nil
}

// Authorities reads the certificates of trusted CAs.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := read("CA", path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("the CA file holds no certificate: give one in PEM, which begins -----BEGIN CERTIFICATE-----")
	}
	return pool, nil
}

// Identity is a certificate and its key, which may be renewed while we run.
type Identity struct {
	certFile, keyFile string
	latest            atomic.Pointer[tls.Certificate]
}

// LoadIdentity reads a certificate and its key.
func LoadIdentity(certFile, keyFile string) (*Identity, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("give both the certificate and its key")
	}
	identity := &Identity{certFile: certFile, keyFile: keyFile}
	return identity, identity.load()
}

func (i *Identity) load() error {
	cert, err := read("certificate", i.certFile)
	if err != nil {
		return err
	}
	key, err := read("key", i.keyFile)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("give a certificate and its own key, in PEM and without a passphrase: %w", err)
	}
	i.latest.Store(&pair)
	return nil
}

// Current reads the files again. If only one has been replaced so far, it returns the last valid pair.
func (i *Identity) Current() *tls.Certificate {
	_ = i.load()
	return i.latest.Load()
}
