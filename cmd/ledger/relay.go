package main

import (
	"cmp"
	"context"
	"time"
	"unicode/utf8"

	"ledger/internal/publish/outbox"
	"ledger/internal/service"
)

type relayCommand struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"The payment service's Postgres, as postgres://user:password@host/database."`
	brokerFlags
	Topic    string `default:"payment-events" help:"The topic to publish to."`
	HTTPAddr string `name:"http-addr" default:"127.0.0.1:8081" help:"Where /healthz and /metrics are served."`

	Table      string        `group:"Outbox" default:"outbox" help:"The table, as SQL would name it."`
	Init       bool          `group:"Outbox" help:"Create the table first, unless it exists."`
	Source     string        `group:"Outbox" placeholder:"URI" help:"The CloudEvents source, which scopes ids; the default names the server and the table. Never change it."`
	Unscoped   bool          `group:"Outbox" help:"Send no source with an id that a payload carries, so that the same event can also be sent without the relay."`
	Poll       time.Duration `group:"Outbox" default:"100ms" help:"The pause after a poll that finds no rows."`
	PruneAfter time.Duration `group:"Outbox" placeholder:"DURATION" help:"Delete rows this long after they were published; by default they stay."`
	mappingFlags
	rulesFlag
	rabbitFlags
}

func (c relayCommand) Run(ctx context.Context) error {
	decoder, decoderErr := readingFlags{mappingFlags: c.mappingFlags}.decoderUnder(c.Rules)
	server, rabbitErr := c.rabbit()
	switch err := cmp.Or(decoderErr, rabbitErr); {
	case err != nil:
		return err
	case c.DatabaseURL == "":
		return usage("%w", errEmptyURL)
	case server != nil && c.AMQPQueue == "":
		return errNoQueue
	case server == nil && !kafkaTopicName.MatchString(c.Topic):
		return usage("--topic is %q: give one name, of letters, digits, '.', '_' and '-'", c.Topic)
	case c.Poll <= 0 || c.PruneAfter < 0:
		return usage("--poll must be above zero, and --prune-after cannot be negative")
	case printable(c.Source) != c.Source || !utf8.ValidString(c.Source):
		return usage("--source must be UTF-8 without control characters, such as /payments")
	}
	listener, err := listen("--http-addr", c.HTTPAddr)
	if err != nil {
		return err
	}
	tuneCollector()
	return service.RunRelay(ctx, service.RelayConfig{
		DatabaseURL: c.DatabaseURL, Cluster: c.cluster(), Rabbit: server, Poll: c.Poll, PruneAfter: c.PruneAfter,
		Table: outbox.ServiceSettings{
			Table: c.Table, Create: c.Init, Topic: cmp.Or(c.AMQPQueue, c.Topic), Source: c.Source, Unscoped: c.Unscoped, Decoder: decoder,
		},
	}, listener)
}
