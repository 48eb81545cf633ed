package lookups

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/internal/store/settings"
)

const (
	progressSetting = "lookups_filled"
	passEvents      = 2000
)

// progress is how far the events from before some version of the rules have been indexed.
type progress struct {
	version               int32
	paymentNumber, number int64
	done                  bool
}

func (p progress) String() string { return fmt.Sprint(p.version, p.paymentNumber, p.number, p.done) }

// readProgress gives the progress toward an index that is whole under some rules.
func readProgress(ctx context.Context, db postgres.DB, cache *rulebooks.Cache, rules *ledger.Rulebook) (progress, error) {
	if len(namesOf(rules)) == 0 {
		return progress{done: true}, nil
	}
	var stored progress
	var text string
	if err := db.QueryRow(ctx, `SELECT coalesce(max(value), '') FROM settings WHERE name = $1`,
		progressSetting).Scan(&text); err != nil {
		return stored, err
	}
	_, _ = fmt.Sscan(text, &stored.version, &stored.paymentNumber, &stored.number, &stored.done) // it is empty at first

	// Each event since the last version that added a name was indexed when it was booked.
	versions, err := rulebooks.List(ctx, db)
	if err != nil {
		return stored, err
	}
	for _, version := range slices.Backward(versions[:min(int(rules.Version), len(versions))]) {
		if version.EmptyBooks {
			break
		}
		if version.Number == stored.version {
			return stored, nil
		}
		before, err := cache.Version(ctx, db, version.Number-1)
		if err != nil {
			return stored, err
		}
		if slices.ContainsFunc(namesOf(rules), func(name string) bool { return !slices.Contains(namesOf(before), name) }) {
			return progress{version: version.Number}, nil
		}
	}
	return progress{done: true}, nil
}

func namesOf(rules *ledger.Rulebook) (names []string) {
	for _, kind := range rules.Kinds {
		for _, by := range kind.FindBy {
			names = append(names, nameOf(kind, by))
		}
	}
	return names
}

// Complete reports whether the index has every event, also those from before the rules named what to find them by.
func Complete(ctx context.Context, db postgres.DB, cache *rulebooks.Cache, rules *ledger.Rulebook) (bool, error) {
	p, err := readProgress(ctx, db, cache, rules)
	return p.done, err
}

// Filler indexes those earlier events, in the background. Every instance may run one.
type Filler struct {
	Pool  *pgxpool.Pool
	Rules *rulebooks.Cache

	doneFor *ledger.Rulebook
}

// Pass indexes the next events, and reports whether there may be more.
func (f *Filler) Pass(ctx context.Context) (more bool, err error) {
	rules := f.Rules.Last()
	if rules == f.doneFor || len(namesOf(rules)) == 0 {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, postgres.SilenceLimit)
	defer cancel()
	p, err := readProgress(ctx, f.Pool, f.Rules, rules)
	if err != nil {
		return false, err
	}
	if p.done {
		// Noted, so that no instance has to compile the earlier versions again to find that out.
		if err = f.save(ctx, progress{version: rules.Version, done: true}, nil); err == nil {
			f.doneFor = rules
		}
		return false, err
	}
	records, err := dedup.WholeAfter(ctx, f.Pool, &dedup.Record{PaymentNumber: p.paymentNumber, Number: p.number}, passEvents)
	if err != nil {
		return false, err
	}
	if p.done = len(records) == 0; !p.done {
		p.paymentNumber, p.number = records[len(records)-1].PaymentNumber, records[len(records)-1].Number
	}
	return true, f.save(ctx, p, Of(rules, records))
}

// save stores rows with the progress that they make. Instances may repeat one another's pages, but none can skip one.
func (f *Filler) save(ctx context.Context, p progress, rows []Row) error {
	return pgx.BeginFunc(ctx, f.Pool, func(tx pgx.Tx) error {
		if _, err := settings.Remember(ctx, tx, progressSetting, ""); err != nil {
			return err
		}
		if err := settings.Replace(ctx, tx, progressSetting, p.String()); err != nil {
			return err
		}
		return Add(ctx, tx, rows)
	})
}
