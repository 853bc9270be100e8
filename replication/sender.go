package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

// framesPerMessage is how much log one message may stand for, in bytes.
const framesPerMessage = 256 << 10

// Sender serves one peer's Receiver, for one goroutine. Push and relay are one
// tail of the log: it passes local frames always, and others' while it serves a Fetch.
type Sender struct {
	replica      *Replica
	peerID, peer string
	db           *storage.DB
	tail         *storage.Tail
	have         crdt.Vector // the peer's, as it last said

	askNext    bool // the last message was not an Ask
	statusOwed bool
	fetch      *Message // received and not yet begun
	relayUntil uint64   // position in the log at which the current Fetch is served, or zero
	body       []byte

	outgoing
}

// Idle says what a Sender with nothing to send waits for, besides a message and the wake of Rounds.SetPeers.
type Idle struct {
	Write    <-chan struct{} // a local write; may be nil
	Replaced <-chan struct{} // a flush or a reload
	Until    time.Time       // the rate limit; may be zero
}

// NewSender returns a Sender for the peer with an id and a name. Close it.
func (r *Replica) NewSender(id, peer string) *Sender {
	r.Rounds.connect(id)
	db := r.Store.DB()
	return &Sender{replica: r, peerID: id, peer: peer, db: db, tail: db.Tail()}
}

// Close releases what the Sender holds.
func (s *Sender) Close() {
	s.endTransfer()
	s.releaseLog()
}

// Delivered reports whether the peer has said that it has all that this node has.
func (s *Sender) Delivered() bool { return s.have.Covers(s.db.Vector()) }

// follow moves to the Store's current DB, dropping all work for the old one.
func (s *Sender) follow() {
	db := s.replica.Store.DB()
	if db == s.db {
		return
	}
	s.Close()
	s.db, s.tail, s.have = db, db.Tail(), nil
	s.statusOwed, s.fetch, s.relayUntil = true, nil, 0
	// Clients may have written already. If this fails, the Status makes the peer fetch.
	s.tail.Rewind(slices.DeleteFunc(db.Vector(), func(d crdt.Dot) bool { return db.Owns(d.Origin) }))
}

// Handle takes a message from the peer.
func (s *Sender) Handle(m Message) {
	s.replica.observe(m.Epoch)
	s.follow()
	s.statusOwed = s.statusOwed || m.Kind == Have || m.Epoch != s.db.Epoch()
	if m.Epoch != s.db.Epoch() {
		return
	}
	switch m.Kind {
	case Have:
		s.have = m.Vector
		s.moveHold()
	case Fetch:
		s.have, s.fetch = m.Vector, &Message{Vector: m.Vector, Flag: m.Flag, Refill: m.Refill}
	default:
	}
}

// Next returns the next message for the peer, or false and what to wait for.
func (s *Sender) Next(now time.Time) (Message, bool, Idle) {
	s.follow()
	// An Ask goes behind each other message, and before a wait.
	var m Message
	var idle Idle
	if s.askNext {
		m = s.ask()
	}
	if m.Kind == 0 {
		m, idle = s.next(now)
	}
	if m.Kind == 0 && !s.askNext {
		m = s.ask()
	}
	s.askNext = m.Kind != 0 && m.Kind != Ask
	m.Epoch, idle.Replaced = s.db.Epoch(), s.db.Replaced()
	return m, m.Kind != 0, idle
}

// ask returns an Ask, or the zero Message if no writer waits for anything new.
func (s *Sender) ask() Message {
	question := s.replica.Rounds.question(s.peerID, s.db.Epoch())
	if question == nil {
		return Message{}
	}
	return Message{Kind: Ask, ID: uint64(s.db.Origin()), Vector: question}
}

func (s *Sender) next(now time.Time) (Message, Idle) {
	if s.statusOwed {
		s.statusOwed, s.reported = false, s.db.Vector()
		return Message{Kind: Status, Vector: s.reported, Flag: s.fetch != nil || s.relayUntil != 0 || s.export != nil}, Idle{}
	}
	if fetch := s.fetch; fetch != nil {
		s.fetch, s.relayUntil = nil, 0
		s.endTransfer()
		if s.db.WriteLog() != nil {
			return Message{Kind: Busy}, Idle{}
		}
		switch {
		case !fetch.Refill && s.tail.Rewind(fetch.Vector):
			s.relayUntil = max(s.tail.End(), 1)
		case fetch.Refill || fetch.Flag:
			return s.startTransfer(now, fetch.Vector), Idle{}
		default:
			return Message{Kind: TooOld}, Idle{}
		}
	}
	switch {
	case s.export != nil && now.Before(s.resumeAt):
		return Message{}, Idle{Until: s.resumeAt}
	case s.export != nil:
		return s.continueTransfer(now), Idle{}
	case s.relayUntil != 0:
		return s.relay(), Idle{}
	}
	return s.push()
}

// relay sends, in the log's causal order, every frame that the peer lacks.
func (s *Sender) relay() Message {
	if s.tail.Position() >= min(s.relayUntil, s.tail.End()) {
		s.relayUntil = 0
		return Message{Kind: Fetched}
	}
	err := s.gather(s.relayUntil, func(crdt.Dot) bool { return true })
	if err == nil {
		return Message{Kind: Frames, Body: s.body} // even if empty, to show progress
	}
	s.relayUntil = 0
	if errors.Is(err, storage.ErrTrimmed) {
		return Message{Kind: TooOld}
	}
	return Message{Kind: Busy}
}

func (s *Sender) push() (Message, Idle) {
	if write := s.tail.SkipToOwn(); write != nil {
		return Message{}, Idle{Write: write}
	}
	if s.gather(s.tail.End(), func(last crdt.Dot) bool { return s.db.Pushes(last.Origin) }) != nil {
		s.statusOwed = true // a slow peer never holds the log: it sees the gap and fetches
	}
	return Message{Kind: Frames, Body: s.body}, Idle{}
}

// gather fills s.body from the tail. After an error the tail is at the end of the log.
func (s *Sender) gather(until uint64, wanted func(last crdt.Dot) bool) error {
	s.body = s.body[:0]
	if cap(s.body) > 4*framesPerMessage {
		s.body = nil
	}
	for until = min(until, s.tail.Position()+framesPerMessage); s.tail.Position() < until; {
		frame, last, err := s.tail.Next()
		if err != nil {
			s.tail.SkipToEnd()
		}
		if frame == nil {
			return err
		}
		if wanted(last) && !s.have.Has(last) {
			s.body = codec.AppendLongBytes(s.body, frame)
		}
	}
	return nil
}
