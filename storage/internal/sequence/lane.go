package sequence

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// Lanes is how many long writes can be under way at once.
const Lanes = 4

// Lane is an origin for a write that is made outside the database's lock. Such a write must
// know its dots as it goes, while other clients go on taking those of the main origin.
// Between TakeLane and FreeLane, its own methods need no lock.
type Lane struct {
	pen
	taken bool
}

// Owns reports whether an origin is the main one or that of a lane. It needs no lock.
func (s *Sequencer) Owns(origin crdt.Origin) bool { return SameWriter(s.origin, origin) }

// SameWriter reports whether an origin is a given main one, or that of one of its lanes.
func SameWriter(main, origin crdt.Origin) bool { return origin-main <= Lanes }

// NewLane returns a Lane of no Sequencer, for an origin that has made so many mutations.
func NewLane(origin crdt.Origin, made uint64) *Lane {
	return &Lane{pen: pen{origin: origin, sealed: made}}
}

// Mark returns a place to which RollBack can return.
func (l *Lane) Mark() Step {
	l.endEdit()
	return Step{mutations: l.open.Count, bodySize: len(l.open.Body)}
}

// RollBack takes back the edits since a Mark.
func (l *Lane) RollBack(to Step) { l.rollBack(to) }

// Frame returns the edits so far, with their dots.
func (l *Lane) Frame() crdt.Frame {
	return crdt.Frame{First: crdt.Dot{Origin: l.origin, Seq: l.sealed + 1}, Count: l.open.Count, Body: l.Body()}
}

// TakeLane returns the first free lane, so that few of them ever enter the vector, or nil.
func (s *Sequencer) TakeLane() *Lane {
	for i := range s.lanes {
		if l := &s.lanes[i]; !l.taken {
			l.origin, l.taken = s.origin+crdt.Origin(i+1), true
			return l
		}
	}
	return nil
}

// FreeLane drops whatever a lane holds that has not been sealed.
func (s *Sequencer) FreeLane(l *Lane) {
	l.clear()
	l.taken = false
}

// Reserve makes room for about so many bytes of edits.
func (l *Lane) Reserve(size int) { l.open.Body = slices.Grow(l.open.Body, size) }

// Add takes an edit that begins at NextDot.
func (l *Lane) Add(e *crdt.Edit) { l.add(e, true) }

// Size is the length of the edits so far.
func (l *Lane) Size() int { return len(l.open.Body) + l.joint.Size() }

// Body returns the edits so far, as a frame holds them.
func (l *Lane) Body() []byte {
	l.endEdit()
	return l.open.Body
}

// SealLane makes a frame of the lane's edits, after all local writes so far, and queues it.
// parts is zero, unless all of Body has been logged as the parts of a long record.
func (s *Sequencer) SealLane(l *Lane, parts wal.Long) {
	s.Seal()
	l.endEdit()
	s.seal(&l.pen, true, parts)
	s.depsMoved = true
	s.changes++
}
