package book

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

const maxLetterBytes = 16 << 20

var errOversized = errors.New("the work touches more letters than one transaction should hold")

// load reads all that deciding the work can touch, a query for each kind of thing.
func (s *state) load(ctx context.Context, tx pgx.Tx, inputs []*input, commands []Command) error {
	// After a rewind nearly every record is booked already, and then its key is all there is to read.
	var reread []string
	for _, in := range inputs {
		if in.reread {
			reread = append(reread, in.reading.ID)
		}
	}
	if len(reread) > 0 {
		if err := s.loadOwners(ctx, tx, reread); err != nil {
			return err
		}
		inputs = slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool { return repeats(&in.reading, s.owners[in.reading.Key]) })
	}

	var err error
	if len(commands) > 0 {
		inputs, err = s.loadOrdered(ctx, tx, commands)
	} else if len(inputs) > 0 {
		s.anyCorrected, err = dlq.AnyCorrected(ctx, tx)
	}
	if err != nil {
		return err
	}
	// Letters that may follow an input in are inputs themselves.
	for len(inputs) > 0 {
		if err := s.loadBooks(ctx, tx, inputs); err != nil {
			return err
		}
		letters, err := s.loadLetters(ctx, tx, s.wantedLetters(inputs))
		if err != nil {
			return err
		}
		inputs = nil
		for _, letter := range letters {
			if letter.Follows {
				inputs = append(inputs, s.inputOf(letter))
			}
		}
	}
	for _, letters := range s.followers {
		slices.SortFunc(letters, func(a, b *heldLetter) int { return int(a.Arrival - b.Arrival) })
	}
	return s.loadStanding(ctx, tx, commands)
}

func (s *state) loadOrdered(ctx context.Context, tx pgx.Tx, commands []Command) ([]*input, error) {
	_, err := s.loadLetters(ctx, tx, dlq.Wanted{IDs: postgres.Column(commands, func(o Command) string { return o.LetterID })})
	var inputs []*input
	for _, command := range commands {
		if letter := s.letters[command.LetterID]; letter != nil {
			inputs = append(inputs, s.inputOf(letter))
			if command.Correction != nil {
				inputs = append(inputs, s.correct(letter, command.Correction))
			}
		}
	}
	return inputs, err
}

// loadBooks reads payments and funds before keys. Each query sees what has committed by then, and in this order an
// event that another transaction books meanwhile is never counted in the totals while its key still seems free.
func (s *state) loadBooks(ctx context.Context, tx pgx.Tx, inputs []*input) error {
	subjects, keys := make([]string, 0, len(inputs)), make([]string, 0, len(inputs))
	var senders []journal.BalanceKey
	for _, in := range inputs {
		e := &in.reading
		if e.Subject.ID != "" && s.payments[e.Subject] == nil {
			subjects = append(subjects, e.Subject.ID)
		}
		if e.ID != "" && s.owners[e.Key] == nil {
			keys = append(keys, e.ID)
		}
		if e.From != "" {
			senders = append(senders, journal.BalanceKey{Account: ledger.MerchantAccount(e.From), Currency: e.Currency})
		}
	}

	if s.presumeNew {
		subjects, keys = nil, nil
	}
	payments, err := totals.Load(ctx, tx, subjects)
	if err != nil {
		return err
	}
	for _, p := range payments {
		if s.payments[p.Subject] == nil {
			s.payments[p.Subject] = &heldPayment{Stored: *p}
		}
	}
	funds, err := journal.Balances(ctx, tx, senders)
	if err != nil {
		return err
	}
	for key, balance := range funds {
		s.funds[key], s.opening[key] = balance, balance.Net()
	}
	if err := s.loadOwners(ctx, tx, keys); err != nil {
		return err
	}
	return s.loadReferences(ctx, tx, inputs)
}

func (s *state) loadOwners(ctx context.Context, tx pgx.Tx, ids []string) error {
	owners, err := dedup.Load(ctx, tx, ids)
	for _, owner := range owners {
		s.keepOwner(owner)
	}
	return err
}

// keepOwner holds one copy of each owner, so that a repair is seen by key and by reference alike.
func (s *state) keepOwner(owner *dedup.Record) *dedup.Record {
	if s.owners[owner.Key] == nil {
		s.owners[owner.Key] = owner
	}
	return s.owners[owner.Key]
}

