package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/ops/doctor"
	"ledger/internal/publish/downstream"
	"ledger/internal/service"
)

type doctorCommand struct {
	DatabaseURL string `placeholder:"URL" help:"Postgres, as the role that serve uses."`
	schemaFlag
	brokerFlags
	groupFlags
	PublishTo         string `placeholder:"NAME" help:"As for serve. A topic is checked, and an exchange is not."`
	AMQPURL           string `name:"amqp-url" placeholder:"URL" help:"As for serve. It only says that a bare --publish-to names an exchange."`
	Only              string `default:"" enum:",postgres,kafka" placeholder:"SERVER" help:"Check only postgres, or only kafka."`
	CreateTopics      bool   `help:"First create the missing topics, with durable settings."`
	Partitions        int32  `default:"12" help:"Partitions of a new source topic."`
	ReplicationFactor int16  `placeholder:"N" help:"Replicas of a new topic; the default is 3, or every broker of a smaller cluster."`
	outputFlags
}

func (c doctorCommand) Run(ctx context.Context) error {
	publishTo, err := destination(c.PublishTo, c.AMQPURL != "" || strings.HasPrefix(c.PublishTo, "rabbitmq:"))
	switch {
	case err != nil:
		return err
	case c.DatabaseURL == "" && c.Only != "kafka":
		return usage("give --database-url, or --only kafka")
	case c.CreateTopics && c.Only == "postgres":
		return usage("--create-topics needs Kafka: leave out --only postgres")
	case c.Partitions < 1 || c.ReplicationFactor < 0:
		return usage("--partitions and --replication-factor must be at least 1")
	case len(c.Topic) == 0 || slices.Contains(c.Topic, "") || c.Group == "":
		return usage("--topic and --group cannot be empty")
	}
	if c.CreateTopics {
		made, err := doctor.CreateTopics(ctx, c.cluster(), c.Topic, doctor.Layout{Partitions: c.Partitions, Replicas: c.ReplicationFactor})
		for _, topic := range made {
			fmt.Fprintf(os.Stderr, "Created the topic %s.\n", topic)
		}
		if err != nil {
			return err
		}
	}

	var found []doctor.Finding
	if c.Only != "kafka" {
		found = doctor.Postgres(ctx, c.inSchema(c.DatabaseURL))
	}
	if c.Only != "postgres" {
		found = append(found, doctor.Kafka(ctx, c.cluster(), kafkaUse(c.Topic, c.Group, publishTo))...)
	}
	if err := c.show(map[string]any{"items": found}, ctx.Err(), func() { printDiagnosis(found) }); err != nil {
		return err
	}
	counts := map[doctor.Level]int{}
	for _, finding := range found {
		counts[finding.Level]++
	}
	switch {
	case counts[doctor.Failed] > 0:
		return fmt.Errorf("%s failed", plural(counts[doctor.Failed], "check"))
	case counts[doctor.Unsafe] > 0:
		return exitError{fmt.Errorf("found %s", plural(counts[doctor.Unsafe], "unsafe setting")), exitDifferences}
	}
	return nil
}

func kafkaUse(topics []string, group string, publishTo downstream.Destination) doctor.Use {
	use := doctor.Use{Sources: topics, Group: group}
	if !publishTo.Rabbit {
		use.PublishTo = publishTo.Name
	}
	return use
}

func printDiagnosis(found []doctor.Finding) {
	subject := ""
	for _, finding := range found {
		if finding.Subject != subject {
			subject = finding.Subject
			fmt.Println(printable(subject))
		}
		fmt.Printf("  %-7s %s: %s\n", finding.Level, finding.Check, printable(strings.Join(strings.Fields(finding.Found), " ")))
		if finding.Risk != "" {
			fmt.Println("         ", finding.Risk)
		}
		if finding.Fix != "" {
			fmt.Println("          Fix:", printable(finding.Fix))
		}
	}
}

// warnOfSetUp logs what doctor would find.
func warnOfSetUp(ctx context.Context, config service.Config) {
	if cluster := config.Consumer.Cluster; len(cluster.Brokers) > 0 {
		use := kafkaUse(config.Consumer.Topics, config.Consumer.Group, config.PublishTo)
		go logDiagnosis(ctx, func() []doctor.Finding { return doctor.Kafka(ctx, cluster, use) })
	}
	logDiagnosis(ctx, func() []doctor.Finding { return doctor.Postgres(ctx, config.DatabaseURL) })
}

// logDiagnosis checks a server once. If the server is unavailable, it waits for it first.
func logDiagnosis(ctx context.Context, examine func() []doctor.Finding) {
	for found := examine(); ctx.Err() == nil; found = examine() {
		for _, finding := range found {
			level := zerolog.WarnLevel
			switch finding.Level {
			case doctor.OK:
				level = zerolog.DebugLevel
			case doctor.Advice:
				level = zerolog.InfoLevel
			}
			zerolog.Ctx(ctx).WithLevel(level).Str("subject", finding.Subject).Str("check", finding.Check).Str("found", finding.Found).
				Str("risk", finding.Risk).Str("mend", finding.Fix).Msg("set-up: " + string(finding.Level))
		}
		if reachable := found[0]; reachable.Level == doctor.OK {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
	}
}
