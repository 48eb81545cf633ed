package migrations

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ledger/internal/store/postgres"
)

const (
	// highestNumber is the highest number from number_blocks that an index can find. It misses the last events that made
	// neither an entry nor a payment. Payments have no such index, and are read only while all their events wait.
	highestNumber = `greatest((SELECT max(event_number) FROM journal), coalesce(
		(SELECT max(payment_number) FROM events), (SELECT max(number) FROM payments)))`
	// unseenBlocks is how far number_blocks skips past highestNumber, to clear the numbers that it misses. A transaction
	// draws one block, so this covers a billion transactions in a row without an entry. There is room for 8,000 such skips.
	unseenBlocks = 1 << 30
)

// Sequence is one of the ledger's sequences. Logical replication copies rows but not sequences, so after a move they
// would give out numbers that are in use.
type Sequence struct {
	Name   string // as SQL would name it
	Hidden bool   // the role may not read it
	Behind bool

	step, highest int64
	skip          int64  // steps to add to highest
	highestSQL    string // uses an index
	maySelect     bool
}

// Sequences examines number_blocks and the sequences of our identity columns. It is safe while booking continues.
func Sequences(ctx context.Context, db postgres.DB) ([]*Sequence, error) {
	targets := func(s *Sequence) []any {
		return []any{&s.Name, &s.step, &s.maySelect, &s.Hidden, &s.highestSQL, &s.skip}
	}
	sequences, err := postgres.Collect(ctx, db, targets, `
		SELECT seqrelid::regclass::text, seqincrement, has_sequence_privilege(seqrelid, 'SELECT'),
			NOT has_sequence_privilege(seqrelid, 'SELECT, USAGE'), highest, skip
		FROM pg_sequence JOIN (
			SELECT 'number_blocks'::regclass, $2::text, $3::bigint
			UNION ALL SELECT pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass,
				format('(SELECT max(%I) FROM %s)', attname, attrelid::regclass), 0
			FROM pg_attribute WHERE attidentity <> '' AND NOT attisdropped AND attrelid IN (SELECT to_regclass(unnest($1::text[])))
		) AS ours (seqrelid, highest, skip) USING (seqrelid) ORDER BY 1`, slices.Collect(maps.Keys(Writes)), highestNumber, unseenBlocks)
	if err != nil {
		return nil, err
	}
	for _, s := range sequences {
		if err := s.examine(ctx, db); err != nil {
			return nil, fmt.Errorf("examine the sequence %s: %w", s.Name, err)
		}
	}
	return sequences, nil
}

func (s *Sequence) examine(ctx context.Context, db postgres.DB) error {
	if s.Hidden {
		return nil
	}
	// USAGE allows only the function, to which a sequence that was restarted looks like a new one.
	next := `coalesce(pg_sequence_last_value($1::text::regclass) + $2, 1)`
	args := []any{s.Name, s.step}
	if s.maySelect {
		next, args = `(SELECT last_value + is_called::int * $1::bigint FROM `+s.Name+`)`, []any{s.step}
	}
	// The sequence is read after the statement's snapshot is taken, so a booking in between cannot make it look behind.
	return db.QueryRow(ctx, `SELECT highest, `+next+` <= highest FROM coalesce(`+s.highestSQL+`, 0) AS highest`, args...).
		Scan(&s.highest, &s.Behind)
}

// SequencesBehind is the error that names the sequences that are behind.
type SequencesBehind []string

func (e SequencesBehind) Error() string {
	return "these sequences are behind their tables, as after a move by logical replication, and would give out numbers twice: " +
		strings.Join(e, ", ") + ". Run `ledger migrate`"
}

// CheckSequences returns SequencesBehind if any that the role can read is behind.
func CheckSequences(ctx context.Context, db postgres.DB) error {
	sequences, err := Sequences(ctx, db)
	var behind SequencesBehind
	for _, s := range sequences {
		if s.Behind {
			behind = append(behind, s.Name)
		}
	}
	if len(behind) > 0 {
		return behind
	}
	return err
}

// AdvanceSequences moves each sequence that is behind past the numbers in use, and returns their names.
func AdvanceSequences(ctx context.Context, db postgres.DB) (advanced []string, err error) {
	sequences, err := Sequences(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, s := range sequences {
		if !s.Behind {
			continue
		}
		// It never moves back, since another run may have advanced it already.
		if _, err := db.Exec(ctx, `SELECT setval($1::text::regclass, greatest($2, last_value)) FROM `+s.Name,
			s.Name, s.highest+s.skip*s.step); err != nil {
			return advanced, fmt.Errorf("advance the sequence %s: %w", s.Name, err)
		}
		advanced = append(advanced, s.Name)
	}
	return advanced, nil
}
