package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

func showEvent(e *ledger.Event, rule *ledger.Type, outcome ledger.Outcome) Event {
	own := maps.Clone(e.More)
	for _, name := range []string{"from", "to", "unsettled"} {
		delete(own, name)
	}
	shown := Event{
		ID: e.ID, Source: e.Source, Outcome: outcome, Type: e.Type, PaymentID: e.Subject.PaymentID(), PayoutID: e.Subject.PayoutID(),
		Subject: showSubject(e.Subject), MerchantID: e.MerchantID, Processor: e.Processor, Reference: e.Reference,
		From: e.Text("from"), To: e.Text("to"), Currency: e.Currency, Amount: e.Amount, Fee: e.Fee, Unsettled: e.Int("unsettled"),
		Fields: own, Lines: each(e.Lines, showLine), IfShort: string(e.IfShort), Metadata: e.Metadata,
		PostedBy: e.PostedBy, ApprovedBy: e.ApprovedBy, Memo: e.Memo, OccurredAt: e.OccurredAt.UTC(),
	}
	if !rule.BooksFee(&e.Content) {
		shown.Fee, shown.UnbookedFee = 0, e.Fee
	}
	return shown
}

// showRecords converts idempotency records to events, each with its journal entries.
func (s *Server) showRecords(ctx context.Context, tx pgx.Tx, records ...*dedup.Record) (events []Event, err error) {
	entries, err := journal.OfEvents(ctx, tx, each(records, func(o *dedup.Record) int64 { return o.Number }))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		rules, err := s.Rules.Version(ctx, tx, record.RulesVersion)
		if err != nil {
			return nil, err
		}
		shown := showEvent(&record.Event, rules.Types[record.Type], record.Outcome)
		shown.DecidedAt, shown.RulesVersion = record.DecidedAt.UTC(), record.RulesVersion
		if record.Reversal != nil {
			shown.ReversedBy = EventKey(record.Reversal.Key())
		}
		for _, entry := range entries {
			if entry.EventNumber == record.Number {
				shown.Entries = append(shown.Entries, showEntry(entry))
			}
		}
		events = append(events, shown)
	}
	return events, nil
}

// showUnbooked converts letters to events, with as much as their messages say today.
func (s *Server) showUnbooked(ctx context.Context, tx pgx.Tx, letters ...*dlq.Letter) (events []Event, _ error) {
	const atOnce = 10 // a message can have a megabyte
	decoder := s.decoder()
	for some := range slices.Chunk(letters, atOnce) {
		whole, err := dlq.Load(ctx, tx, each(some, func(l *dlq.Letter) string { return l.ID }))
		if err != nil {
			return nil, err
		}
		for i, l := range some { // both are in the order of their arrival
			shown := Event{
				ID: l.Key.ID, Source: l.Key.Source, Outcome: l.Outcome(), Reason: l.Reason, Error: l.Error, LetterID: l.ID, Type: l.Type,
				PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(), Subject: showSubject(l.Subject),
				MerchantID: l.MerchantID, Currency: l.Currency, Amount: l.Amount, ReceivedAt: l.ReceivedAt.UTC(),
			}
			// Without its schema a message says no more than its letter does.
			if message := &whole[i].Message; !l.Redacted && s.Booker.Registry.Prepare(ctx, &decoder, message) == nil {
				reading := decoder.DecodeWith(message, decode.Defaults{Currency: l.Currency})
				said := showEvent(&reading.Event, reading.Rule, "")
				shown.Fee, shown.UnbookedFee, shown.Reference, shown.From, shown.To = said.Fee, said.UnbookedFee, said.Reference, said.From, said.To
				if reading.Readable() || reading.Dated {
					shown.OccurredAt = said.OccurredAt
				}
			}
			events = append(events, shown)
		}
	}
	return events, nil
}

func noEvent(id string) error {
	return problem(http.StatusNotFound, "no event %q has been read; if it has a CloudEvents source, give that too", id)
}

