package main

import (
	"context"
	"fmt"
	"net/http"

	"ledger/api"
	"ledger/internal/service/client"
)

type gapsCommand struct {
	List        gapsListCommand        `cmd:"" default:"withargs" help:"List gaps."`
	Acknowledge gapsAcknowledgeCommand `cmd:"" aliases:"ack" help:"Record that a gap has been handled."`
}

type gapsListCommand struct {
	Acknowledged bool `help:"List the acknowledged gaps instead of the open ones."`
	apiFlags
}

func (c gapsListCommand) Run(ctx context.Context) error {
	list, err := client.GetAll[api.Gap](ctx, c.client(), client.Path("gaps"), client.Query{"acknowledged": fmt.Sprint(c.Acknowledged)}, 0)
	return c.show(list, err, func() {
		t := newTable(">ID", "FOUND", "KIND", "TOPIC", ">PARTITION", "OFFSETS", "ACKNOWLEDGED BY", "NOTE")
		for _, gap := range list.Items {
			lost := fmt.Sprint(gap.FromOffset, " onward")
			if gap.ToOffset != nil {
				lost = fmt.Sprint(gap.FromOffset, " to ", *gap.ToOffset-1)
			}
			t.add(gap.ID, gap.FoundAt, gap.Kind, gap.Topic, gap.Partition, lost, gap.AcknowledgedBy, gap.Note)
		}
		t.print("No gaps.")
	})
}

type gapsAcknowledgeCommand struct {
	ID   int64  `arg:"" help:"The gap's id."`
	Note string `required:"" help:"What was done about it, for the audit trail."`
	apiFlags
}

func (c gapsAcknowledgeCommand) Run(ctx context.Context) error {
	path := client.Path("gaps", fmt.Sprint(c.ID), "acknowledge")
	gap, err := client.Call[api.Gap](ctx, c.client(), http.MethodPost, path, nil, api.NoteRequest{Note: c.Note})
	return c.show(gap, err, func() { fmt.Println("Acknowledged gap", gap.ID) })
}
