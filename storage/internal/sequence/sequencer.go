// Package sequence puts the writes of one replica in order. It names each local mutation, gathers
// those in frames, judges whether a peer's frame may come next, and queues both for the log. It
// does no I/O and has no lock of its own. It may import crdt and wal.
package sequence

import (
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// FrameRecord is the kind of log record that holds a frame.
const FrameRecord wal.Kind = 2

// A frame is closed at this size even if its clients' batch goes on.
const frameTarget = 256 << 10

// Sequencer is the order of one DB's writes. A local write is applied to the cache first, and
// joins the open frame. Sealing that frame gives it a time, moves the vector and queues it.
type Sequencer struct {
	epoch uint64
	now   func() time.Time

	vector    crdt.Vector // without the open frame
	clock     crdt.Time
	lastWrite crdt.Time
	incoming  crdt.Vector // of the state transfer that is being applied

	pen            // of the main origin
	inStep    bool // see BeginStep
	depsMoved bool // the vector may have moved past what the main origin has declared
	lanes     [Lanes]Lane

	queued    wal.Batch
	ownQueued bool // queued holds a frame that peers expect from this node
	changes   uint64
}

// New returns the Sequencer of an empty replica, whose own writes come from origin
// and from the Lanes origins that follow it.
func New(epoch uint64, origin crdt.Origin, now func() time.Time) Sequencer {
	return Sequencer{epoch: epoch, pen: pen{origin: origin}, now: now}
}

// Resume puts a new Sequencer at a state that was stored.
func (s *Sequencer) Resume(vector crdt.Vector, clock crdt.Time) {
	s.vector, s.clock, s.lastWrite, s.depsMoved = vector.Clone(), clock, clock, true
	s.sealed = vector.Get(s.origin)
}

// Renumber moves the Sequencer to another epoch.
func (s *Sequencer) Renumber(epoch uint64) { s.epoch = epoch }

// Origin is the main origin of local writes. It never changes.
func (s *Sequencer) Origin() crdt.Origin { return s.origin }

// Vector is what has been applied, without the open frame. The caller neither changes nor keeps it.
func (s *Sequencer) Vector() crdt.Vector { return s.vector }

// Clock is a time that every later frame comes after.
func (s *Sequencer) Clock() crdt.Time { return s.clock }

// LastWrite is the time of the latest frame or transfer. Unlike Clock, Tick does not move it.
func (s *Sequencer) LastWrite() crdt.Time { return s.lastWrite }

// Tick seals the open frame, and returns a time later than every frame so far.
func (s *Sequencer) Tick() crdt.Time {
	s.Seal()
	s.clock = s.clock.Next(s.now())
	return s.clock
}

// ComeAfter makes every later frame come after a time.
func (s *Sequencer) ComeAfter(t crdt.Time) { s.clock = max(s.clock, t) }

// Changes counts the edits and records so far, so that a commit can tell whether the log has reached its own.
func (s *Sequencer) Changes() uint64 { return s.changes }

// Add puts a local edit, which begins at NextDot, in the open frame.
func (s *Sequencer) Add(e *crdt.Edit) {
	s.changes++
	s.add(e, s.inStep)
	s.sealIfLong()
}

func (s *Sequencer) sealIfLong() {
	if len(s.open.Body) >= frameTarget && !s.inStep {
		s.Seal()
	}
}

// Seal closes the open frame. It must come before anything else moves the
// vector, and before the vector is shown to anyone.
func (s *Sequencer) Seal() {
	if s.open.Count > 0 {
		s.seal(&s.pen, s.depsMoved, wal.Long{})
		s.depsMoved = false
	}
}

func (s *Sequencer) seal(p *pen, depsMoved bool, parts wal.Long) {
	s.clock = s.clock.Next(s.now())
	s.lastWrite = s.clock
	f := &p.open
	f.Epoch, f.First, f.Time, f.Deps = s.epoch, crdt.Dot{Origin: p.origin, Seq: p.sealed + 1}, s.clock, nil
	if depsMoved {
		seen := s.vector
		if len(s.incoming) > 0 { // the writer may have read keys that the transfer has reached
			seen = seen.Clone()
			seen.Join(s.incoming)
		}
		f.Deps = seen.Beyond(p.declared)
		p.declared.Join(f.Deps)
	}
	if parts.Size > 0 {
		f.Body = nil
		s.queued.AddLong(FrameRecord, f.Append(nil), parts)
	} else {
		s.queued.Add(FrameRecord, f.Append)
	}
	s.vector.Advance(f.Last())
	p.declared.Advance(f.Last())
	p.sealed, s.ownQueued = f.Last().Seq, true
	p.clear()
}

// Advance notes that another writer's frame has been applied.
func (s *Sequencer) Advance(f *crdt.Frame) {
	s.vector.Advance(f.Last())
	s.saw(f.Time)
}

// BeginTransfer notes that a state transfer is being applied. The vector leaves it out until EndTransfer.
func (s *Sequencer) BeginTransfer(vector crdt.Vector, clock crdt.Time) {
	s.incoming = vector
	s.saw(clock)
}

// EndTransfer notes that all of the transfer has been applied.
func (s *Sequencer) EndTransfer() {
	s.vector.Join(s.incoming)
	s.incoming, s.depsMoved = nil, true
}

func (s *Sequencer) saw(t crdt.Time) {
	s.clock, s.lastWrite, s.depsMoved = max(s.clock, t), max(s.lastWrite, t), true
}

// Queue adds a record for the log. If own is set, it counts as a local frame does in Take.
func (s *Sequencer) Queue(kind wal.Kind, body []byte, own bool) {
	s.queued.AddBytes(kind, body)
	s.ownQueued = s.ownQueued || own
	s.changes++
}

// QueueLong is Queue for a record whose whole body has been logged in parts.
func (s *Sequencer) QueueLong(kind wal.Kind, parts wal.Long, own bool) {
	s.queued.AddLong(kind, nil, parts)
	s.ownQueued = s.ownQueued || own
	s.changes++
}

// Take seals the open frame, and swaps all that is queued for an empty batch. It reports
// whether that holds a frame which peers expect from this node.
func (s *Sequencer) Take(batch *wal.Batch) (own bool) {
	s.Seal()
	s.queued, *batch = *batch, s.queued
	own, s.ownQueued = s.ownQueued, false
	return own
}

// Idle reports whether the open frame is empty.
func (s *Sequencer) Idle() bool { return s.open.Count == 0 }

// Unlogged is the bytes that the next Take will hand over, as things stand.
func (s *Sequencer) Unlogged() int { return len(s.open.Body) + s.queued.Len() }

// Excess is the bytes by which an atomic step has taken the open frame past its usual size.
func (s *Sequencer) Excess() int { return max(len(s.open.Body)-frameTarget, 0) + s.joint.Size() }