// ListEventSources implements ServerInterface.
func (s *Server) ListEventSources(w http.ResponseWriter, r *http.Request, id string) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		sources, err := dedup.Sources(ctx, tx, id, defaultLimit)
		return EventKeyList{Items: each(sources, func(source string) EventKey { return EventKey{ID: id, Source: source} })}, err
	})
}

// GetEvent implements ServerInterface.
func (s *Server) GetEvent(w http.ResponseWriter, r *http.Request, id string, params GetEventParams) {
	var wait time.Duration
	if params.Wait != "" {
		var err error
		if wait, err = time.ParseDuration(params.Wait); err != nil || wait < 0 || wait > longestWait {
			fail(w, r, problem(http.StatusBadRequest, "wait is %q: give a duration such as 5s, up to 60s", params.Wait))
			return
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait+requestTimeout)
	defer cancel()

	// No connection is held between polls, so many waiting clients do not exhaust the pool.
	var found *Event
	var err error
	look := func() {
		err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			if found, err = s.findEvent(ctx, tx, ledger.Key{ID: id, Source: params.Source}); err != nil || found == nil || found.PostedBy == "" {
				return err
			}
			calendar, err := periods.Read(ctx, tx)
			if err == nil {
				dateEntries(calendar, found.Entries)
			}
			return err
		})
	}
	deadline := time.Now().Add(wait)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if params.Wait == "" {
			look()
		} else if busy := s.gates.polls.pass(ctx, look); busy != nil {
			err = busy
		}
		if err != nil || found != nil && found.Outcome != ledger.Waiting || !time.Now().Before(deadline) || closed(s.Stopping) {
			break
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
	if err == nil && found == nil {
		err = noEvent(id)
	}
	answer(w, r, http.StatusOK, func(context.Context) (any, error) { return found, err })
}

// findEvent returns a key's outcome: from its idempotency record, or else from the letter closest to being booked.
func (s *Server) findEvent(ctx context.Context, tx pgx.Tx, key ledger.Key) (*Event, error) {
	record, err := dedup.Find(ctx, tx, key)
	if err != nil {
		return nil, err
	}
	letters, err := dlq.List(ctx, tx, dlq.Filter{Key: key}, 0, defaultLimit)
	if err != nil {
		return nil, err
	}
	var shown *Event
	if record != nil {
		owned, err := s.showRecords(ctx, tx, record)
		if err != nil {
			return nil, err
		}
		shown = &owned[0]
		if shown.DecidedAgainAs, err = secondKey(ctx, tx, record); err != nil {
			return nil, err
		}
	}
	for _, state := range []dlq.State{dlq.Waiting, dlq.Open, dlq.Discarded} {
		if at := slices.IndexFunc(letters, func(l *dlq.Letter) bool { return l.State == state }); shown == nil && at >= 0 {
			unbooked, err := s.showUnbooked(ctx, tx, letters[at])
			if err != nil {
				return nil, err
			}
			shown = &unbooked[0]
		}
	}
	if shown == nil {
		ignored, err := dedup.FindIgnored(ctx, tx, key)
		if err != nil || ignored == nil {
			return nil, err
		}
		shown = &Event{ID: key.ID, Source: key.Source, Outcome: ledger.Ignored, Type: ignored.Type, DecidedAt: ignored.DecidedAt.UTC()}
	}
	shown.DeadLetters, err = showLetters(ctx, tx, slices.DeleteFunc(letters, func(l *dlq.Letter) bool { return l.DeadAt.IsZero() })...)
	return shown, err
}

// secondKey gives the key under which an event was decided again, if it was.
func secondKey(ctx context.Context, tx pgx.Tx, record *dedup.Record) (EventKey, error) {
	if record.Reference == "" {
		return EventKey{}, nil
	}
	key := record.Again()
	if again, err := dedup.Find(ctx, tx, key); err != nil || again != nil {
		return EventKey(key), err
	}
	if letters, err := dlq.List(ctx, tx, dlq.Filter{Key: key}, 0, 1); err != nil || len(letters) > 0 {
		return EventKey(key), err
	}
	return EventKey{}, nil
}
