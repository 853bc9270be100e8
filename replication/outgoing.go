package replication

import (
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

// outgoing is a Sender's state transfer.
type outgoing struct {
	export   *storage.Export // nil unless one is being sent
	id       uint64
	chunks   uint64
	bytes    int
	began    time.Time
	resumeAt time.Time

	// The log from the snapshot on is held until the peer has caught up, or a
	// long transfer would end with the peer too far behind again.
	holding  bool
	snapshot crdt.Vector
	reported crdt.Vector // in the last Status
}

func (s *Sender) startTransfer(now time.Time, base crdt.Vector) Message {
	if !s.replica.Limiter.Acquire() {
		return Message{Kind: Busy}
	}
	s.tail.Hold(s.db.Vector())
	export, err := s.db.Export(base)
	if err != nil {
		s.replica.Limiter.Release()
		s.releaseLog()
		s.replica.Log.Debug("cannot serve a state transfer", "peer", s.peer, "error", err)
		return Message{Kind: Busy}
	}
	s.export, s.chunks, s.bytes, s.began = export, 0, 0, now
	s.holding, s.snapshot = true, export.Vector
	s.id = s.db.NewID()
	s.replica.Log.Info("sending a state transfer", "peer", s.peer)
	return Message{Kind: TransferStart, ID: s.id, Body: export.Append(nil)}
}

func (s *Sender) continueTransfer(now time.Time) Message {
	chunk, read, err := s.export.Next()
	if chunk != nil && err == nil {
		s.resumeAt = s.replica.Limiter.Charge(s.dueAt(now), read)
		s.replica.Sent.Add(int64(len(chunk)))
		s.chunks, s.bytes = s.chunks+1, s.bytes+len(chunk)
		return Message{Kind: TransferChunk, ID: s.id, Index: s.chunks - 1, Body: chunk}
	}
	s.endTransfer()
	if err != nil {
		s.releaseLog()
		s.replica.Log.Warn("gave up a state transfer", "peer", s.peer, "error", err)
		return Message{Kind: Busy}
	}
	s.tail.Rewind(s.snapshot) // push goes on from the snapshot
	s.replica.Log.Info("sent a state transfer", "peer", s.peer, "bytes", s.bytes, "took", now.Sub(s.began).Round(time.Millisecond))
	return Message{Kind: TransferEnd, ID: s.id, Index: s.chunks}
}

// dueAt returns when the chunk that is being sent was due. A timer wakes the Sender a little late for each, and a
// chunk is only a few milliseconds' worth. If that time were lost, a transfer would fall well short of its rate.
func (o *outgoing) dueAt(now time.Time) time.Time {
	const latest = 10 * time.Millisecond
	if now.Sub(o.resumeAt) <= latest {
		return o.resumeAt
	}
	return now
}

func (s *Sender) endTransfer() {
	if s.export != nil {
		s.export.Close()
		s.export = nil
		s.replica.Limiter.Release()
	}
}

// moveHold lets go of the log as the peer gets past it.
func (s *Sender) moveHold() {
	switch {
	case !s.holding || s.export != nil || !s.have.Covers(s.snapshot):
	case s.have.Covers(s.reported):
		s.releaseLog()
	default:
		s.tail.Hold(s.have)
	}
}

func (s *Sender) releaseLog() {
	s.holding = false
	s.tail.Close()
}
