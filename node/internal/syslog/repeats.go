package syslog

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	repeatWindow = 10 * time.Second
	maxRepeats   = 20 // lines with one message in a window
)

// repeatLimiter drops log lines whose message comes too often, and counts them
// on the next one it lets through. Clients decide how often some lines are logged,
// and must not be able to fill a disk or push the rest out of the system log.
type repeatLimiter struct {
	slog.Handler

	mu      sync.Mutex
	windows map[string]window // by message; those are constants, so there are few
}

type window struct {
	began time.Time
	lines int
}

// LimitRepeats returns a logger for the lines that a client can cause.
func LimitRepeats(log *slog.Logger) *slog.Logger {
	return slog.New(&repeatLimiter{Handler: log.Handler(), windows: map[string]window{}})
}

// Handle passes the record on, unless its message has used up its window.
func (l *repeatLimiter) Handle(ctx context.Context, record slog.Record) error {
	l.mu.Lock()
	w, dropped := l.windows[record.Message], 0
	if record.Time.Sub(w.began) >= repeatWindow {
		w, dropped = window{began: record.Time}, w.lines-maxRepeats
	}
	w.lines++
	l.windows[record.Message] = w
	l.mu.Unlock()

	if w.lines > maxRepeats {
		return nil
	}
	if dropped > 0 {
		record.AddAttrs(slog.Int("similar_lines_dropped", dropped))
	}
	return l.Handler.Handle(ctx, record)
}
