package feed

import (
	"fmt"
	"maps"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// measureEvery also bounds how far a stream can overshoot its cap.
const measureEvery = 100 * time.Millisecond

// kept is the log that this node keeps for one stream.
type kept struct {
	gauge *storage.Gauge
	bytes int64
	// over says that the stream passed its cap when it had made this many moves.
	// The log is let go of at once, since ending the stream may have to wait for a quorum.
	over  bool
	moves uint64
}

func (s *Streams) keepLog() {
	for {
		state, outdated := s.cluster.Control()
		var measure <-chan time.Time
		s.keep()
		if len(state.Streams) > 0 {
			measure = time.After(measureEvery)
		}
		select {
		case <-outdated:
		case <-measure:
		case <-s.ctx.Done():
			return
		}
	}
}

// keep measures each stream, and tells storage what to keep.
func (s *Streams) keep() {
	s.keepMu.Lock()
	defer s.keepMu.Unlock()
	state, _ := s.cluster.Control()
	if s.cluster.View().Removed {
		state.Streams = nil
	}
	var (
		cursors []crdt.Frontier
		largest int64
		blame   string
		now     = make(map[string]*kept, len(state.Streams))
	)
	for _, stream := range state.Streams {
		k, cursor := s.kept[stream.ID], CursorOf(stream)
		if k == nil {
			k = &kept{gauge: s.store.Gauge()}
		}
		now[stream.ID] = k
		if s.measure(k, stream, cursor) {
			cursors = append(cursors, cursor)
		}
		if !k.over && k.bytes > largest {
			largest, blame = k.bytes, fmt.Sprintf("the largest stream is the %s, which retains %s: see `sluice node admin streams`, and end it with `sluice node admin reset-streams --id %s`",
				stream, words.Size(k.bytes), stream.ID)
		}
	}
	s.kept = now
	s.store.Keep(cursors)
	s.store.Blame(blame)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.touched, func(id string, at time.Time) bool { return now[id] == nil && time.Since(at) > time.Minute })
}

// measure reports whether the stream is within its cap.
func (s *Streams) measure(k *kept, stream raftfsm.Stream, cursor crdt.Frontier) bool {
	if k.over && k.moves == stream.Moves {
		return false
	}
	k.bytes = k.gauge.Backlog(cursor)
	k.over, k.moves = k.bytes > stream.MaxRetained, stream.Moves
	if k.over {
		s.log.Warn("a stream has passed its cap, and this node no longer keeps its log",
			"stream", stream.ID, "kind", stream.Kind, "tag", stream.Tag, "cap", words.Size(stream.MaxRetained))
	}
	return !k.over
}

// endOverflows runs beside keepLog, which must go on while an entry waits for a quorum.
func (s *Streams) endOverflows() {
	for {
		state, outdated := s.cluster.Control()
		var again <-chan time.Time
		for _, stream := range state.Streams {
			again = time.After(measureEvery)
			if s.isOver(stream) {
				overflow := raftfsm.OverflowStream{ID: stream.ID, Moves: stream.Moves}
				if _, err := s.cluster.Propose(s.ctx, admin.Caller{}, raftfsm.Command{OverflowStream: &overflow}); err != nil {
					again = time.After(time.Second)
				}
			}
		}
		select {
		case <-outdated:
		case <-again:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Streams) isOver(stream raftfsm.Stream) bool {
	s.keepMu.Lock()
	defer s.keepMu.Unlock()
	k := s.kept[stream.ID]
	return k != nil && k.over && k.moves == stream.Moves
}
