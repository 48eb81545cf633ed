// Package rulebooks stores the versions of the rules. The last one decides new events, and each earlier one stays, to
// read and verify the events that it decided.
package rulebooks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Version is one stored rulebook.
type Version struct {
	Number     int32
	AppliedAt  time.Time
	AfterSeq   int64 // the journal's last entry before it
	EmptyBooks bool  // no event had been decided before it
	Name       string
	Actor      string
	Digest     string
	Source     string // the team's file; empty for a shipped rulebook
	Text       string // with what it extends filled in
}

const (
	listColumns = "version, applied_at, after_seq, empty_books, name, actor, digest"
	allColumns  = listColumns + ", source, whole"
)

func (v *Version) listTargets() []any {
	return []any{&v.Number, &v.AppliedAt, &v.AfterSeq, &v.EmptyBooks, &v.Name, &v.Actor, &v.Digest}
}

func (v *Version) targets() []any { return append(v.listTargets(), &v.Source, &v.Text) }

// List gives every version, oldest first, without Source and Text.
func List(ctx context.Context, db postgres.DB) ([]*Version, error) {
	return postgres.Collect(ctx, db, (*Version).listTargets, `SELECT `+listColumns+` FROM rulebooks ORDER BY version`)
}

// Find gives one version, or nil.
func Find(ctx context.Context, db postgres.DB, number int32) (*Version, error) {
	return postgres.First(postgres.Collect(ctx, db, (*Version).targets, `SELECT `+allColumns+` FROM rulebooks WHERE version = $1`, number))
}

// Compile makes the rules that a version holds.
func (v *Version) Compile() (*ledger.Rulebook, error) {
	// Lines are those of the whole text, which `ledger rules show` prints, so messages name the version and not the file.
	rules, err := ledger.ParseWhole(fmt.Sprint("version ", v.Number), v.Text)
	if err != nil {
		// Not wrapped, since callers take a *ledger.Fault to be in the file that they were given.
		return nil, errors.New("this binary cannot read the stored rules, so run the one that applied them: " + err.Error())
	}
	rules.Name, rules.Version, rules.Source = v.Name, v.Number, v.Source
	return rules, nil
}

// Load finds and compiles a version that must exist.
func Load(ctx context.Context, db postgres.DB, number int32) (*ledger.Rulebook, error) {
	version, err := Find(ctx, db, number)
	if err != nil {
		return nil, err
	}
	if version == nil {
		return nil, fmt.Errorf("version %d of the rules is not stored", number)
	}
	return version.Compile()
}
