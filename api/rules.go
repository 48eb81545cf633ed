package api

import (
	"context"
	_ "embed"
	"maps"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/rulebooks"
)

// RulebookSchema is the JSON Schema of a rulebook, for editors.
//
//go:embed rulebook.schema.json
var RulebookSchema []byte

// GetRules implements ServerInterface.
func (s *Server) GetRules(w http.ResponseWriter, r *http.Request) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		versions, err := rulebooks.List(ctx, tx)
		if err != nil {
			return nil, err
		}
		rules, err := s.Rules.Version(ctx, tx, versions[len(versions)-1].Number)
		if err != nil {
			return nil, err
		}
		return Rules{
			Version: rules.Version, Name: rules.Name, Assets: rules.Assets, Types: slices.Sorted(maps.Keys(rules.Types)),
			Subjects: each(rules.Kinds, func(k *ledger.Kind) string { return k.Name }), Versions: each(versions, ShowRulesVersion),
		}, nil
	})
}

// ShowRulesVersion converts a stored version to its API form.
func ShowRulesVersion(v *rulebooks.Version) RulesVersion {
	return RulesVersion{Version: v.Number, Name: v.Name, AppliedAt: v.AppliedAt.UTC(), AfterSeq: v.AfterSeq, Actor: v.Actor, Digest: v.Digest}
}
