package storage

import (
	"github.com/sluicedb/sluice/crdt"
)

// Gauge measures the log that one stream has yet to read, for one goroutine at a
// time. It remembers its place, so that measuring again reads next to nothing.
type Gauge struct {
	Follower
	first    crdt.Dot // the end of the first frame that the cursor lacked, or zero
	position uint64   // where that frame starts
}

// Gauge returns a new Gauge.
func (s *Store) Gauge() *Gauge { return &Gauge{Follower: Follower{store: s}} }

// Backlog returns the bytes of log from the first frame that c lacks to the end, over all epochs.
func (g *Gauge) Backlog(c crdt.Frontier) (bytes int64) {
	s := g.store
	if db := s.DB(); db.epoch > c.Epoch {
		bytes = db.logSize()
	}
	s.pastMu.Lock()
	for _, p := range s.past {
		if p.epoch > c.Epoch {
			bytes += int64(p.log.Written() - p.log.Start())
		}
	}
	s.pastMu.Unlock()

	l, reach := s.locate(c)
	if reach != More {
		g.log, g.reader = nil, nil
		return bytes
	}
	if g.log != l.log || c.Vector.Has(g.first) || g.position < l.start {
		g.find(l, c)
	}
	return bytes + int64(l.log.Written()-g.position)
}

func (g *Gauge) find(l epochLog, c crdt.Frontier) {
	if g.log == l.log {
		g.reader.MoveTo(g.position)
	}
	g.moveTo(l, c)
	g.passed, g.first = append(g.passed[:0], c.Vector...), crdt.Dot{}
	record, frame, _ := g.nextLacked(c.Vector) // after an error, all from there on counts
	g.position = g.reader.Position()
	if record.Body != nil {
		g.first, g.position = frame.Last(), record.Start
	}
}
