package book

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/approvals"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/internal/store/totals"
)

const (
	maxLetterBytes = 16 << 20
	maxRounds      = 20
)

var errOversized = errors.New("the work is more than one transaction can hold")

// loader fills a snapshot from Postgres, with one query for each kind of thing.
type loader struct {
	*Snapshot
	strategy
	tx    pgx.Tx
	rules *rulebooks.Cache
	work  *Work
}

// decide loads what a batch is likely to read, and decides. If that reads more, it loads more and decides again.
func (l *loader) decide(ctx context.Context, batch Batch, clock func() (time.Time, error)) (*Decision, error) {
	if err := l.loadLikely(ctx, batch); err != nil {
		return nil, err
	}
	for round := 1; round <= maxRounds || !l.work.divisible(); round++ {
		now, err := clock()
		if err != nil {
			return nil, err
		}
		decision, err := Decide(l.Snapshot, batch, now)
		missing, incomplete := errors.AsType[*NotLoaded](err)
		if !incomplete {
			return decision, err
		}
		if err := l.loadMissing(ctx, missing); err != nil {
			return nil, err
		}
	}
	return nil, errOversized
}

func (l *loader) loadMissing(ctx context.Context, missing *NotLoaded) error {
	if len(missing.subjects)+len(missing.funds) > 0 { // see load: keys must be read after these
		for key, record := range l.records {
			if record == nil {
				missing.keys = append(missing.keys, key)
			}
		}
	}
	return l.load(ctx, missing)
}

// load reads subjects and funds before keys. Each query sees what has committed by then, and in this order an event
// that another transaction books meanwhile is never counted in the totals while its key still seems free.
func (l *loader) load(ctx context.Context, wanted *NotLoaded) error {
	for _, step := range []func(context.Context, *NotLoaded) error{
		l.loadSubjects, l.loadFunds, l.loadKeys, l.loadReferences, l.loadHistories, l.loadStanding, l.loadAccounts,
		l.loadLetters, l.loadSignatures, l.loadVersions,
	} {
		if err := step(ctx, wanted); err != nil {
			return err
		}
	}
	return nil
}

// markAbsent notes that some things were looked for. The caller then adds those that it found.
func markAbsent[K comparable, V any](table map[K]V, keys []K) {
	var absent V
	for _, key := range keys {
		if _, loaded := table[key]; !loaded {
			table[key] = absent
		}
	}
}

func (l *loader) loadSubjects(ctx context.Context, wanted *NotLoaded) error {
	if markAbsent(l.subjects, wanted.subjects); l.optimistic {
		return nil
	}
	found, err := totals.Load(ctx, l.tx, postgres.Column(wanted.subjects, ledger.Subject.StoredID))
	for _, p := range found {
		if l.subjects[p.Subject] == nil {
			l.subjects[p.Subject] = p
		}
	}
	return err
}

func (l *loader) loadFunds(ctx context.Context, wanted *NotLoaded) error {
	funds, err := journal.Balances(ctx, l.tx, wanted.funds)
	if maps.Copy(l.funds, funds); err != nil || len(funds) == 0 || l.work.Job == nil || !l.work.DryRun {
		return err
	}
	// The earlier parts of a dry run were rolled back.
	posted, err := l.work.Job.PostedSoFar(ctx, l.tx, slices.Collect(maps.Keys(funds)))
	for _, more := range posted {
		l.assumed[more.BalanceKey] = more.Net()
	}
	return err
}

func (l *loader) loadKeys(ctx context.Context, wanted *NotLoaded) error {
	if markAbsent(l.records, wanted.keys); l.optimistic {
		return nil
	}
	found, err := dedup.Load(ctx, l.tx, postgres.Column(wanted.keys, func(key ledger.Key) string { return key.ID }))
	for _, record := range found {
		l.addRecord(record, wanted)
	}
	return err
}

