package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/store/journal"
)

const publishTimeout = 5 * time.Second

// PostEvent implements ServerInterface. It works while the database is unavailable.
func (s *Server) PostEvent(w http.ResponseWriter, r *http.Request) {
	body, read := readBody(w, r)
	if !read {
		return
	}
	answer(w, r, http.StatusAccepted, func(ctx context.Context) (any, error) {
		message := broker.Message{Value: body}
		reading, err := s.readPosted(ctx, &message)
		if err != nil {
			return nil, err
		}
		if reading.Rule != nil && reading.Rule.OperatorOnly {
			if err := callerOf(r).needs("posting "+reading.Type, operator); err != nil {
				return nil, err
			}
			message.Headers = []broker.Header{{Name: decode.PostedByHeader, Value: []byte(actor(r))}}
			if reading, err = s.readPosted(ctx, &message); err != nil {
				return nil, err
			}
		}
		if reading.Refusal != nil && !reading.NeedsCurrency() {
			return nil, refused(reading.Refusal)
		}
		if refusal := s.checkAccounts(ctx, reading.Lines); refusal != nil {
			return nil, refused(refusal)
		}
		if reading.Rule != nil && reading.Rule.Manual {
			if err := s.admitManual(ctx, &reading, actor(r)); err != nil {
				return nil, err
			}
		}
		place, err := s.publish(ctx, message, reading.PartitionKey())
		if err != nil {
			return nil, err
		}
		accepted := Accepted{ID: reading.ID, Source: reading.Source, Topic: s.Topic}
		if place != nil {
			accepted.Partition, accepted.Offset = &place.Partition, &place.Offset
		}
		return accepted, nil
	})
}

// publish returns once the broker has a message.
func (s *Server) publish(ctx context.Context, message broker.Message, key string) (*outbox.Place, error) {
	if key != "" {
		message.Key = []byte(key)
	}
	// A client that hangs up does not cancel this: Kafka's client would fail the other posts in the same batch.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	result := s.Events.Send(ctx, outbox.Message{Topic: s.Topic, Message: message})
	if result.Err != nil {
		return nil, notPublished(ctx, result.Err)
	}
	return result.Place, nil
}

// decisive reads a message. Of several events it gives one that is refused, else one that needs an operator, else the first.
func decisive(decoder decode.Settings, message *broker.Message) decode.Reading {
	parts := decoder.Parts(message)
	refused := slices.IndexFunc(parts, func(p decode.Part) bool { return p.Reading.Refusal != nil && !p.Reading.NeedsCurrency() })
	guarded := slices.IndexFunc(parts, func(p decode.Part) bool { return p.Reading.Rule != nil && p.Reading.Rule.OperatorOnly })
	if refused >= 0 {
		return parts[refused].Reading
	}
	return parts[max(guarded, 0)].Reading
}

// decoder reads messages under the rules that this instance last saw.
func (s *Server) decoder() decode.Settings {
	decoder := s.Booker.Decoder
	decoder.Rules = s.Rules.Last()
	return decoder
}

// readPosted asks for newer rules before it lets an event be refused, since they may have been applied a moment ago.
func (s *Server) readPosted(ctx context.Context, message *broker.Message) (decode.Reading, error) {
	reading := decisive(s.decoder(), message)
	if reading.Refusal == nil || reading.NeedsCurrency() || reading.Refusal.Reason == ledger.Malformed {
		return reading, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := s.Circuit.Check()
	if err == nil {
		_, err = s.Rules.Current(ctx, s.Pool)
	}
	if err != nil {
		// An instance that has never seen the rules cannot say that a type is unknown.
		if s.Rules.Last().Version == 0 && reading.Refusal.Reason == ledger.UnknownType {
			return reading, err
		}
		return reading, nil
	}
	decoder := s.decoder()
	if reading = decisive(decoder, message); reading.Refusal == nil || decoder.Rules.Version == 1 {
		return reading, nil
	}

	// A producer may be sending again what earlier rules have booked.
	record, err := dedup.Find(ctx, s.Pool, reading.Key)
	if err != nil || record == nil {
		return reading, err
	}
	if decoder.Rules, err = s.Rules.Version(ctx, s.Pool, record.RulesVersion); err != nil {
		return reading, err
	}
	if then := decoder.DecodeWith(message, decode.Defaults{Currency: record.Currency}); then.Events < 2 && then.Repeats(&record.Content) {
		return then, nil
	}
	return reading, nil
}

// checkAccounts refuses a line that would open an ill-formed account. If the database cannot say, booking decides.
func (s *Server) checkAccounts(ctx context.Context, lines []ledger.Line) *ledger.Refusal {
	odd := slices.DeleteFunc(each(lines, func(line ledger.Line) string { return line.Account }), ledger.WellFormed)
	if len(odd) == 0 || s.Circuit.Check() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	existing, err := journal.Existing(ctx, s.Pool, odd)
	if at := slices.IndexFunc(odd, func(account string) bool { return !slices.Contains(existing, account) }); err == nil && at >= 0 {
		return ledger.IllFormed(odd[at])
	}
	return nil
}

func refused(refusal *ledger.Refusal) *Problem {
	status := http.StatusUnprocessableEntity
	switch refusal.Reason {
	case ledger.Malformed:
		status = http.StatusBadRequest
	case ledger.TooLarge:
		status = http.StatusRequestEntityTooLarge
	}
	return problem(status, "%s: %s", refusal.Reason, refusal.Message)
}

func notPublished(ctx context.Context, err error) error {
	if _, open := errors.AsType[*circuit.OpenError](err); open || errors.Is(err, outbox.ErrUnreachable) {
		return err
	}
	zerolog.Ctx(ctx).Warn().Err(err).Msg("a posted event was not acknowledged")
	if errors.Is(err, outbox.ErrNoRoute) {
		return problem(http.StatusServiceUnavailable, "the topic or queue of events is missing, or this service may not write to it: `ledger doctor` says how to fix it")
	}
	if errors.Is(err, outbox.ErrRefused) {
		return problem(http.StatusUnprocessableEntity, "the broker refuses this event: send a smaller one, or raise the broker's limit")
	}
	return problem(http.StatusGatewayTimeout, "the broker did not acknowledge the event in time, so the result is unknown: "+
		"send it again under the same id, and it is booked once")
}
