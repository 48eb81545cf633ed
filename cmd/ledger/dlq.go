package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type dlqCommand struct {
	List    dlqListCommand    `cmd:"" default:"withargs" help:"List dead letters, under a summary by reason."`
	Show    dlqShowCommand    `cmd:"" help:"Show one, with its message and every attempt."`
	Replay  dlqReplayCommand  `cmd:"" help:"Try to book one, or all that match a filter."`
	Discard dlqDiscardCommand `cmd:"" help:"Close one permanently without booking it, or all that match a filter."`
	Redact  dlqRedactCommand  `cmd:"" help:"Erase the stored bytes of a closed one, and the metadata of its event."`
	Note    dlqNoteCommand    `cmd:"" help:"Add a note to one."`
	Job     dlqJobCommand     `cmd:"" help:"Follow or cancel a bulk replay or discard."`
	Audit   dlqAuditCommand   `cmd:"" help:"List what operators did."`
}

type filterFlags struct {
	Reason     string `group:"Filter" help:"Only this reason."`
	PaymentID  string `group:"Filter" aliases:"payment" placeholder:"ID" help:"Only this payment's."`
	Subject    string `group:"Filter" placeholder:"KIND:ID" help:"Only this subject's, such as gift_card:G1."`
	MerchantID string `group:"Filter" aliases:"merchant" placeholder:"ID" help:"Only this merchant's."`
	Since      string `group:"Filter" placeholder:"TIME" help:"Only those received from then on: a time, a date, or how long ago (48h)."`
	Until      string `group:"Filter" placeholder:"TIME" help:"Only those received before then."`
}

func (f filterFlags) query(state string) client.Query {
	return client.Query{
		"state": state, "reason": f.Reason, "payment_id": f.PaymentID, "subject": f.Subject, "merchant_id": f.MerchantID,
		"since": f.Since, "until": f.Until,
	}
}

type dlqListCommand struct {
	State string `group:"Filter" default:"open" help:"open, waiting, resolved or discarded."`
	filterFlags
	Limit int `default:"50" help:"The most to list; 0 lists all."`
	apiFlags
}

func (c dlqListCommand) Run(ctx context.Context) error {
	summary, summaryErr := client.Get[api.Summary](ctx, c.client(), client.Path("dlq", "summary"), c.query(c.State))
	list, letters, err := openList[api.Letter](ctx, c.apiFlags, client.Path("dlq"), c.query(c.State), c.Limit)
	var waiting api.Summary
	if err == nil && strings.EqualFold(c.State, "open") {
		waiting, err = client.Get[api.Summary](ctx, c.client(), client.Path("dlq", "summary"), c.query("waiting"))
	}
	if err := cmp.Or(summaryErr, err); err != nil {
		return err
	}
	document := map[string]any{"summary": summary.Items, "items": list.Items, "next": list.Next}
	return showPaged(ctx, c.apiFlags, document, letters, func(assets ledger.Assets, letters iter.Seq[api.Letter]) {
		defer printWaiting(waiting, assets)
		if len(list.Items) == 0 {
			fmt.Printf("No %s letters.\n", strings.ToLower(c.State))
			return
		}
		if !strings.EqualFold(c.State, "resolved") { // none of that money is stuck
			printSummary(summary, assets)
			fmt.Println()
		}
		t := newLongTable("ID", "RECEIVED", "REASON", "EVENT", "PAYMENT", ">AMOUNT", "ERROR")
		for l := range letters {
			t.add(l.ID, l.ReceivedAt, l.Reason, l.EventID, cmp.Or(l.PaymentID, l.PayoutID, subjectText(l.Subject)),
				money(assets, l.Amount, l.Currency), shorten(l.Error, 70))
		}
		t.print("")
		fmt.Println("\n`ledger dlq show ID` gives one's whole error and its message.")
		if list.Next != nil {
			fmt.Printf("These are the first %d of %d: see --limit.\n", len(list.Items), summary.Count)
		}
	})
}

// subjectText is a subject as --subject takes it.
func subjectText(subject api.Subject) string {
	return strings.TrimPrefix(subject.Kind+":"+subject.ID, ":")
}

func printWaiting(waiting api.Summary, assets ledger.Assets) {
	if waiting.Count > 0 {
		fmt.Println("\nThese wait, and are not booked yet either. --state waiting lists them.")
		printSummary(waiting, assets)
	}
}

func printSummary(summary api.Summary, assets ledger.Assets) {
	t := newTable("REASON", ">COUNT", "OLDEST", "MONEY")
	for _, item := range summary.Items {
		var stuck []string
		for _, currency := range slices.Sorted(maps.Keys(item.Stuck)) {
			stuck = append(stuck, assets.Major(item.Stuck[currency], currency)+" "+currency)
		}
		if item.WithoutAmount > 0 {
			stuck = append(stuck, fmt.Sprint(item.WithoutAmount, " with no readable amount"))
		}
		t.add(item.Reason, item.Count, item.Oldest, strings.Join(stuck, ", "))
	}
	t.print("")
}

type dlqShowCommand struct {
	ID  string `arg:"" help:"The letter's id."`
	Raw bool   `help:"Write only the exact bytes of its value, to edit as a correction."`
	apiFlags
}

