package main

import (
	"context"
	"fmt"
	"net/http"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/internal/service/client"
)

const kafkaKeeps = "Kafka keeps its copies until retention removes them."

func printRedacted(letter api.Letter) {
	fmt.Println("Its bytes are erased here.", kafkaKeeps)
	if letter.State == dlq.Discarded && letter.EventID != "" {
		fmt.Println("Other messages with its event's id are not changed: `ledger redact` erases those.")
	}
}

type dlqRedactCommand struct {
	ID   string `arg:"" help:"The letter's id."`
	Note string `required:"" help:"Why, for the audit trail."`
	apiFlags
}

func (c dlqRedactCommand) Run(ctx context.Context) error {
	request := api.NoteRequest{Note: c.Note}
	letter, err := client.Call[api.Letter](ctx, c.client(), http.MethodPost, client.Path("dlq", c.ID, "redact"), nil, request)
	return c.show(letter, err, func() { printRedacted(letter) })
}

type redactCommand struct {
	ID     string `arg:"" help:"The event's id."`
	Source string `help:"Its CloudEvents source, if it has one."`
	Note   string `required:"" help:"Why, for the audit trail."`
	apiFlags
}

func (c redactCommand) Run(ctx context.Context) error {
	event, err := client.Call[api.Event](ctx, c.client(), http.MethodPost, client.Path("events", c.ID, "redact"),
		client.Query{"source": c.Source}, api.NoteRequest{Note: c.Note})
	return c.show(event, err, func() {
		fmt.Println("Its metadata and the bytes of its letters are erased here.", kafkaKeeps)
	})
}
