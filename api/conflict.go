package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// conflictOf compares a letter's event with the booked event that has the same key or reference.
func (s *Server) conflictOf(ctx context.Context, tx pgx.Tx, letter *dlq.Letter) (*Conflict, error) {
	decoder := s.decoder()
	if err := s.Booker.Registry.Prepare(ctx, &decoder, &letter.Message); err != nil {
		return nil, problem(http.StatusServiceUnavailable, "%v", err)
	}
	defaults := decode.Defaults{Currency: letter.Currency}
	sent := decoder.DecodeWith(&letter.Message, defaults)
	record, err := dedup.Find(ctx, tx, letter.Key)
	if err == nil && record == nil && sent.Rule.OwnsReference(&sent.Content) {
		record, err = referenceRecord(ctx, tx, &sent.Content)
	}
	if err != nil || record == nil {
		return nil, err
	}
	// As in booking, the two are compared under the rules of the one that is booked.
	if decoder.Rules, err = s.Rules.Version(ctx, tx, record.RulesVersion); err != nil {
		return nil, err
	}
	if then := decoder.DecodeWith(&letter.Message, defaults); then.Readable() {
		sent = then
	}
	booked, err := s.showRecords(ctx, tx, record)
	if err != nil {
		return nil, err
	}
	return &Conflict{
		Booked: booked[0], Sent: showEvent(&sent.Event, sent.Rule, letter.Outcome()), Fields: sent.Rule.Differences(&sent.Content, &record.Content),
	}, nil
}

func referenceRecord(ctx context.Context, tx pgx.Tx, c *ledger.Content) (*dedup.Record, error) {
	p, err := totals.Find(ctx, tx, c.Subject)
	if err != nil || p == nil {
		return nil, err
	}
	records, err := dedup.LoadReferenced([]dedup.Reference{{PaymentNumber: p.Number, Name: c.Reference}}).From(ctx, tx)
	slices.Reverse(records) // a reference that was undone may have been used again
	return postgres.First(slices.DeleteFunc(records, func(record *dedup.Record) bool {
		return record.Type != c.Type || record.Outcome != ledger.Applied || record.Reversal != nil
	}), err)
}
