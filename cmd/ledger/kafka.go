package main

import (
	"strings"

	"ledger/internal/broker/kafka"
)

type brokerFlags struct {
	KafkaBrokers []string `default:"127.0.0.1:9092" placeholder:"HOST:PORT" help:"Kafka brokers to begin with."`
	kafkaSecurityFlags
}

// Validate is called by the parser, so that a mistake here is wrong usage and stops a command before it does anything.
func (f brokerFlags) Validate() error { return f.cluster().Check() }

func (f brokerFlags) cluster() kafka.Cluster { return f.clusterAt(f.KafkaBrokers) }

type kafkaSecurityFlags struct {
	KafkaTLS      bool   `group:"Kafka security" name:"kafka-tls" help:"Use TLS. Any of the three files implies it."`
	KafkaCAFile   string `group:"Kafka security" name:"kafka-ca-file" placeholder:"FILE" help:"Trust this PEM CA in place of the system's."`
	KafkaCertFile string `group:"Kafka security" placeholder:"FILE" help:"Our PEM certificate, for mutual TLS."`
	KafkaKeyFile  string `group:"Kafka security" placeholder:"FILE" help:"That certificate's key."`
	KafkaSASL     string `group:"Kafka security" name:"kafka-sasl" placeholder:"MECHANISM" help:"Log in with plain, scram-sha-256 or scram-sha-512."`
	KafkaUsername string `group:"Kafka security" placeholder:"NAME" help:"Who to log in as."`
	KafkaPassword string `group:"Kafka security" placeholder:"SECRET" help:"Their password. Prefer the environment variable, or a file."`
}

func (f kafkaSecurityFlags) clusterAt(brokers []string) kafka.Cluster {
	cluster := kafka.Cluster{Security: kafka.Security{
		TLS: f.KafkaTLS, CAFile: f.KafkaCAFile, CertFile: f.KafkaCertFile, KeyFile: f.KafkaKeyFile,
		SASL: strings.ToLower(f.KafkaSASL), Username: f.KafkaUsername, Password: f.KafkaPassword,
	}}
	for _, broker := range brokers {
		cluster.Brokers = append(cluster.Brokers, strings.TrimSpace(broker))
	}
	return cluster
}

type groupFlags struct {
	Topic []string `default:"payment-events" help:"A topic to read; may be repeated."`
	Group string   `default:"ledger" help:"The consumer group."`
}
