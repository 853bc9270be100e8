package replication

import (
	"sync"
	"time"
)

// Limiter bounds the state transfers that a node serves, so that a peer that is
// wiped again and again cannot take the node from its clients. It is safe for
// concurrent use.
type Limiter struct {
	mu    sync.Mutex
	slots int
	rate  int64
	paid  time.Time // when the bytes read so far will have been earned
}

// NewLimiter allows so many transfers at once, which together read bytesPerSecond.
func NewLimiter(transfers int, bytesPerSecond int64) *Limiter {
	return &Limiter{slots: transfers, rate: bytesPerSecond}
}

// Acquire takes the place of one transfer, and reports false if all are taken.
func (l *Limiter) Acquire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots == 0 {
		return false
	}
	l.slots--
	return true
}

// Release gives back a place that Acquire took.
func (l *Limiter) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slots++
}

// Charge accounts for n bytes read since start, and returns when the next read may begin.
func (l *Limiter) Charge(start time.Time, n int) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paid.Before(start) {
		l.paid = start
	}
	l.paid = l.paid.Add(time.Duration(float64(n) / float64(l.rate) * float64(time.Second)))
	return l.paid
}
