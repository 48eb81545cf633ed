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

var (
	errOversized    = errors.New("the work is more than one transaction can hold")
	errRulesChanged = errors.New("the books have another version of the rules")
)

// loader fills a snapshot from Postgres, with one query for each kind of thing.
type loader struct {
	*Snapshot
	strategy
	tx    *postgres.Pipeline
	rules *rulebooks.Cache
	work  *Work

	readOnly bool      // so no numbers can be drawn
	now      time.Time // by the database's clock, after the last read
	found    int       // the subjects, records and letters that have been read

	// For optimism.
	foundKey      bool
	foundSubjects []ledger.Subject
	awaited       map[string]bool // by stored id
}

// decide loads what a batch is likely to read, and decides. If that reads more, it loads more.
// It decides again unless that found nothing.
func (l *loader) decide(ctx context.Context, batch Batch) (*Decision, error) {
	if err := l.loadLikely(ctx, batch); err != nil {
		return nil, err
	}
	for round := 1; round <= maxRounds || !l.work.divisible(); round++ {
		decision, err := Decide(l.Snapshot, batch, l.now)
		missing, incomplete := errors.AsType[*NotLoaded](err)
		if !incomplete {
			return decision, err
		}
		found, mayStand := l.found, missing.mayAllBeAbsent()
		if err := l.loadMissing(ctx, missing); err != nil {
			return nil, err
		}
		if mayStand && l.found == found {
			return missing.ifAbsent, nil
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
	var chosen dlq.Chosen
	l.queueSubjects(wanted)
	l.queueFunds(wanted)
	l.queueKeys(wanted)
	l.queueReferences(wanted)
	l.queueHistories(wanted)
	l.queueLetters(wanted, &chosen)
	l.queueClock()
	if err := l.tx.Flush(ctx); err != nil {
		return err
	}

	// Few batches need any of these, and each takes a round trip of its own.
	rare := len(chosen.IDs) + len(wanted.histories) + len(wanted.standing) + len(wanted.accounts) + len(wanted.signatures)
	l.queueHistories(wanted) // those that the references have asked for
	if err := l.loadLetters(ctx, chosen); err != nil {
		return err
	}
	for _, step := range []func(context.Context, *NotLoaded) error{l.loadAssumed, l.loadStanding, l.loadAccounts, l.loadSignatures} {
		if err := step(ctx, wanted); err != nil {
			return err
		}
	}
	if rare > 0 {
		l.queueClock()
	}
	if err := l.tx.Flush(ctx); err != nil {
		return err
	}
	return l.loadVersions(ctx, wanted)
}

// queueClock gives a decision its time and its numbers, and checks its rules. Numbers are drawn after the reads, so that
// a subject's later events have the higher ones. The rules cannot change while the transaction has its lock on head.
func (l *loader) queueClock() {
	numbers := `nextval('number_blocks')`
	if l.readOnly {
		numbers = `0::bigint`
	}
	clock := `SELECT ` + numbers + `, clock_timestamp(), ` + dlq.AnyCorrected + `, * FROM (` + rulebooks.LatestStamp + `) AS rules`
	l.tx.Queue(clock).QueryRow(func(row pgx.Row) error {
		var rules rulebooks.Stamp
		err := row.Scan(&l.lastNumber, &l.now, &l.anyCorrected, &rules.Number, &rules.Digest)
		if err == nil && !rules.Of(l.Decoder.Rules) {
			err = errRulesChanged
		}
		return err
	})
}

// markAbsent notes that some things were looked for. The caller then adds those that it found.
func markAbsent[K comparable, V any](table *map[K]V, keys []K) {
	if len(*table) == 0 {
		*table = make(map[K]V, len(keys))
	}
	var absent V
	for _, key := range keys {
		if _, loaded := (*table)[key]; !loaded {
			(*table)[key] = absent
		}
	}
}

func (l *loader) queueSubjects(wanted *NotLoaded) {
	markAbsent(&l.subjects, wanted.subjects)
	totals.Load(postgres.Column(wanted.subjects, ledger.Subject.StoredID)).Queue(l.tx, func(found []*totals.Stored) {
		for _, p := range found {
			l.found, l.foundSubjects = l.found+1, append(l.foundSubjects, p.Subject)
			if l.subjects[p.Subject] == nil {
				l.subjects[p.Subject] = p
			}
		}
	})
}

func (l *loader) queueFunds(wanted *NotLoaded) {
	journal.Balances(wanted.funds).Queue(l.tx, func(found []*journal.Balance) {
		for _, balance := range found {
			l.funds[balance.BalanceKey] = balance
		}
	})
}

// loadAssumed reads what the earlier parts of a dry run posted, since they were rolled back.
func (l *loader) loadAssumed(ctx context.Context, wanted *NotLoaded) error {
	if len(wanted.funds) == 0 || l.work.Job == nil || !l.work.DryRun {
		return nil
	}
	posted, err := l.work.Job.PostedSoFar(ctx, l.tx, wanted.funds)
	for _, more := range posted {
		l.assumed[more.BalanceKey] = more.Net()
	}
	return err
}

func (l *loader) queueKeys(wanted *NotLoaded) {
	markAbsent(&l.records, wanted.keys)
	dedup.Load(postgres.Column(wanted.keys, func(key ledger.Key) string { return key.ID })).Queue(l.tx, func(found []*dedup.Record) {
		for _, record := range found {
			l.addRecord(record, wanted)
			l.foundKey = true
		}
	})
}

// addRecord keeps one copy of each record, however it was found, and has its version of the rules loaded.
func (l *loader) addRecord(record *dedup.Record, wanted *NotLoaded) *dedup.Record {
	l.found++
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

func (l *loader) queueReferences(wanted *NotLoaded) {
	dedup.LoadReferenced(unloaded(l.references, wanted.references)).Queue(l.tx, func(found []*dedup.Record) {
		for _, record := range found {
			l.references[record.Movement()] = append(l.references[record.Movement()], l.addRecord(record, wanted))
			// A repeat is judged beside the undoings of its subject. Loading them now spares deciding the batch twice.
			if rule := l.Decoder.Rules.Types[record.Type]; rule != nil && rule.Once && rule.CanBeUndone() {
				wanted.histories = append(wanted.histories, record.PaymentNumber)
			}
		}
	})
}

func (l *loader) queueHistories(wanted *NotLoaded) {
	dedup.LoadHistories(unloaded(l.histories, wanted.histories)).Queue(l.tx, func(found []*dedup.Record) {
		for _, record := range found {
			l.histories[record.PaymentNumber] = append(l.histories[record.PaymentNumber], l.addRecord(record, wanted))
		}
	})
	wanted.histories = nil
}

func (l *loader) loadAccounts(ctx context.Context, wanted *NotLoaded) error {
	found, err := journal.Existing(ctx, l.tx, unloaded(l.accounts, wanted.accounts))
	for _, account := range found {
		l.accounts[account] = true
	}
	return err
}

func (l *loader) loadStanding(ctx context.Context, wanted *NotLoaded) error {
	markAbsent(&l.standing, wanted.standing)
	standing, err := journal.Standing(ctx, l.tx, wanted.standing)
	maps.Copy(l.standing, standing)
	return err
}

func (l *loader) queueLetters(wanted *NotLoaded, into *dlq.Chosen) {
	lookups := unloaded(l.asked, wanted.letters)
	for _, lookup := range lookups {
		l.asked[lookup] = true
	}
	if l.skipFollowers {
		lookups = slices.DeleteFunc(lookups, func(lookup dlq.Lookup) bool { return lookup.By == dlq.BySubject })
	}
	dlq.Choose(lookups).Queue(l.tx, func(found []*dlq.Chosen) { *into = *found[0] })
}

func (l *loader) loadLetters(ctx context.Context, chosen dlq.Chosen) error {
	if chosen.Bytes > maxLetterBytes && l.work.divisible() {
		return errOversized
	}
	letters, err := dlq.Load(ctx, l.tx, slices.DeleteFunc(chosen.IDs, func(id string) bool { return l.letters[id] != nil }))
	for _, letter := range letters {
		if err := l.fetchSchemas(ctx, &letter.Message); err != nil {
			return err
		}
		l.addLetter(letter)
		l.found++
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