// addRecord keeps one copy of each record, however it was found, and has its version of the rules loaded.
func (l *loader) addRecord(record *dedup.Record, wanted *NotLoaded) *dedup.Record {
	if l.versions[record.RulesVersion] == nil {
		wanted.versions = append(wanted.versions, record.RulesVersion)
	}
	if earlier := l.records[record.Key]; earlier != nil {
		return earlier
	}
	l.records[record.Key] = record
	return record
}

// unloaded lists each key that a table lacks once, and marks it as looked for.
func unloaded[K comparable, V any](table map[K]V, keys []K) []K {
	var absent V
	return slices.DeleteFunc(keys, func(key K) bool {
		_, loaded := table[key]
		if !loaded {
			table[key] = absent
		}
		return loaded
	})
}

func (l *loader) loadReferences(ctx context.Context, wanted *NotLoaded) error {
	found, err := dedup.LoadReferenced(ctx, l.tx, unloaded(l.references, wanted.references))
	for _, record := range found {
		l.references[record.Movement()] = append(l.references[record.Movement()], l.addRecord(record, wanted))
		// A repeat is judged beside the undoings of its subject. Loading them now spares deciding the batch twice.
		if rule := l.Decoder.Rules.Types[record.Type]; rule != nil && rule.Once && rule.CanBeUndone() {
			wanted.histories = append(wanted.histories, record.PaymentNumber)
		}
	}
	return err
}

func (l *loader) loadHistories(ctx context.Context, wanted *NotLoaded) error {
	found, err := dedup.LoadHistories(ctx, l.tx, unloaded(l.histories, wanted.histories))
	for _, record := range found {
		l.histories[record.PaymentNumber] = append(l.histories[record.PaymentNumber], l.addRecord(record, wanted))
	}
	return err
}

func (l *loader) loadAccounts(ctx context.Context, wanted *NotLoaded) error {
	found, err := journal.Existing(ctx, l.tx, unloaded(l.accounts, wanted.accounts))
	for _, account := range found {
		l.accounts[account] = true
	}
	return err
}

func (l *loader) loadStanding(ctx context.Context, wanted *NotLoaded) error {
	markAbsent(l.standing, wanted.standing)
	standing, err := journal.Standing(ctx, l.tx, wanted.standing)
	maps.Copy(l.standing, standing)
	return err
}

func (l *loader) loadLetters(ctx context.Context, wanted *NotLoaded) error {
	if wanted.anyCorrected {
		found, err := dlq.AnyCorrected(ctx, l.tx)
		if l.anyCorrected = &found; err != nil {
			return err
		}
	}
	lookups := wanted.letters
	for _, lookup := range lookups {
		l.asked[lookup] = true
	}
	if l.skipFollowers {
		lookups = slices.DeleteFunc(lookups, func(lookup dlq.Lookup) bool { return lookup.By == dlq.BySubject })
	}
	ids, bytes, err := dlq.Choose(ctx, l.tx, lookups)
	if err != nil {
		return err
	}
	if bytes > maxLetterBytes && l.work.divisible() {
		return errOversized
	}
	letters, err := dlq.Load(ctx, l.tx, slices.DeleteFunc(ids, func(id string) bool { return l.letters[id] != nil }))
	for _, letter := range letters {
		if err := l.fetchSchemas(ctx, &letter.Message); err != nil {
			return err
		}
		l.addLetter(letter)
	}
	return err
}

func (l *loader) loadSignatures(ctx context.Context, wanted *NotLoaded) error {
	if wanted.approvalRequired {
		required, err := approvals.Required(ctx, l.tx)
		if l.approvalRequired = &required; err != nil {
			return err
		}
	}
	found, err := approvals.Load(ctx, l.tx, unloaded(l.signatures, wanted.signatures))
	for _, signature := range found {
		l.signatures[signature.Digest] = append(l.signatures[signature.Digest], *signature)
	}
	return err
}

func (l *loader) loadVersions(ctx context.Context, wanted *NotLoaded) (err error) {
	for _, number := range wanted.versions {
		if l.versions[number] == nil && err == nil {
			l.versions[number], err = l.rules.Version(ctx, l.tx, number)
		}
	}
	return err
}
