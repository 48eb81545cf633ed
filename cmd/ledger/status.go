package main

import (
	"context"
	"fmt"

	"ledger/api"
	"ledger/internal/client"
)

type statusCommand struct{ apiFlags }

func (c statusCommand) Run(ctx context.Context) error {
	status, err := client.Get[api.Status](ctx, c.client(), client.Path("status"), nil)
	return c.show(status, err, func() {
		lag := "unknown: " + status.KafkaError
		if status.Lag != nil {
			lag = fmt.Sprint(*status.Lag)
		}
		facts("Lag", lag, "Waiting", status.Waiting, "Dead letters", status.DlqDepth, "Outbox", status.OutboxDepth,
			"Gaps", status.Gaps, "Journal entries", status.Seq)
		fmt.Println()
		t := newTable("TOPIC", ">PARTITION", ">POSITION", ">END", ">LAG")
		for _, p := range status.Partitions {
			t.add(p.Topic, p.Partition, p.Position, p.End, p.Lag)
		}
		t.print("")
	})
}
