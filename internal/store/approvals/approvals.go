// Package approvals stores whether manual entries need a second operator, and who has signed each one.
package approvals

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/internal/store/settings"
)

// The choice belongs to the books, so that no instance can book what another would hold back.
const setting = "require_approval"

// Required reports whether manual entries need approval.
func Required(ctx context.Context, db postgres.DB) (bool, error) {
	value, err := settings.Get(ctx, db, setting)
	return value == "true", err
}

// Require turns approval on or off. A change goes on the audit trail.
func Require(ctx context.Context, tx pgx.Tx, required bool) error {
	if was, err := Required(ctx, tx); err != nil || was == required {
		return err
	}
	if err := cmp.Or(settings.Replace(ctx, tx, setting, strconv.FormatBool(required)), settings.RefuseOlderBinaries(ctx, tx)); err != nil {
		return err
	}
	return history.Append(ctx, tx, history.Step{
		At: time.Now(), Action: history.Configure, Target: "settings/" + setting, Actor: "--require-approval",
		Note: strconv.FormatBool(required),
	})
}

// Role is what a signature says.
type Role string

// The roles.
const (
	Author   Role = "author"
	Approver Role = "approver"
	Ledger   Role = "ledger" // the ledger wrote the entry itself, for an import, so it is not manual
)

// Signature ties a name to the digest of an event's key and content. Only the ledger writes one, for a token that it
// has checked.
type Signature struct {
	Digest string
	Role   Role
	Actor  string
}

// Anonymous is the name of whoever calls an instance that has no tokens. That may be anybody, so it signs nothing.
const Anonymous = "local"

// Sign stores signatures.
func Sign(ctx context.Context, db postgres.DB, signatures ...Signature) error {
	signatures = slices.DeleteFunc(slices.Clone(signatures), func(s Signature) bool { return s.Actor == Anonymous })
	if len(signatures) == 0 {
		return nil
	}
	return postgres.Send(ctx, db, `INSERT INTO signatures SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ON CONFLICT DO NOTHING`,
		postgres.Column(signatures, func(s Signature) string { return s.Digest }),
		postgres.Column(signatures, func(s Signature) string { return string(s.Role) }),
		postgres.Column(signatures, func(s Signature) string { return s.Actor }))
}

// Load finds the signatures of some digests.
func Load(ctx context.Context, db postgres.DB, digests []string) ([]*Signature, error) {
	if len(digests) == 0 {
		return nil, nil
	}
	return postgres.Collect(ctx, db, func(s *Signature) []any { return []any{&s.Digest, &s.Role, &s.Actor} },
		`SELECT digest, role, actor FROM signatures WHERE digest = ANY($1) ORDER BY digest, role, actor`, digests)
}

// Signatures are those of one entry.
type Signatures []Signature

// Names lists who has signed in a role.
func (s Signatures) Names(role Role) (names []string) {
	for _, signature := range s {
		if signature.Role == role {
			names = append(names, signature.Actor)
		}
	}
	return names
}

// Has reports whether somebody has signed in a role.
func (s Signatures) Has(role Role, actor string) bool {
	return slices.ContainsFunc(s.Names(role), func(name string) bool { return strings.EqualFold(name, actor) })
}

// Approvers lists those who have approved the entry and did not write it.
func (s Signatures) Approvers() []string {
	return slices.DeleteFunc(s.Names(Approver), func(name string) bool { return s.Has(Author, name) })
}

// Suffice reports whether a second operator has approved the entry. Where no author is known, any operator may have
// written it, so only two approvals show that.
func (s Signatures) Suffice() bool { return len(s.Approvers())+min(len(s.Names(Author)), 1) >= 2 }
