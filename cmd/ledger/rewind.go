package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/api"
	"ledger/internal/consume/offsets"
	"ledger/internal/consume/rewind"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/migrations"
)

type rewindCommand struct {
	Since  string `required:"" placeholder:"TIME" help:"How far back: a duration (48h), a date or a time."`
	DryRun bool   `help:"Show the offsets, and move nothing."`
	Note   string `help:"Why, for the audit trail."`
	brokerFlags
	groupFlags
	DatabaseURL string `placeholder:"URL" help:"Postgres. With it, the rewind is recorded in the audit trail and its count respects --start-at."`
	schemaFlag
	outputFlags
}

func (c rewindCommand) Run(ctx context.Context) error {
	since, err := api.ParseMoment("--since", c.Since)
	if err != nil || since.IsZero() {
		return usage("%w", cmp.Or(err, errors.New("--since is empty")))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := c.cluster().Client()
	if err != nil {
		return err
	}
	defer client.Close()

	var moves []rewind.Move
	move := func(stored []*offsets.Partition) (err error) {
		admin := kadm.NewClient(client)
		if moves, err = rewind.Plan(ctx, admin, c.Group, c.Topic, since, stored); err != nil || c.DryRun {
			return err
		}
		return rewind.Apply(ctx, admin, c.Group, moves)
	}
	if c.DatabaseURL == "" {
		fmt.Fprintln(os.Stderr, "Without --database-url, a rewind is not recorded in the audit trail.")
		err = move(nil)
	} else {
		err = c.audited(ctx, since, move)
	}
	return c.show(map[string]any{"dry_run": c.DryRun, "items": moves}, err, func() { c.print(moves) })
}

// audited runs move with the stored offsets, and records it if it succeeds.
func (c rewindCommand) audited(ctx context.Context, since time.Time, move func([]*offsets.Partition) error) error {
	pool, err := postgres.Open(ctx, c.inSchema(c.DatabaseURL), 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := migrations.CheckSchema(ctx, pool); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		stored, err := offsets.List(ctx, tx, c.Topic)
		if err == nil && !c.DryRun {
			err = history.Append(ctx, tx, history.Step{
				At: time.Now(), Action: history.Rewind, Target: "groups/" + c.Group,
				Actor: actorOf(pool),
				Note:  strings.TrimSpace(fmt.Sprintf("%s (to %s)", c.Note, since.UTC().Format(time.RFC3339))),
			})
		}
		if err != nil {
			return err
		}
		return move(stored)
	})
}

func (c rewindCommand) print(moves []rewind.Move) {
	var total int64
	t := newTable("TOPIC", ">PARTITION", ">FROM", ">TO")
	for _, move := range moves {
		t.add(move.Topic, move.Partition, move.From, move.To)
		total += move.From - move.To
	}
	t.print("")
	if c.DryRun {
		fmt.Printf("\nDry run: %s would be read again. Nothing was moved.\n", plural(total, "offset"))
	} else {
		fmt.Printf("\n%s will be read again when the group starts.\n", plural(total, "offset"))
	}
}
