package verify

import (
	"context"

	"ledger/internal/finance/financials"
	"ledger/internal/ledger"
	"ledger/internal/store/rulebooks"
)

// version is a stored version of the rules, compiled.
type version struct {
	*rulebooks.Version
	rules *ledger.Rulebook
}

// rulebooks reads every version, and checks that it is still the text that was applied.
func (r *run) rulebooks(ctx context.Context) error {
	stored, err := rulebooks.List(ctx, r.tx)
	r.versions = map[int32]*version{}
	for _, v := range stored {
		rules, err := rulebooks.Load(ctx, r.tx, v.Number)
		if err != nil {
			return err
		}
		if rules.Digest != v.Digest {
			return fault("version %d of the rules does not match its digest: it was changed after it was applied", v.Number)
		}
		r.versions[v.Number] = &version{v, rules}
		r.receivable, r.Assets = financials.ReceivableOf(rules), rules.Assets
	}
	return err
}