func (c dlqShowCommand) Run(ctx context.Context) error {
	if c.Raw {
		raw, err := c.client().Bytes(ctx, http.MethodGet, client.Path("dlq", c.ID, "raw"), nil, nil)
		if err == nil && isTerminal(os.Stdout) {
			raw = []byte(printable(string(raw), '\n') + "\n")
		}
		if err == nil {
			_, err = os.Stdout.Write(raw)
		}
		return err
	}
	l, err := client.Get[api.Letter](ctx, c.client(), client.Path("dlq", c.ID), nil)
	if err != nil {
		return err
	}
	history := client.Follow(ctx, c.client(), client.Path("dlq", c.ID), nil, l.History, l.Next)
	l.Next = nil
	return showPaged(ctx, c.apiFlags, l, history, func(assets ledger.Assets, history iter.Seq[api.Step]) {
		pairs := []any{
			"Letter", l.ID, "State", l.State, "Reason", l.Reason, "Error", l.Error, "Next try", l.NextTryAt, "Event", l.EventID,
			"Source", l.Source, "Type", l.Type, "Payment", l.PaymentID, "Payout", l.PayoutID, heading(l.Subject.Kind), l.Subject.ID,
			"Merchant", l.MerchantID, "Amount", money(assets, l.Amount, l.Currency), "Reference", l.Reference, "Occurred", l.OccurredAt,
			"Read at", fmt.Sprintf("%s, partition %d, offset %d", l.Topic, l.Partition, l.Offset),
			"Key", bytesText(l.Key),
		}
		for _, header := range l.Headers {
			pairs = append(pairs, "Header", header.Name+": "+bytesText(header.Value))
		}
		facts(pairs...)
		fmt.Printf("\n%s\n\n", printable(cmp.Or(bytesText(l.Value), "(no value)"), '\n', '\t'))
		if l.Conflict != nil {
			printConflict(l.Conflict, assets)
		}
		printSteps(history, "")
	})
}

func bytesText(b api.Bytes) string {
	if b.Hex != "" {
		return "hex " + b.Hex
	}
	return b.Text
}

func printConflict(c *api.Conflict, assets ledger.Assets) {
	fields := func(e api.Event) map[string]any {
		var lines []string
		for _, line := range e.Lines {
			lines = append(lines, line.Account+" "+money(assets, line.Debit-line.Credit, line.Currency))
		}
		// The letter may leave its currency to its payment.
		show := func(minor int64) string { return assets.Money(minor, cmp.Or(e.Currency, c.Booked.Currency)) }
		all := map[string]any{
			"type": e.Type, "payment_id": e.PaymentID, "payout_id": e.PayoutID, "merchant_id": e.MerchantID, "processor": e.Processor,
			"currency": e.Currency, "reference": e.Reference, "from": e.From, "to": e.To, "amount": show(e.Amount),
			"fee": show(e.Fee + e.UnbookedFee), "unsettled": show(e.Unsettled), "lines": strings.Join(lines, ", "),
			e.Subject.Kind + "_id": e.Subject.ID,
		}
		for _, name := range c.Fields {
			if _, listed := all[name]; !listed {
				all[name] = e.Fields.Text(name)
			}
		}
		return all
	}
	t := newTable("DIFFERS IN", "BOOKED AS "+printable(c.Booked.ID), "THIS LETTER")
	for _, field := range c.Fields {
		t.add(field, fields(c.Booked)[field], fields(c.Sent)[field])
	}
	t.print("")
	fmt.Println()
}

func printSteps(steps iter.Seq[api.Step], ifEmpty string) {
	t := newLongTable("AT", "ACTION", "BY", "ON", "OUTCOME", "REASON", "NOTE")
	for step := range steps {
		if step.Correction != (api.Bytes{}) {
			step.Note = strings.TrimSpace(step.Note + " with " + bytesText(step.Correction))
		}
		t.add(step.At, step.Action, step.Actor, strings.TrimSpace(step.Target+" "+step.EventID), step.Outcome, step.Reason, step.Note)
	}
	t.print(ifEmpty)
}

type dlqNoteCommand struct {
	ID   string   `arg:"" help:"The letter's id."`
	Text []string `arg:"" optional:"" help:"The note."`
	Note string   `help:"The note, as a flag."`
	apiFlags
}

func (c dlqNoteCommand) Run(ctx context.Context) error {
	request := api.NoteRequest{Note: cmp.Or(strings.Join(c.Text, " "), c.Note)}
	if request.Note == "" {
		return usage("give the note after the letter's id")
	}
	letter, err := client.Call[api.Letter](ctx, c.client(), http.MethodPost, client.Path("dlq", c.ID, "notes"), nil, request)
	return c.show(letter, err, func() { fmt.Println("Noted on", letter.ID) })
}

type dlqAuditCommand struct {
	Limit   int    `default:"50" help:"The most to list, newest first; 0 lists all."`
	Actor   string `placeholder:"NAME" help:"Only this operator's."`
	Action  string `help:"Only this action, such as discard."`
	Since   string `placeholder:"TIME" help:"Only from then on: a time, a date, or how long ago (48h)."`
	Until   string `placeholder:"TIME" help:"Only before then."`
	Grouped bool   `help:"Show a bulk job as one line."`
	apiFlags
}

func (c dlqAuditCommand) Run(ctx context.Context) error {
	query := client.Query{"actor": c.Actor, "action": c.Action, "since": c.Since, "until": c.Until, "grouped": fmt.Sprint(c.Grouped)}
	list, steps, err := openList[api.Step](ctx, c.apiFlags, client.Path("audit"), query, c.Limit)
	if err != nil {
		return err
	}
	return showPaged(ctx, c.apiFlags, list, steps, func(_ ledger.Assets, steps iter.Seq[api.Step]) {
		printSteps(steps, "No operator has done anything like that.")
	})
}
