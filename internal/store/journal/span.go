package journal

import (
	"context"
	"math/big"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Holds reports whether the view counts an entry.
func (v View) Holds(e *Entry) bool {
	return e.Seq <= v.Seq && (v.EffectiveAt.IsZero() || !e.OccurredAt.After(v.EffectiveAt))
}

// Span is the entries that one view counts and an earlier one does not. With no Opening, it is all of Closing.
//
// If Opening ends at an earlier seq, the span also has late entries: they occurred by Opening's time, and were booked
// after its seq.
type Span struct{ Opening, Closing View }

// Holds reports whether an entry is in the span.
func (s Span) Holds(e *Entry) bool { return s.Closing.Holds(e) && !s.Opening.Holds(e) }

func (s Span) args() pgx.NamedArgs {
	last := s.Closing.EffectiveAt
	if last.IsZero() {
		last = ledger.EndOfTime
	}
	return pgx.NamedArgs{"opening_seq": s.Opening.Seq, "moment": s.Opening.EffectiveAt, "closing_seq": s.Closing.Seq,
		"from": s.Opening.EffectiveAt.Add(ledger.Instant), "to": last.Add(ledger.Instant)}
}

// mayHold is SQL for whether a stretch may have entries of the span.
const mayHold = `lower(disorder) < @to AND (upper(disorder) >= @from OR last_seq > @opening_seq) AND last_seq - 256 < @closing_seq`

// Skip gives the last seq, from past on, through which the span has no entry.
func (s Span) Skip(ctx context.Context, db postgres.DB, past int64) (seq int64, err error) {
	args := s.args()
	args["past"] = past
	err = db.QueryRow(ctx, `SELECT greatest(@past::bigint, coalesce(
		(SELECT last_seq - 256 FROM stretches WHERE last_seq > @past AND `+mayHold+` ORDER BY last_seq LIMIT 1),
		(SELECT max(last_seq) FROM stretches)))`, args).Scan(&seq)
	return seq, err
}

// skipFrom is Skip for a statement, which may be read backward.
func (s Span) skipFrom(ctx context.Context, db postgres.DB, from Place) (Place, error) {
	if !from.NewestFirst {
		past, err := s.Skip(ctx, db, max(from.Seq-1, 0))
		if past >= from.Seq {
			from = Place{Seq: past + 1}
		}
		return from, err
	}
	if from.Seq == 0 {
		from.Seq = s.Closing.Seq + 1
	}
	args := s.args()
	args["seq"] = min(from.Seq, s.Closing.Seq)
	var last int64
	err := db.QueryRow(ctx, `SELECT CASE WHEN @seq > coalesce(max(last_seq), 0) THEN @seq ELSE coalesce(
		(SELECT last_seq FROM stretches WHERE last_seq < @seq + 256 AND `+mayHold+` ORDER BY last_seq DESC LIMIT 1), 0) END
		FROM stretches`, args).Scan(&last)
	if last < from.Seq {
		from = Place{Seq: last + 1, NewestFirst: true}
	}
	return from, err
}

// Rolled is a balance at a span's end, with what it was before the span.
type Rolled struct {
	*Balance
	Opening *Balance
}

// Balances is List for both ends of a span.
func (s Span) Balances(ctx context.Context, db postgres.DB, filter Filter, limit int) ([]Rolled, error) {
	closing, err := List(ctx, db, s.Closing, filter, limit)
	var opening []*Balance // each is among the closing ones, or after them
	if err == nil && s.Opening.Seq > 0 {
		opening, err = List(ctx, db, s.Opening, filter, limit)
	}
	return postgres.Column(closing, func(b *Balance) Rolled {
		rolled := Rolled{b, &Balance{BalanceKey: b.BalanceKey}}
		if len(opening) > 0 && opening[0].BalanceKey == b.BalanceKey {
			rolled.Opening, opening = opening[0], opening[1:]
		}
		return rolled
	}), err
}

// Running is an account's debits less its credits in each currency, as far as its statement has been read.
type Running map[string]*big.Int

// RunningOf begins a statement with the balances at the end that it is read from.
func RunningOf(balances []*Balance) Running {
	running := Running{}
	for _, b := range balances {
		running[b.Currency] = new(big.Int).Sub(&b.Debits, &b.Credits)
	}
	return running
}

// Clone makes a copy that moves on by itself.
func (r Running) Clone() Running {
	clone := make(Running, len(r))
	for currency, net := range r {
		clone[currency] = new(big.Int).Set(net)
	}
	return clone
}

// pass gives a line its balance, and moves on past it.
func (r Running) pass(line *StatementLine, newestFirst bool) {
	if r[line.Currency] == nil {
		r[line.Currency] = new(big.Int)
	}
	net, amount := r[line.Currency], big.NewInt(line.Amount)
	line.Balance = &Balance{BalanceKey: line.Balance.BalanceKey}
	if newestFirst {
		line.Balance.Debits.Set(net)
		net.Sub(net, amount)
	} else {
		line.Balance.Debits.Set(net.Add(net, amount))
	}
}

// maxPageLines bounds the memory of a page of a span's statement, by the lines of its entries.
const maxPageLines = 10_000

// Statement gives a page of an account's lines in the span, from a place on. It may be short, though more follow.
// The stored balances count entries outside the span too, so those of the lines come from running, which moves on.
func (s Span) Statement(
	ctx context.Context, db postgres.DB, key ledger.BalanceKey, from Place, running Running, limit int,
) (lines []StatementLine, more bool, err error) {
	size := 0
	for more = true; more; {
		if from, err = s.skipFrom(ctx, db, from); err != nil {
			return nil, false, err
		}
		var read []StatementLine
		if read, more, err = Statement(ctx, db, s.Closing, key, from, max(limit+1, StretchEntries)); err != nil {
			return nil, false, err
		}
		for _, line := range read {
			if from.Seq, from.Nth = line.Seq, line.Nth; !s.Holds(line.Entry) {
				continue
			}
			if len(lines) == limit || size > maxPageLines {
				return lines, true, nil
			}
			running.pass(&line, from.NewestFirst)
			lines, size = append(lines, line), size+len(line.Amounts)
		}
	}
	return lines, false, nil
}
