package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"ledger/api"
	"ledger/internal/service/client"
)

type statusCommand struct{ apiFlags }

func (c statusCommand) Run(ctx context.Context) error {
	status, err := client.Get[api.Status](ctx, c.client(), client.Path("status"), nil)
	return c.show(status, err, func() {
		lag := "unknown: " + status.KafkaError + status.AMQPError
		if status.Lag != nil {
			lag = fmt.Sprint(*status.Lag)
		}
		shown := []any{
			"Lag", lag, "Waiting", status.Waiting, "Dead letters", status.DlqDepth, "Outbox", status.OutboxDepth,
			"Gaps", status.Gaps, "Journal entries", status.Seq,
		}
		if status.TimersDue != nil {
			shown = append(shown, "Timers due", *status.TimersDue)
		}
		if status.Unpublished != nil {
			shown = append(shown, "Unpublished", *status.Unpublished)
		}
		if status.AwaitingApproval > 0 {
			shown = append(shown, "Awaiting approval", status.AwaitingApproval)
		}
		if status.Importing > 0 {
			shown = append(shown, "Importing", status.Importing)
		}
		for _, total := range status.Differences {
			shown = append(shown, "Differences in "+total.Currency, summary(total))
		}
		for _, dependency := range slices.Sorted(maps.Keys(status.Circuits)) {
			shown = append(shown, "Circuit to "+dependency, status.Circuits[dependency])
		}
		if facts(shown...); len(status.Partitions) == 0 {
			return
		}
		fmt.Println()
		t := newTable("TOPIC", ">PARTITION", ">POSITION", ">END", ">LAG")
		for _, p := range status.Partitions {
			t.add(p.Topic, p.Partition, p.Position, p.End, p.Lag)
		}
		t.print("")
	})
}
