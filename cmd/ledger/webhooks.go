package main

import (
	"ledger/api"
	"ledger/internal/decode"
	"ledger/internal/decode/webhook"
)

// webhookFlags turn the processors' routes on.
type webhookFlags struct {
	StripeWebhookSecret string `group:"Webhooks" placeholder:"SECRET,…" help:"Take Stripe's webhooks, signed with any of these. Prefer the environment variable."`
	AdyenWebhookSecret  string `group:"Webhooks" placeholder:"KEY,…" help:"Take Adyen's webhooks, signed with any of these HMAC keys. Prefer the environment variable."`
}

func (f webhookFlags) webhooks(mapping decode.Mapping) (api.Webhooks, error) {
	webhooks := api.Webhooks{}
	for _, processor := range []struct {
		source, secrets string
		verifier        func(string) (webhook.Verifier, error)
	}{{"stripe", f.StripeWebhookSecret, webhook.Stripe}, {"adyen", f.AdyenWebhookSecret, webhook.Adyen}} {
		if processor.secrets == "" {
			continue
		}
		if !mapping.HasSource(processor.source) {
			return nil, usage("--%s-webhook-secret needs a --preset for %[1]s, or a --mapping with that source", processor.source)
		}
		var err error
		if webhooks[processor.source], err = processor.verifier(processor.secrets); err != nil {
			return nil, usage("--%s-webhook-secret: %w", processor.source, err)
		}
	}
	return webhooks, nil
}
