// Package syslog makes a node's logger: lines go to a writer, and the most
// recent are kept for SYSTEM GETLOG. It may import node/admin.
package syslog

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

const maxLine = 2048

// Ring is the last lines logged. It is safe for concurrent use.
type Ring struct {
	mu    sync.Mutex
	size  int
	lines []admin.LogLine
	next  int // the oldest line, once there are size of them
}

// New returns a logger that writes to w and to a Ring of size lines. The Ring
// gets info lines even if w does not, since it is the record of forgets. Values
// are quoted, so a user's text cannot forge a line.
func New(w io.Writer, level slog.Leveler, size int) (*slog.Logger, *Ring) {
	ring := &Ring{size: size}
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	return slog.New(slog.NewMultiHandler(
		slog.NewTextHandler(ring, &slog.HandlerOptions{Level: atMostInfo{level}, ReplaceAttr: withoutTime}),
		slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}),
	)), ring
}

// atMostInfo follows a level that may change.
type atMostInfo struct{ slog.Leveler }

func (l atMostInfo) Level() slog.Level { return min(l.Leveler.Level(), slog.LevelInfo) }

// Write takes one line.
func (r *Ring) Write(p []byte) (int, error) {
	text := bytes.TrimSuffix(p[:min(len(p), maxLine)], []byte("\n"))
	r.mu.Lock()
	defer r.mu.Unlock()
	line := admin.LogLine{Text: strings.ToValidUTF8(string(text), ""), UnixMs: time.Now().UnixMilli()}
	if len(r.lines) < r.size {
		r.lines = append(r.lines, line)
	} else if r.size > 0 {
		r.lines[r.next], r.next = line, (r.next+1)%r.size
	}
	return len(p), nil
}

// Newest returns up to count lines, newest first.
func (r *Ring) Newest(count int) []admin.LogLine {
	r.mu.Lock()
	defer r.mu.Unlock()
	out := make([]admin.LogLine, min(count, len(r.lines)))
	for i := range out {
		out[i] = r.lines[(r.next+len(r.lines)-1-i)%len(r.lines)]
	}
	return out
}
