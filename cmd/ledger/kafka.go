package main

import (
	"strings"

	"ledger/internal/broker/kafka"
)

type brokerFlags struct {
	KafkaBrokers []string `default:"127.0.0.1:9092" placeholder:"HOST:PORT" help:"Kafka brokers to begin with."`
	kafkaClientFlags
}

// Validate is called by the parser, so that a mistake here is wrong usage and stops a command before it does anything.
func (f brokerFlags) Validate() error { return f.cluster().Check() }

func (f brokerFlags) cluster() kafka.Cluster { return f.clusterAt(f.KafkaBrokers) }

type kafkaClientFlags struct {
	KafkaCompression string `default:"snappy" placeholder:"CODEC" help:"Compress what is published: none, gzip, snappy, lz4 or zstd."`
	KafkaBatchLimit  uint16 `default:"32" placeholder:"MIB" help:"A record batch that expands beyond this many MiB is not read, and becomes a dead letter."`

	KafkaTLS      bool   `group:"Kafka security" name:"kafka-tls" help:"Use TLS. Any of the three files implies it."`
	KafkaCAFile   string `group:"Kafka security" name:"kafka-ca-file" placeholder:"FILE" help:"Trust this PEM CA in place of the system's."`
	KafkaCertFile string `group:"Kafka security" placeholder:"FILE" help:"Our PEM certificate, for mutual TLS."`
	KafkaKeyFile  string `group:"Kafka security" placeholder:"FILE" help:"That certificate's key."`
	KafkaSASL     string `group:"Kafka security" name:"kafka-sasl" placeholder:"MECHANISM" help:"Log in with plain, scram-sha-256, scram-sha-512 or oauthbearer."`
	KafkaUsername string `group:"Kafka security" placeholder:"NAME" help:"Who to log in as; for oauthbearer, the client's id."`
	KafkaPassword string `group:"Kafka security" placeholder:"SECRET" help:"Their password, or the client's secret. Prefer the environment variable, or a file."`

	KafkaTokenURL    string            `group:"Kafka OAuth" name:"kafka-token-url" placeholder:"URL" help:"The token endpoint."`
	KafkaTokenCAFile string            `group:"Kafka OAuth" name:"kafka-token-ca-file" placeholder:"FILE" help:"Trust this PEM CA for it, in place of the system's."`
	KafkaTokenScope  []string          `group:"Kafka OAuth" placeholder:"SCOPE" help:"A scope to ask for; may be repeated."`
	KafkaTokenParam  map[string]string `group:"Kafka OAuth" mapsep:"," placeholder:"NAME=VALUE" help:"Another parameter for the token endpoint, such as audience."`
	KafkaExtension   map[string]string `group:"Kafka OAuth" mapsep:"," placeholder:"NAME=VALUE" help:"A SASL extension for the broker."`
}

func (f kafkaClientFlags) clusterAt(brokers []string) kafka.Cluster {
	cluster := kafka.Cluster{Security: kafka.Security{
		TLS: f.KafkaTLS, CAFile: f.KafkaCAFile, CertFile: f.KafkaCertFile, KeyFile: f.KafkaKeyFile,
		SASL: strings.ToLower(f.KafkaSASL), Username: f.KafkaUsername, Password: f.KafkaPassword,
		OAuth: kafka.OAuth{
			TokenURL: f.KafkaTokenURL, TokenCAFile: f.KafkaTokenCAFile, Scopes: f.KafkaTokenScope,
			Parameters: f.KafkaTokenParam, Extensions: f.KafkaExtension,
		},
	}}
	cluster.Compression, cluster.BatchLimit = strings.ToLower(f.KafkaCompression), int(f.KafkaBatchLimit)<<20
	for _, broker := range brokers {
		cluster.Brokers = append(cluster.Brokers, strings.TrimSpace(broker))
	}
	return cluster
}

type groupFlags struct {
	Topic []string `default:"payment-events" help:"A topic to read; may be repeated."`
	Group string   `default:"ledger" help:"The consumer group."`
}
