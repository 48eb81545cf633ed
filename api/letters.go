package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"ledger/internal/broker"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

func showLetter(l *dlq.Letter) Letter {
	return Letter{
		ID: l.ID, State: l.State, Outcome: l.Outcome(), Reason: l.Reason, Error: l.Error, Attempts: l.Attempts,
		EventID: l.Key.ID, Source: l.Key.Source, Type: l.Type, PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(),
		Subject: showSubject(l.Subject), MerchantID: l.MerchantID, Amount: l.Amount, Currency: l.Currency, Reference: l.Reference,
		Topic: l.Topic, Partition: l.Partition, Offset: l.Offset,
		ReceivedAt: l.ReceivedAt.UTC(), NextTryAt: l.NextTryAt.UTC(), DeadAt: l.DeadAt.UTC(), ClosedAt: l.ClosedAt.UTC(),
		OccurredAt: l.OccurredAt.UTC(), Corrected: l.Corrected, Superseded: l.Superseded, Redacted: l.Redacted,
	}
}

// showLetters gives a letter that was replaced the content that was booked. What it stores stays that of its own
// message, by which a copy of that message is known.
func showLetters(ctx context.Context, db postgres.DB, letters ...*dlq.Letter) ([]Letter, error) {
	var ids []string
	for _, l := range letters {
		if l.Replaced() {
			ids = append(ids, l.Key.ID)
		}
	}
	records, err := dedup.Load(ids).From(ctx, db)
	return each(letters, func(l *dlq.Letter) Letter {
		if !l.Replaced() {
			return showLetter(l)
		}
		booked := *l
		booked.Summary = dlq.Summary{Key: l.Key} // a correction may be ignored, and book nothing
		if at := slices.IndexFunc(records, func(r *dedup.Record) bool { return r.Key == l.Key }); at >= 0 {
			r := records[at]
			booked.Type, booked.Subject, booked.MerchantID, booked.OccurredAt = r.Type, r.Subject, r.MerchantID, r.OccurredAt
			booked.Amount, booked.Currency, booked.Reference = r.Amount, r.Currency, r.Reference
		}
		return showLetter(&booked)
	}), err
}

func showBytes(raw []byte) Bytes {
	unprintable := func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\r' && c != '\t' }
	if utf8.Valid(raw) && !bytes.ContainsFunc(raw, unprintable) {
		return Bytes{Text: string(raw)}
	}
	return Bytes{Hex: hex.EncodeToString(raw)}
}

func showStep(s *history.Step) Step {
	return Step{
		At: s.At.UTC(), Action: string(s.Action), Target: s.Target, Actor: s.Actor, Note: s.Note, Outcome: s.Outcome,
		Reason: s.Reason, Error: s.Error, Correction: showBytes(s.Correction), EventID: s.EventID, JobID: s.JobID,
	}
}

func (s *Server) readFilter(params SummarizeLettersParams) (dlq.Filter, error) {
	filter := dlq.Filter{
		State:  cmp.Or(dlq.State(strings.ToLower(string(params.State))), dlq.Open),
		Reason: ledger.Reason(strings.ToLower(string(params.Reason))),
	}
	if params.PaymentID != "" {
		filter.Subject = ledger.Subject{Kind: ledger.PaymentKind, ID: params.PaymentID}
	}
	if kind, id, _ := strings.Cut(params.Subject, ":"); params.Subject != "" {
		if kind == "" || id == "" || params.PaymentID != "" {
			return filter, problem(http.StatusBadRequest, "subject is %q: give KIND:ID, such as gift_card:G1, and no payment_id", params.Subject)
		}
		filter.Subject = ledger.Subject{Kind: kind, ID: id}
	}
	if rules := s.Rules.Last(); params.MerchantID != "" {
		// The account has an index. Under later rules, though, a letter may have it under another name, or have none.
		if filter.Account = rules.Merchant().Name(params.MerchantID); rules.Version > 1 {
			filter.MerchantID = params.MerchantID
		}
	}
	if states := []dlq.State{dlq.Open, dlq.Waiting, dlq.Resolved, dlq.Discarded}; !slices.Contains(states, filter.State) {
		return filter, problem(http.StatusBadRequest, "state is %q: give one of %v", params.State, states)
	}
	if filter.Reason != "" && !slices.Contains(ledger.Reasons, filter.Reason) {
		return filter, problem(http.StatusBadRequest, "reason is %q: give one of %v", params.Reason, ledger.Reasons)
	}
	if !storable(params.PaymentID + params.Subject + params.MerchantID) {
		return filter, problem(http.StatusBadRequest, "an id cannot contain NUL")
	}
	var sinceErr, untilErr error
	filter.Since, sinceErr = ParseMoment("since", params.Since)
	filter.Until, untilErr = ParseMoment("until", params.Until)
	return filter, cmp.Or(sinceErr, untilErr)
}

