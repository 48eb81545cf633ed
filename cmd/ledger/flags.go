package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"syscall"
	"time"

	"ledger/internal/decode"
	"ledger/internal/decode/registry"
	"ledger/internal/ledger"
)

// readingFlags say how messages are read.
type readingFlags struct {
	mappingFlags
	AmountUnit  string   `group:"Reading" default:"minor" enum:"minor,major" help:"minor reads 1050 as 10.50; major reads 10.50."`
	TimeZone    string   `group:"Reading" placeholder:"ZONE" help:"The zone of times that name none; the default is UTC."`
	IgnoreTypes []string `group:"Reading" placeholder:"GLOB" help:"Types to pass over, such as customer.*."`
}

// decoder leaves the rules to the caller.
func (f readingFlags) decoder() (decode.Settings, error) {
	settings := decode.Settings{MajorUnits: f.AmountUnit == "major"}
	var err error
	if settings.Zone, err = parseZone("--time-zone", f.TimeZone); err != nil {
		return settings, err
	}
	for _, glob := range f.IgnoreTypes {
		if _, err := path.Match(glob, ""); err != nil {
			return settings, usage("--ignore-types has %q, which is not a glob", glob)
		}
		settings.IgnoreTypes = append(settings.IgnoreTypes, strings.TrimSpace(glob))
	}
	settings.Mapping, err = f.mapping()
	return settings, err
}

// parseZone gives nil for a flag that was left out.
func parseZone(flag, name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, usage("%s is %q: give a name such as Europe/Paris", flag, name)
	}
	return zone, nil
}

// rulesFlag is for the commands that read messages without the books.
type rulesFlag struct {
	Rules string `group:"Rules" default:"standard" placeholder:"RULES" help:"The rulebook that says which types there are: a shipped name or a file."`
}

// decoderUnder is decoder, with some rules.
func (f readingFlags) decoderUnder(rules string) (decode.Settings, error) {
	settings, err := f.decoder()
	if err != nil {
		return settings, err
	}
	if settings.Rules, err = readRules(cmp.Or(rules, "standard")); err != nil {
		return settings, err
	}
	if err := settings.Mapping.Check(settings.Rules); err != nil {
		return settings, usage("--mapping: %w", err)
	}
	return settings, nil
}

type registryFlags struct {
	SchemaRegistryURL string `group:"Reading" placeholder:"URL" help:"The Schema Registry that Avro and Protobuf are read with, as https://user:password@host. Prefer the environment variable."`
}

// registry is nil if none is named.
func (f registryFlags) registry() (*registry.Client, error) {
	if f.SchemaRegistryURL == "" {
		return nil, nil
	}
	client, err := registry.New(f.SchemaRegistryURL)
	if err != nil {
		return nil, usage("--schema-registry-url: %w", err)
	}
	return client, nil
}

// policyFlags are those that a rulebook can read.
type policyFlags struct {
	DefaultMerchant    string `group:"Rules" placeholder:"ID" help:"The merchant of payments whose events name none."`
	OvercapturePercent int64  `group:"Rules" default:"0" help:"How far captures may pass the authorized amount."`
}

func (f policyFlags) flags() (ledger.Flags, error) {
	if f.OvercapturePercent < 0 || f.OvercapturePercent > 1000 {
		return ledger.Flags{}, usage("--overcapture-percent is %d: give 0 to 1000", f.OvercapturePercent)
	}
	if len(f.DefaultMerchant) > ledger.MaxIDBytes || printable(f.DefaultMerchant) != f.DefaultMerchant {
		return ledger.Flags{}, usage("--default-merchant is at most %d bytes, without control characters", ledger.MaxIDBytes)
	}
	return ledger.Flags{DefaultMerchant: f.DefaultMerchant, OvercapturePercent: f.OvercapturePercent}, nil
}

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop what listens there, or choose another port with %s", address, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}
