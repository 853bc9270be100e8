// Package concurrent holds the patterns of goroutines that several parts
// share. It imports the standard library only.
package concurrent

import (
	"context"
	"sync"
	"time"
)

// Signal wakes a loop that receives from it.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks. Raising twice is as good as once, and a nil Signal wakes nobody.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Map runs fn on all items at once, and returns the results in their order.
func Map[In, Out any](items []In, fn func(In) Out) []Out {
	results := make([]Out, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = fn(item) })
	}
	running.Wait()
	return results
}

// Sleep waits for d, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
