package postgres

import (
	"github.com/jackc/pgx/v5/pgtype"

	"ledger/internal/ledger"
)

// SubjectColumn is where a subject's stored id is scanned.
type SubjectColumn ledger.Subject

// ScanText implements pgtype.TextScanner.
func (s *SubjectColumn) ScanText(id pgtype.Text) error {
	*s = SubjectColumn(ledger.StoredSubject(id.String, false))
	return nil
}

// PayoutColumn is where the column payout is scanned. It must come after the id.
type PayoutColumn ledger.Subject

// ScanBool implements pgtype.BoolScanner.
func (s *PayoutColumn) ScanBool(payout pgtype.Bool) error {
	if payout.Bool && s.ID != "" {
		s.Kind = ledger.PayoutKind
	}
	return nil
}
