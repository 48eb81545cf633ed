package book

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/approvals"
	"ledger/internal/store/journal"
	"ledger/internal/store/totals"
)

// Snapshot is the part of the books that has been loaded for a decision.
// In each table, nil means that the books have no such thing, and no entry means that nobody has looked.
type Snapshot struct {
	Settings         // Decoder.Rules is the version in force
	lastNumber int64 // events and subjects are numbered upward from here
	whole      bool  // there are no books beyond it, so what has no entry does not exist
	assumeNew  novelty

	versions   map[int32]*ledger.Rulebook
	subjects   map[ledger.Subject]*totals.Stored
	funds      map[ledger.BalanceKey]*journal.Balance
	assumed    map[ledger.BalanceKey]*big.Int // what a dry run's earlier parts would have added to funds
	records    map[ledger.Key]*dedup.Record
	accounts   map[string]bool // whether each exists
	references map[dedup.Reference][]*dedup.Record
	histories  map[int64][]*dedup.Record  // by subject number
	standing   map[int64][]*journal.Entry // by event number: those that a repair or a reversal would mirror

	letters map[string]*dlq.Letter
	filed   map[dlq.Lookup][]string // the ids of the loaded letters, in the order of their arrival
	asked   map[dlq.Lookup]bool     // for these, filed is the answer
	// anyCorrected says whether a correction was ever booked.
	anyCorrected bool

	approvalRequired *bool
	signatures       map[string]approvals.Signatures // by digest
}

func newSnapshot(settings Settings, rules *ledger.Rulebook, size int) *Snapshot {
	settings.Decoder.Rules = rules
	return &Snapshot{
		Settings:   settings, // a copy, whose decoder gathers the schemas of this work
		versions:   map[int32]*ledger.Rulebook{rules.Version: rules},
		subjects:   map[ledger.Subject]*totals.Stored{},
		funds:      map[ledger.BalanceKey]*journal.Balance{},
		assumed:    map[ledger.BalanceKey]*big.Int{},
		records:    map[ledger.Key]*dedup.Record{},
		accounts:   map[string]bool{},
		references: map[dedup.Reference][]*dedup.Record{},
		histories:  map[int64][]*dedup.Record{},
		standing:   map[int64][]*journal.Entry{},
		signatures: map[string]approvals.Signatures{},
		letters:    map[string]*dlq.Letter{},
		filed:      map[dlq.Lookup][]string{},
		asked:      make(map[dlq.Lookup]bool, size),
	}
}

// addLetter takes in a letter, or its next state.
func (s *Snapshot) addLetter(letter *dlq.Letter) {
	earlier := s.letters[letter.ID]
	s.letters[letter.ID] = letter
	for i, lookup := range letter.Lookups() {
		if lookup.Value == "" || earlier != nil && earlier.Lookups()[i] == lookup {
			continue
		}
		at, found := slices.BinarySearchFunc(s.filed[lookup], letter.Arrival, func(id string, arrival int64) int {
			return cmp.Compare(s.letters[id].Arrival, arrival)
		})
		if !found {
			s.filed[lookup] = slices.Insert(s.filed[lookup], at, letter.ID)
		}
	}
}

// NotLoaded is the error of a decision that read things that its snapshot lacks. It lists them.
type NotLoaded struct {
	versions   []int32
	subjects   []ledger.Subject
	funds      []ledger.BalanceKey
	keys       []ledger.Key
	references []dedup.Reference
	histories  []int64
	accounts   []string
	standing   []int64
	letters    []dlq.Lookup
	signatures []string

	approvalRequired bool

	// ifAbsent is the decision, should the books have none of these things.
	ifAbsent *Decision
}

func (n *NotLoaded) count() int {
	count := len(n.versions) + len(n.subjects) + len(n.funds) + len(n.keys) + len(n.references) + len(n.histories) +
		len(n.accounts) + len(n.standing) + len(n.letters) + len(n.signatures)
	if n.approvalRequired {
		count++
	}
	return count
}

// mayAllBeAbsent reports whether only such things are missing as the books often lack.
func (n *NotLoaded) mayAllBeAbsent() bool {
	return n.count() == len(n.subjects)+len(n.keys)+len(n.references)+len(n.histories)+len(n.letters)
}

func (n *NotLoaded) Error() string { return fmt.Sprintf("%d reads found nothing loaded", n.count()) }

// lookUp is the only way in which deciding reads a table of the snapshot. For what is not loaded it gives the zero
// value and notes the key. Deciding then goes on, only to find out what else is missing.
func lookUp[K comparable, V any](s *Snapshot, table map[K]V, key K, missing *[]K) V {
	value, loaded := table[key]
	if last := len(*missing) - 1; !loaded && !s.whole && (last < 0 || (*missing)[last] != key) {
		*missing = append(*missing, key)
	}
	return value
}
