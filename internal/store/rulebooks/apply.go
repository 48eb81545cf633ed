package rulebooks

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/internal/store/settings"
)

// Change is a rulebook to store, and who asks for that.
type Change struct {
	Rules *ledger.Rulebook
	Actor string
	Note  string
}

// Begin starts the transaction that Apply and Adopt need. Each of its queries sees what has committed by then.
var Begin = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}

// Apply stores rules as the next version, unless they are in force already. It returns the version that then holds.
// If they cannot read what earlier versions stored, the error is a *ledger.Fault.
func Apply(ctx context.Context, tx pgx.Tx, change Change) (version *Version, stored bool, err error) {
	// Checking once before the lock compiles the earlier versions, so that booking does not wait for that.
	var earlier Cache
	versions, err := List(ctx, tx)
	if err == nil {
		err = checkFollows(ctx, tx, change.Rules, versions, &earlier)
	}
	if err == nil {
		versions, err = listLocked(ctx, tx)
	}
	if err != nil {
		return nil, false, err
	}
	if last := versions[len(versions)-1]; last.Digest == change.Rules.Digest {
		return last, false, nil
	}
	if err := checkFollows(ctx, tx, change.Rules, versions, &earlier); err != nil {
		return nil, false, err
	}
	if version, err = insert(ctx, tx, change); err != nil {
		return nil, false, err
	}
	if err := settings.RefuseOlderBinaries(ctx, tx); err != nil {
		return nil, false, err
	}
	return version, true, history.Append(ctx, tx, history.Step{
		At: version.AppliedAt, Action: history.ApplyRules, Target: fmt.Sprint("rules/", version.Number), Actor: change.Actor,
		Note: strings.TrimSpace(fmt.Sprintf("%s (%s, after entry %d)", change.Note, version.Name, version.AfterSeq)),
	})
}

// listLocked waits for the bookings under way, and keeps new ones out until the transaction ends. So a version
// begins at one point in the journal, for every instance.
func listLocked(ctx context.Context, tx pgx.Tx) ([]*Version, error) {
	if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '15s'; SET LOCAL idle_in_transaction_session_timeout = '15s';
		LOCK head IN EXCLUSIVE MODE`); err != nil {
		return nil, err
	}
	versions, err := List(ctx, tx)
	if err == nil && len(versions) == 0 {
		err = errNoRules
	}
	return versions, err
}

func anyEvent(ctx context.Context, tx pgx.Tx) (found bool, err error) {
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM events)`).Scan(&found)
	return found, err
}

// checkFollows compares rules with every version that may have stored something, the newest first.
func checkFollows(ctx context.Context, tx pgx.Tx, rules *ledger.Rulebook, versions []*Version, cache *Cache) error {
	if used, err := anyEvent(ctx, tx); err != nil || !used {
		return err
	}
	for _, version := range slices.Backward(versions) {
		earlier, err := cache.Version(ctx, tx, version.Number)
		if err == nil {
			err = rules.CanFollow(earlier)
		}
		if err != nil || version.EmptyBooks {
			return err
		}
	}
	return nil
}

func insert(ctx context.Context, tx pgx.Tx, change Change) (*Version, error) {
	rules := change.Rules
	// The first version also stands for all that was booked before rules were stored.
	return postgres.First(postgres.Collect(ctx, tx, (*Version).targets, `INSERT INTO rulebooks (`+allColumns+`)
		SELECT last + 1, clock_timestamp(), CASE last WHEN 0 THEN 0 ELSE seq END, last = 0 OR NOT EXISTS (SELECT FROM events),
			$1, $2, $3, $4, $5
		FROM head, (SELECT coalesce(max(version), 0) AS last FROM rulebooks) AS versions RETURNING `+allColumns,
		filepath.Base(rules.Name), change.Actor, rules.Digest, rules.Source, rules.Text))
}

// ErrNotStored refuses a start with rules that the books do not have.
var ErrNotStored = errors.New("these rules are not a stored version")

// Adopt holds a start to the rules that it names. They are stored if the books are new and have never been given any.
// Otherwise they must be one of the stored versions, though not always the last.
func Adopt(ctx context.Context, tx pgx.Tx, change Change) error {
	first, err := settings.Remember(ctx, tx, "first_rules", change.Rules.Digest)
	if err != nil {
		return err
	}
	isStored := func(v *Version) bool { return v.Digest == change.Rules.Digest }
	// The usual start finds them, and need not pause the other instances.
	versions, err := List(ctx, tx)
	if err != nil || slices.ContainsFunc(versions, isStored) {
		return err
	}
	if versions, err = listLocked(ctx, tx); err != nil || slices.ContainsFunc(versions, isStored) {
		return err
	}
	used, err := anyEvent(ctx, tx)
	if err != nil {
		return err
	}
	if used || len(versions) > 1 || first != change.Rules.Digest {
		return ErrNotStored
	}
	_, _, err = Apply(ctx, tx, change)
	return err
}

// Init stores the first version in a database that has none. That is the one built into schema 1 if its binary has
// decided anything there, or is to go on running. Otherwise it is the standard rules.
func Init(ctx context.Context, tx pgx.Tx, actor string, forSchema1 bool) error {
	var hasRules, used bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM rulebooks), EXISTS (SELECT FROM events) OR EXISTS (SELECT FROM letters)`).
		Scan(&hasRules, &used)
	if err != nil || hasRules {
		return err
	}
	rules := ledger.Standard()
	if used || forSchema1 {
		rules, err = ledger.Schema1()
	} else {
		err = settings.RefuseOlderBinaries(ctx, tx)
	}
	if err == nil {
		_, err = insert(ctx, tx, Change{Rules: rules, Actor: actor})
	}
	return err
}

// Update reads the last version's file again, over this binary's shipped rulebooks, and stores the result if that differs.
func Update(ctx context.Context, tx pgx.Tx, actor string) error {
	versions, err := List(ctx, tx)
	if err != nil {
		return err
	}
	last, err := Find(ctx, tx, versions[len(versions)-1].Number)
	if err != nil {
		return err
	}
	var rules *ledger.Rulebook
	if last.Source == "" {
		rules, err = ledger.Shipped(last.Name)
	} else {
		rules, err = ledger.Parse(last.Name, []byte(last.Source))
	}
	if err != nil || rules.Digest == last.Digest {
		return err
	}
	if versions, err = listLocked(ctx, tx); err != nil || versions[len(versions)-1].Number != last.Number {
		return err // whoever applied rules meanwhile has the last word
	}
	_, _, err = Apply(ctx, tx, Change{Rules: rules, Actor: actor, Note: "the shipped rules have changed"})
	return err
}
