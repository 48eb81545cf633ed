package api

import (
	"context"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/finance/periods"
	"ledger/internal/store/approvals"
	"ledger/internal/store/postgres"
)

// admitManual refuses a manual entry that is dated in a closed month, and records the author of any other. Posting
// works while the database is unavailable, and that is safe: the entry is then late, and needs two approvals.
func (s *Server) admitManual(ctx context.Context, reading *decode.Reading, author string) error {
	if s.Circuit.Check() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := s.checkDate(ctx, reading)
	if err == nil {
		err = s.signAsAuthor(ctx, reading, author)
	}
	if postgres.Unavailable(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("a manual entry is published unchecked")
		return nil
	}
	return err
}

func (s *Server) checkDate(ctx context.Context, reading *decode.Reading) error {
	calendar, err := periods.Read(ctx, s.Pool)
	if err != nil || !reading.Dated || !calendar.IsClosed(reading.OccurredAt) {
		return err
	}
	// A client may be sending again what was booked before the close.
	if booked, err := dedup.Find(ctx, s.Pool, reading.Key); err != nil || booked != nil && reading.Repeats(&booked.Content) {
		return err
	}
	from, _ := calendar.Next().Dates()
	return problem(http.StatusConflict, "this entry is dated %s in %s, and the books are closed through %s: date it %s or later, "+
		"or reopen the month", reading.OccurredAt.In(calendar.Zone).Format(time.DateOnly), calendar.Zone, calendar.Last().Month, from)
}

func (s *Server) signAsAuthor(ctx context.Context, reading *decode.Reading, author string) error {
	if required, err := approvals.Required(ctx, s.Pool); err != nil || !required {
		return err
	}
	return approvals.Sign(ctx, s.Pool, approvals.Signature{Digest: reading.Digest(), Role: approvals.Author, Actor: author})
}