func (s *state) loadReferences(ctx context.Context, tx pgx.Tx, inputs []*input) error {
	var numbers []int64
	var names []string
	for _, in := range inputs {
		e := &in.reading
		if p := s.payments[e.Subject]; p != nil && ledger.OwnsReference(&e.Content) && s.owners[e.Key] == nil {
			numbers, names = append(numbers, p.Number), append(names, e.Reference)
		}
	}
	owners, err := dedup.LoadReferenced(ctx, tx, numbers, names)
	for _, owner := range owners {
		s.references[referenceOf(&owner.Content)] = s.keepOwner(owner)
	}
	return err
}

// wantedLetters asks by key where the key is free or under repair, which spares working out digests. Under a key that
// is owned there may be a million conflicts, so there it asks for the input's own letter.
func (s *state) wantedLetters(inputs []*input) dlq.Wanted {
	wanted := dlq.Wanted{EventIDs: make([]string, 0, len(inputs))}
	for _, in := range inputs {
		owner := s.owners[in.reading.Key]
		reading := s.meaning(in)
		if repeats(reading, owner) {
			continue
		}
		byKey := in.mayBook() && (owner == nil || s.underRepair(in))
		if byKey {
			wanted.EventIDs = append(wanted.EventIDs, in.reading.ID)
		}
		// If its letter is not found by key after all, writing it again fails as a race, and this runs alone.
		if !reading.Ignored && (!byKey || s.alone) {
			wanted.IDs = append(wanted.IDs, in.letterID(), in.letterID()+repairSuffix)
			if reading.Readable() {
				wanted.ContentHashes = append(wanted.ContentHashes, reading.ContentHash())
			}
		}
		if s.mayKnowBytes(in) {
			wanted.Digests = append(wanted.Digests, in.Digest())
		}
		if in.mayBook() && s.payments[in.reading.Subject] != nil {
			wanted.Following = append(wanted.Following, in.reading.Subject.ID)
		}
	}
	return wanted
}

func (s *state) underRepair(in *input) bool {
	return slices.ContainsFunc(s.lettersByKey[in.reading.Key], (*heldLetter).repairs)
}

// loadLetters returns the letters that were not held before.
func (s *state) loadLetters(ctx context.Context, tx pgx.Tx, wanted dlq.Wanted) ([]*heldLetter, error) {
	ids, bytes, err := dlq.Choose(ctx, tx, wanted)
	if err != nil {
		return nil, err
	}
	if bytes > maxLetterBytes && s.divisible {
		return nil, errOversized
	}
	letters, err := dlq.Load(ctx, tx, slices.DeleteFunc(ids, func(id string) bool { return s.letters[id] != nil }))
	var fresh []*heldLetter
	for _, letter := range letters {
		if err := s.Registry.Prepare(ctx, &s.Decoder, &letter.Message); err != nil {
			return nil, err
		}
		fresh = append(fresh, s.hold(letter))
	}
	return fresh, err
}

// loadStanding reads the entries that repairs would reverse, and the authorizations that could become the highest.
func (s *state) loadStanding(ctx context.Context, tx pgx.Tx, commands []Command) error {
	var numbers, authorized []int64
	for _, command := range commands {
		if letter := s.letters[command.LetterID]; letter != nil && letter.repairs() && s.owners[letter.Key] != nil {
			owner := s.owners[letter.Key]
			if numbers = append(numbers, owner.Number); owner.Type == ledger.Authorization {
				authorized = append(authorized, owner.PaymentNumber)
			}
		}
	}
	authorizations, err := dedup.LoadOfType(ctx, tx, authorized, ledger.Authorization)
	if err != nil {
		return err
	}
	for _, owner := range authorizations {
		s.keepOwner(owner)
	}
	entries, err := journal.OfEvents(ctx, tx, numbers)
	for _, entry := range entries {
		standing := s.standing[entry.EventNumber]
		if entry.Reverses == 0 {
			standing = append(standing, entry)
		}
		s.standing[entry.EventNumber] = slices.DeleteFunc(standing, func(e *journal.Entry) bool { return e.Seq == entry.Reverses })
	}
	return err
}