// ListLetters implements ServerInterface.
func (s *Server) ListLetters(w http.ResponseWriter, r *http.Request, params ListLettersParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		filter, err := s.readFilter(SummarizeLettersParams{
			State: params.State, Reason: params.Reason, PaymentID: params.PaymentID, Subject: params.Subject,
			MerchantID: params.MerchantID, Since: params.Since, Until: params.Until,
		})
		if err := cmp.Or(pageErr, err); err != nil {
			return nil, err
		}
		filter.Reference = params.Reference
		letters, more, err := dlq.Page(ctx, tx, filter, page.After, page.limit)
		next := nextCursor(letters, more, func(last *dlq.Letter) cursor { return cursor{After: last.Arrival} })
		items, showErr := showLetters(ctx, tx, letters...)
		return LetterList{Items: items, Next: next}, cmp.Or(err, showErr)
	})
}

// SummarizeLetters implements ServerInterface.
func (s *Server) SummarizeLetters(w http.ResponseWriter, r *http.Request, params SummarizeLettersParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		filter, err := s.readFilter(params)
		if err != nil {
			return nil, err
		}
		return summarize(ctx, tx, filter)
	})
}

func summarize(ctx context.Context, tx pgx.Tx, filter dlq.Filter) (summary Summary, err error) {
	if err := tx.QueryRow(ctx, `SELECT now()`).Scan(&summary.AsOf); err != nil {
		return summary, err
	}
	summary.AsOf = summary.AsOf.UTC()
	totals, err := dlq.Summarize(ctx, tx, filter)
	for i, total := range totals {
		if i == 0 || total.Reason != totals[i-1].Reason {
			summary.Items = append(summary.Items, ReasonSummary{Reason: total.Reason, Oldest: total.Oldest.UTC(), Stuck: map[string]Total{}})
		}
		item := &summary.Items[len(summary.Items)-1]
		item.Count, summary.Count = item.Count+total.Count, summary.Count+total.Count
		if total.Currency == "" {
			item.WithoutAmount += total.Count
		} else {
			item.Stuck[total.Currency] = &total.Amount
		}
	}
	return summary, err
}

func findLetter(ctx context.Context, db postgres.DB, id string) (*dlq.Letter, error) {
	letter, err := dlq.Find(ctx, db, id)
	if err == nil && letter == nil {
		err = problem(http.StatusNotFound, "there is no dead letter %q", id)
	}
	return letter, err
}

// GetLetter implements ServerInterface.
func (s *Server) GetLetter(w http.ResponseWriter, r *http.Request, id string, params GetLetterParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(nil, params.Cursor)
		if err != nil {
			return nil, err
		}
		letter, err := findLetter(ctx, tx, id)
		if err != nil {
			return nil, err
		}
		steps, more, stepsErr := history.Of(ctx, tx, id, page.After)
		one, err := showLetters(ctx, tx, letter)
		if err := cmp.Or(stepsErr, err); err != nil {
			return nil, err
		}
		shown, decoder := one[0], s.decoder()
		shown.Memo = decoder.Decode(&letter.Message).Memo
		shown.Key, shown.Value, shown.History = showBytes(letter.Message.Key), showBytes(letter.Message.Value), each(steps, showStep)
		shown.Next = nextCursor(steps, more, func(last *history.Step) cursor { return cursor{After: last.ID} })
		shown.Headers = each(letter.Message.Headers, func(h broker.Header) Header { return Header{Name: h.Name, Value: showBytes(h.Value)} })
		if letter.AwaitsApproval() {
			calendar, err := periods.Read(ctx, tx)
			if err != nil {
				return nil, err
			}
			shown.Date, shown.Late = calendar.DateOf(&journal.Entry{Seq: calendar.Head.Seq + 1, OccurredAt: letter.OccurredAt})
		}
		if (letter.Reason == ledger.Conflict || letter.Reason == ledger.Changed) && letter.State != dlq.Resolved && !letter.Redacted {
			shown.Conflict, err = s.conflictOf(ctx, tx, letter)
		}
		return shown, err
	})
}

// GetLetterBytes implements ServerInterface.
func (s *Server) GetLetterBytes(w http.ResponseWriter, r *http.Request, id string) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	letter, err := findLetter(ctx, s.Pool, id)
	if err == nil && letter.Redacted {
		err = problem(http.StatusGone, "the letter's bytes were redacted")
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(letter.Message.Value)
}
