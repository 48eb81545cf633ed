// Package circuit stops calls to a dependency that keeps failing, so that they fail at once and not by a timeout.
package circuit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/sony/gobreaker/v2"
)

const failuresToOpen = 5

// Breaker opens after five failures in a row. After a pause it lets one call through, and closes if that succeeds.
// The nil Breaker lets everything through.
type Breaker struct {
	inner *gobreaker.TwoStepCircuitBreaker[struct{}]
	pause time.Duration
	cause atomic.Pointer[error]
}

// errNoVerdict stands for an error that says nothing about the dependency's health.
var errNoVerdict = errors.New("no verdict")

// New makes a closed breaker, which logs its changes to the logger of ctx.
func New(ctx context.Context, dependency string, pause time.Duration) *Breaker {
	return &Breaker{pause: pause, inner: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name: dependency, Timeout: pause,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoVerdict) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			switch log := zerolog.Ctx(ctx); {
			case from == gobreaker.StateClosed:
				log.Warn().Str("dependency", dependency).Msg("the circuit opened")
			case to == gobreaker.StateClosed:
				log.Info().Str("dependency", dependency).Msg("the circuit closed")
			}
		},
	})}
}

// Dependency names what the breaker guards.
func (b *Breaker) Dependency() string { return b.inner.Name() }

// State is closed (0), half-open (1) or open (2).
func (b *Breaker) State() gobreaker.State { return b.inner.State() }

// Do makes a call, unless the circuit is open. An error counts only if isOutage says so, and never once the caller
// has canceled ctx.
func (b *Breaker) Do(ctx context.Context, isOutage func(error) bool, call func() error) error {
	if b == nil {
		return call()
	}
	done, err := b.inner.Allow()
	if err != nil {
		return b.refusal()
	}
	verdict := errNoVerdict
	defer func() { done(verdict) }()
	switch err = call(); {
	case err == nil:
		verdict = nil
	case isOutage(err) && !errors.Is(ctx.Err(), context.Canceled):
		verdict = err
		b.cause.Store(new(err))
	}
	return err
}

// Check fails unless the circuit is closed. It is for callers whose own failures must not count.
func (b *Breaker) Check() error {
	if b == nil || b.State() == gobreaker.StateClosed {
		return nil
	}
	return b.refusal()
}

func (b *Breaker) refusal() error {
	return &OpenError{Dependency: b.Dependency(), RetryAfter: b.pause, cause: *b.cause.Load()}
}

// OpenError says that a call was not made.
type OpenError struct {
	Dependency string
	RetryAfter time.Duration
	cause      error
}

func (e *OpenError) Error() string {
	return fmt.Sprintf("the circuit to %s is open, after: %v", e.Dependency, e.cause)
}
