// Package loop retries background work through outages, and logs why it waits.
package loop

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"
)

// Insist calls do until it succeeds, ctx ends, or it returns an error marked by backoff.Permanent.
// The log names the task by doing, as in "booking".
func Insist(ctx context.Context, doing string, do func() error) error {
	log, failing := zerolog.Ctx(ctx), false
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.Multiplier, delays.MaxInterval = 100*time.Millisecond, 2, 4*time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, do() },
		backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, delay time.Duration) {
			failing = true
			log.Warn().Err(err).Str("retry_in", delay.Round(time.Millisecond).String()).Msgf("%s must wait", doing)
		}))
	if err == nil && failing {
		log.Info().Msgf("%s resumed", doing)
	}
	return err
}

// Pass does a bounded piece of a loop's work, and reports whether there is more to do at once.
type Pass = func(context.Context) (more bool, err error)

// Run repeats pass until ctx ends: at once while it reports more to do, and otherwise after a pause or when woken.
func Run(ctx context.Context, doing string, pause time.Duration, wake Signal, pass Pass) {
	for ctx.Err() == nil {
		var more bool
		err := Insist(ctx, doing, func() (err error) {
			more, err = pass(ctx)
			return err
		})
		if err == nil && !more {
			select {
			case <-ctx.Done():
			case <-wake:
			case <-time.After(pause):
			}
		}
	}
}

// Signal wakes a loop. The nil Signal never does.
type Signal chan struct{}

// NewSignal makes a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the loop, now or when it next pauses. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
