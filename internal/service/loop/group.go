package loop

import (
	"context"
	"sync"
	"time"
)

// Group runs loops, and notes when each last finished a pass. The zero Group is ready to use.
type Group struct {
	tasks  sync.WaitGroup
	mu     sync.Mutex
	passed map[string]time.Time
}

// Go starts a loop, as Run would.
func (g *Group) Go(ctx context.Context, doing string, pause time.Duration, wake Signal, pass Pass) {
	g.note(doing)
	g.tasks.Go(func() {
		Run(ctx, doing, pause, wake, func(ctx context.Context) (more bool, err error) {
			if more, err = pass(ctx); err == nil {
				g.note(doing)
			}
			return more, err
		})
	})
}

// Wait returns once the loops have ended.
func (g *Group) Wait() { g.tasks.Wait() }

func (g *Group) note(doing string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.passed == nil {
		g.passed = map[string]time.Time{}
	}
	g.passed[doing] = time.Now()
}

// Ages gives, for each loop, the time since it started or last finished a pass without an error.
func (g *Group) Ages() map[string]time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	ages := map[string]time.Duration{}
	for doing, passed := range g.passed {
		ages[doing] = time.Since(passed)
	}
	return ages
}
