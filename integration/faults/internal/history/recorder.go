package history

import (
	"sync"
	"time"
)

// Recorder builds a History. It is safe for concurrent use.
type Recorder struct {
	began time.Time

	mu          sync.Mutex
	history     History
	read, wrote [Nodes]time.Duration // when the latest OK command began
}

// NewRecorder starts the clock.
func NewRecorder() *Recorder { return &Recorder{began: time.Now()} }

// Now reads the clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Since returns the span from start until now.
func (r *Recorder) Since(start time.Duration) Span { return Span{start, r.Now()} }

// Op records a finished command.
func (r *Recorder) Op(op Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Ops = append(r.history.Ops, op)
	switch {
	case op.Outcome != OK:
	case op.Kind.Reads():
		r.read[op.Node] = max(r.read[op.Node], op.Start)
	default:
		r.wrote[op.Node] = max(r.wrote[op.Node], op.Start)
	}
}

// Served reports whether n has answered both a read and a write that began after since.
func (r *Recorder) Served(n Node, since time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(r.read[n], r.wrote[n]) > since
}

// Edit records anything else.
func (r *Recorder) Edit(edit func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.history)
}

// Incident records that n has let its users down.
func (r *Recorder) Incident(n Node, what string) {
	r.Edit(func(h *History) { h.Incidents = append(h.Incidents, Event{r.Since(r.Now()), n, what}) })
}

// History returns what has been recorded so far.
func (r *Recorder) History() *History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history
	return &h
}
