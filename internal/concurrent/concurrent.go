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
		if i < len(items)-1 {
			running.Go(func() { results[i] = fn(item) })
		} else { // the caller would only wait, and its stack has grown already
			results[i] = fn(item)
		}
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

// All runs the jobs at once, and waits for them.
func All(jobs ...func()) {
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(job)
	}
	running.Wait()
}

// Start runs a job in the background. stop ends its context, and waits for it.
func Start(job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { defer close(done); job(ctx) }()
	return func() { cancel(); <-done }
}
