package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ledger/api"
	"ledger/internal/broker/kafka"
	"ledger/internal/decode"
	"ledger/internal/ledger"
	"ledger/internal/service"
	"ledger/internal/service/local"
	"ledger/migrations"
)

// demoEvents keep their ids, so publishing them at every start books them only once.
//
//go:embed demo.jsonl
var demoEvents string

const devPartitions = 4

type devCommand struct {
	Dir          string `default:".ledger" help:"Where Postgres and the broker keep their data."`
	KafkaAddr    string `default:"127.0.0.1:9092" help:"Where the broker listens."`
	PostgresPort int    `placeholder:"PORT" help:"Where Postgres listens; the default is a free port."`
	Demo         bool   `help:"Publish sample traffic, into a separate demo ledger."`
	Marketplace  bool   `help:"Publish a marketplace's month, into a separate demo ledger with the platform rules."`
	serviceFlags
}

func (c devCommand) Run(ctx context.Context) error {
	config, err := c.config(rabbitFlags{})
	if err != nil {
		return err
	}
	if !api.IsLoopback(c.KafkaAddr) {
		return usage("--kafka-addr %s is open to other machines, and this broker has no authentication: listen on 127.0.0.1", c.KafkaAddr)
	}
	dir := filepath.Join(c.Dir, "dev")
	switch {
	case c.Marketplace && (c.Demo || c.Rules != ""):
		return usage("--marketplace is a demo with rules of its own: leave out --demo and --rules")
	case c.Marketplace:
		dir = filepath.Join(c.Dir, "marketplace")
		if config.Rules, err = ledger.Parse("marketplace.yaml", marketplaceRules); err != nil {
			return err
		}
	case c.Demo:
		dir = filepath.Join(c.Dir, "demo")
	}
	// Take the lock and the ports first, so that a failure leaves nothing running.
	apiListener, err := c.listen(&config)
	if err != nil {
		return err
	}
	brokerListener, err := listen("--kafka-addr", c.KafkaAddr)
	if err != nil {
		return err
	}
	probe, err := listen("--postgres-port", "127.0.0.1:"+strconv.Itoa(c.PostgresPort))
	if err != nil {
		return err
	}
	lock, err := lockDir(dir)
	if err := cmp.Or(err, probe.Close()); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()

	database := local.Postgres{Dir: filepath.Join(dir, "postgres"), Port: c.PostgresPort}
	if err := database.Start(ctx); err != nil {
		return err
	}
	defer database.Stop()
	broker, err := local.StartBroker(brokerListener, filepath.Join(dir, "broker"))
	if err != nil {
		return err
	}
	defer broker.Close()

	config.DatabaseURL = database.URL("ledger")
	config.Consumer.Cluster = kafka.Cluster{Brokers: broker.ListenAddrs()}
	config.Consumer.SessionTimeout = min(c.SessionTimeout, 3*time.Second) // after a kill, the old member is still in the group
	if err := database.CreateDatabase(ctx, "ledger", "template1"); err != nil {
		return err
	}
	if err := c.prepare(ctx, config); err != nil {
		return err
	}
	c.greet(config, apiListener.Addr(), dir)
	tuneCollector()
	return service.Run(ctx, config, apiListener)
}

// lockDir keeps a second `ledger dev` out of a folder while the file stays open.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Create(filepath.Join(dir, "lock"))
	if err == nil && errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another `ledger dev` is using %s: stop it, or choose another --dir", dir)
	}
	return lock, err
}

func (c devCommand) prepare(ctx context.Context, config service.Config) error {
	cluster, topics := config.Consumer.Cluster, config.Consumer.Topics
	if _, err := migrate(ctx, config.DatabaseURL, migrations.Options{}); err != nil {
		return err
	}
	if config.PublishTo.Name != "" {
		topics = append(slices.Clone(topics), config.PublishTo.Name)
	}
	partitions, rules, events := int32(devPartitions), ledger.Standard(), demoEvents
	if c.Marketplace { // in one partition, a month is booked in the order in which it happened
		partitions, rules, events = 1, config.Rules, marketplaceMonth(time.Now())
	}
	if err := local.CreateTopics(ctx, cluster, partitions, topics...); err != nil || !c.Demo && !c.Marketplace {
		return err
	}
	_, err := publish(ctx, cluster, topics[0], &decode.Settings{Rules: rules}, strings.NewReader(events))
	return err
}

func (c devCommand) greet(config service.Config, apiAddress net.Addr, dir string) {
	fmt.Printf(`
ledger is running. Ctrl-C stops it; its data stays in %s.

  Console   http://%s
  API       http://%[2]s/v1, described at /openapi.yaml
  Kafka     %s, topic %s
  Postgres  %s

  curl http://%[2]s/v1/balances
`, dir, apiAddress, config.Consumer.Cluster.Brokers[0], strings.Join(config.Consumer.Topics, ", "), config.DatabaseURL)
	if c.Demo {
		fmt.Printf(`  curl http://%s/v1/payments/pay_1002    # its refund came before its capture
  curl http://%[1]s/v1/dlq                  # a poison message, and the reason
`, apiAddress)
	}
	if c.Marketplace {
		fmt.Printf(`  curl http://%s/v1/merchants/florist            # available, pending and reserved
  curl http://%[1]s/v1/merchants/florist/statement
  curl http://%[1]s/v1/payable                      # who can be paid
`, apiAddress)
	}
	fmt.Println()
}
