package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ledger/internal/service/circuit"
)

// Target is a broker.
type Target interface {
	// Publish sends at most ChunkMessages in the order given, and waits until the broker has stored them. It returns a
	// result for each. When a broker refuses one message, others in its batch may get ErrRefused too.
	Publish(ctx context.Context, messages []Message) []Result
}

// Result is the result of publishing one message.
type Result struct {
	Err   error
	Place *Place // nil where the broker keeps no log
}

// Place is where Kafka put a message.
type Place struct {
	Partition int32
	Offset    int64
}

// After any error but these, the broker may or may not have the message.
var (
	ErrRefused     = errors.New("the broker refuses the message")
	ErrNoRoute     = errors.New("the broker has no topic or queue for the message")
	ErrUnreachable = errors.New("the broker cannot be reached")
)

const (
	// ChunkMessages is the most that a Target is given at once.
	ChunkMessages = 2000
	// Kafka's size limit applies to a whole batch, and is 1 MiB by default.
	chunkBytes  = 768 << 10
	sendTimeout = 15 * time.Second
)

// Sender publishes to a target through its circuit breaker.
type Sender struct {
	Target  Target
	Circuit *circuit.Breaker
}

// Send publishes one message.
func (s Sender) Send(ctx context.Context, message Message) Result {
	return s.publish(ctx, []Message{message})[0]
}

// SendEach publishes independent messages. Only those that the broker itself refuses get ErrRefused.
func (s Sender) SendEach(ctx context.Context, messages []Message) []Result {
	return s.send(ctx, messages, func(err error) bool { return err != nil && !errors.Is(err, ErrRefused) })
}

// SendInOrder publishes messages up to the first that fails, and says how many came before it.
func (s Sender) SendInOrder(ctx context.Context, messages []Message) (sent int, err error) {
	for i, result := range s.send(ctx, messages, func(err error) bool { return err != nil }) {
		if result.Err != nil {
			return i, result.Err
		}
	}
	return len(messages), nil
}

// send goes chunk by chunk until an error stops it. The messages that it then leaves out share that error.
func (s Sender) send(ctx context.Context, messages []Message, stops func(error) bool) []Result {
	results := make([]Result, 0, len(messages))
	var stopped error
	for len(results) < len(messages) && stopped == nil {
		chunk := firstChunk(messages[len(results):])
		for i, result := range s.publish(ctx, chunk) {
			if errors.Is(result.Err, ErrRefused) && len(chunk) > 1 { // only a message sent alone is known to be the cause
				if result.Err = stopped; stopped == nil {
					result = s.Send(ctx, chunk[i])
				}
			}
			if results = append(results, result); stopped == nil && stops(result.Err) {
				stopped = result.Err
			}
		}
	}
	for len(results) < len(messages) {
		results = append(results, Result{Err: stopped})
	}
	return results
}

func firstChunk(messages []Message) []Message {
	const overhead = 64 // of a record and its headers, on the wire
	bytes := 0
	for i := range messages {
		if bytes += messages[i].Size() + overhead; i > 0 && bytes > chunkBytes || i == ChunkMessages {
			return messages[:i]
		}
	}
	return messages
}

func (s Sender) publish(ctx context.Context, chunk []Message) (results []Result) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := s.Circuit.Do(ctx, isOutage, func() (worst error) {
		results = s.Target.Publish(ctx, chunk)
		for _, result := range results {
			if result.Err != nil && (worst == nil || isOutage(result.Err)) {
				worst = result.Err
			}
		}
		return worst
	})
	if results == nil {
		results = Failed(chunk, err)
	}
	for i, result := range results {
		if result.Err != nil {
			results[i].Err = fmt.Errorf("publish to %s: %w", chunk[i].Topic, result.Err)
		}
	}
	return results
}

// isOutage excludes a healthy broker's errors about one message or one topic, which must not stop the others.
func isOutage(err error) bool { return !errors.Is(err, ErrRefused) && !errors.Is(err, ErrNoRoute) }

// Failed gives every message the same error.
func Failed(messages []Message, err error) []Result {
	results := make([]Result, len(messages))
	for i := range results {
		results[i].Err = err
	}
	return results
}
