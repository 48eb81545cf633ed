package api

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/decode/webhook"
	"ledger/internal/ledger"
)

const webhooksPath = "/v1/webhooks/"

// Webhooks has a verifier for each processor whose route is on, by its mapping's source.
type Webhooks map[string]webhook.Verifier

func isWebhook(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasPrefix(r.URL.EscapedPath(), webhooksPath)
}

// PostStripeWebhook implements ServerInterface.
func (s *Server) PostStripeWebhook(w http.ResponseWriter, r *http.Request) {
	s.takeWebhook(w, r, "stripe", http.StatusBadRequest)
}

// PostAdyenWebhook implements ServerInterface.
func (s *Server) PostAdyenWebhook(w http.ResponseWriter, r *http.Request) {
	s.takeWebhook(w, r, "adyen", http.StatusUnauthorized)
}

// takeWebhook also publishes what cannot be booked. That becomes a dead letter, where a refusal would only be retried
// by the processor until it gives up. It works while the database is unavailable.
func (s *Server) takeWebhook(w http.ResponseWriter, r *http.Request, source string, unsigned int) {
	verify := s.Webhooks[source]
	if verify == nil {
		fail(w, r, problem(http.StatusNotFound, "this route is off: --%s-webhook-secret turns it on", source))
		return
	}
	body, read := readBody(w, r)
	if !read {
		return
	}
	if err := verify(r.Header, body, time.Now()); err != nil {
		zerolog.Ctx(r.Context()).Debug().Err(err).Str("processor", source).Msg("a webhook was refused")
		fail(w, r, problem(unsigned, "%v", err))
		return
	}
	message := broker.Message{Value: body}
	parts := new(s.decoder()).Parts(&message)
	// Adyen signs only some fields, so the rest of a body must not be able to make it another source's event.
	isForeign := func(p decode.Part) bool { return !p.Reading.Translated || p.Reading.Source != source }
	if len(body) <= ledger.MaxBytes && slices.ContainsFunc(parts, isForeign) {
		fail(w, r, problem(http.StatusUnprocessableEntity, "the mapping for %s does not recognise this message", source))
		return
	}
	if _, err := s.publish(r.Context(), message, parts[0].Reading.PartitionKey()); err != nil {
		fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = w.Write([]byte("[accepted]")) // Adyen's older accounts need these words, and Stripe reads only the status
}
