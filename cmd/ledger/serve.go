package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"ledger/api"
	"ledger/internal/book"
	"ledger/internal/consume"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service"
)

// serviceFlags are those that serve and dev share.
type serviceFlags struct {
	groupFlags
	httpFlags

	StartAt        string        `group:"Consuming" placeholder:"TIME" help:"Where a new ledger begins on the topic; the default is its start."`
	BatchSize      int           `group:"Consuming" default:"5000" help:"The most events in one transaction."`
	Workers        int           `group:"Consuming" default:"3" help:"Transactions in flight, each on different partitions."`
	SessionTimeout time.Duration `group:"Consuming" default:"15s" help:"How long the group waits for a silent member."`
	MaxRetries     int           `group:"Consuming" default:"6" help:"Automatic retries for an event that may succeed later."`
	RetryBackoff   time.Duration `group:"Consuming" default:"5s" help:"The delay before the first retry. It doubles each time."`

	PublishTo string `group:"Publishing" placeholder:"NAME" help:"Send every journal entry and operator action to kafka:TOPIC or rabbitmq:EXCHANGE."`

	readingFlags
	registryFlags
	webhookFlags
	AcceptKeyChange bool   `group:"Reading" help:"Start even if --mapping now selects different idempotency keys. Events read again may be booked twice."`
	Rules           string `group:"Rules" placeholder:"RULES" help:"A shipped name or a file: stored on first use, and later checked against the books."`
	policyFlags

	PayoutDays int `group:"Importing" default:"5" help:"How long a payout may take to reach the bank before it is a difference."`

	BooksTimeZone   string `group:"Closing" placeholder:"ZONE" help:"The zone of the books' days and months, UTC at first. It is stored, and the first close fixes it."`
	RequireApproval *bool  `group:"Closing" help:"Book a manual entry only once a second operator approves it. It is stored: =false turns it off."`
}

const (
	maxBatchSize = 20_000
	maxWorkers   = 64
)

// rules is nil without the flag.
func (f serviceFlags) rules() (*ledger.Rulebook, error) {
	if f.Rules == "" {
		return nil, nil
	}
	return readRules(f.Rules)
}

func (f serviceFlags) config(amqp rabbitFlags) (service.Config, error) {
	server, rabbitErr := amqp.rabbit()
	publishTo, publishErr := destination(f.PublishTo, server != nil)
	decoder, decoderErr := f.decoder()
	schemas, registryErr := f.registry()
	flags, policyErr := f.flags()
	rules, rulesErr := f.rules()
	tokens, tokensErr := api.ParseTokens(f.Tokens)
	webhooks, webhooksErr := f.webhooks(decoder.Mapping)
	startAt, startErr := api.ParseMoment("--start-at", f.StartAt)
	zone, zoneErr := parseZone("--books-time-zone", f.BooksTimeZone)
	topics := slices.Compact(slices.Sorted(slices.Values(f.Topic)))
	config := service.Config{
		Consumer: consume.Consumer{
			Topics: topics, Group: f.Group, StartAt: startAt, BatchSize: f.BatchSize, Workers: f.Workers, SessionTimeout: f.SessionTimeout,
		},
		Booking: book.Settings{
			Decoder: decoder, Registry: schemas, Flags: flags, Schedule: dlq.Schedule{MaxRetries: f.MaxRetries, RetryBackoff: f.RetryBackoff},
		},
		Rules:           rules,
		AcceptKeyChange: f.AcceptKeyChange,
		Tokens:          tokens,
		Webhooks:        webhooks,
		PayoutDays:      f.PayoutDays,
		BooksZone:       zone,
		RequireApproval: f.RequireApproval,
		Rabbit:          server,
		Queue:           amqp.AMQPQueue,
		PublishTo:       publishTo,
	}
	switch err := cmp.Or(decoderErr, registryErr, policyErr, rulesErr, tokensErr, webhooksErr, startErr, rabbitErr, publishErr, zoneErr); {
	case err != nil:
		return config, usage("%w", err)
	case startAt.After(time.Now()):
		return config, usage("--start-at is in the future: give a time that has passed")
	case f.BatchSize < 1 || f.BatchSize > maxBatchSize:
		return config, usage("--batch-size is %d: give 1 to %d", f.BatchSize, maxBatchSize)
	case f.Workers < 1 || f.Workers > maxWorkers:
		return config, usage("--workers is %d: give 1 to %d", f.Workers, maxWorkers)
	case f.MaxRetries < 0 || f.RetryBackoff < 0 || f.SessionTimeout < time.Second:
		return config, usage("--max-retries and --retry-backoff cannot be negative, nor --session-timeout under 1s")
	case f.BooksTimeZone == "Local":
		return config, usage("--books-time-zone must be the same on every machine: give a name such as Europe/Paris")
	case f.RequireApproval != nil && *f.RequireApproval && tokens.Operators() < 2:
		return config, usage("--require-approval needs two or more operators, with different names, in LEDGER_TOKENS")
	case f.PayoutDays < 1 || f.PayoutDays > 30:
		return config, usage("--payout-days is %d: give 1 to 30", f.PayoutDays)
	case f.Group == "" || len(topics) == 0 || topics[0] == "":
		return config, usage("--topic and --group cannot be empty")
	case slices.ContainsFunc(topics, func(topic string) bool { return slices.Contains(topics, dlq.Topic(topic)) }):
		return config, usage("--topic names a topic and its own dead letters: replay those with `ledger dlq replay`")
	case server != nil && config.Queue == "" && !publishTo.Rabbit:
		return config, errNoQueue
	case config.Queue != "" && !startAt.IsZero():
		return config, usage("--start-at needs Kafka: a queue is read from its head")
	case !publishTo.Rabbit && slices.ContainsFunc(topics, func(topic string) bool { return topic == publishTo.Name || dlq.Topic(topic) == publishTo.Name }):
		return config, usage("--publish-to is %q, which holds events or their dead letters: give it a topic of its own", publishTo.Name)
	case len(tokens) == 0 && !api.IsLoopback(f.HTTPAddr):
		return config, usage("--http-addr %s is open to other machines: set LEDGER_TOKENS, or listen on 127.0.0.1", f.HTTPAddr)
	}
	config.PostTo = cmp.Or(config.Queue, f.Topic[0])
	return config, nil
}

type serveCommand struct {
	databaseFlags
	replicaFlag
	brokerFlags
	serviceFlags
	rabbitFlags
}

func (c serveCommand) Run(ctx context.Context) error {
	config, err := c.config(c.rabbitFlags)
	if err != nil {
		return err
	}
	listener, err := c.listen(&config)
	if err != nil {
		return err
	}
	tuneCollector()
	config.DatabaseURL, config.ReplicaURL, config.Consumer.Cluster = c.DatabaseURL, c.replicaURL(c.schemaFlag), c.cluster()
	if config.Queue == "" {
		go warnOfSetUp(ctx, config)
	}
	return service.Run(ctx, config, listener)
}
