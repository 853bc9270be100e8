package replication

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

// Receiver brings one node up to date with all its peers. It is not safe for
// concurrent use. While a transfer is being applied (see Tick), its caller runs
// the DB's StepMerge, which may run beside it.
type Receiver struct {
	replica *Replica
	send    func(peer string, m Message) // must not block, and may drop
	db      *storage.DB
	peers   []*peer
	backlog backlog
	lag     lagClock

	nextHeartbeat time.Time
	nextCheck     time.Time
	checked       crdt.Vector // ours, at the last check
	turns         uint64
	stall         error
}

// peer is what the Receiver knows of one member.
type peer struct {
	id, name  string
	connected bool
	vector    crdt.Vector // as it last said, or nil
	greeted   bool        // it has said so on this connection, since the last forget

	fetching
	incoming
	asking
}

// NewReceiver returns a Receiver with no peers.
func (r *Replica) NewReceiver(send func(peer string, m Message)) *Receiver {
	return &Receiver{replica: r, send: send, db: r.Store.DB()}
}

func (r *Receiver) peer(id string) *peer {
	if i := slices.IndexFunc(r.peers, func(p *peer) bool { return p.id == id }); i >= 0 {
		return r.peers[i]
	}
	return nil
}

// AddPeer starts to follow a member, and to keep the log that it lacks.
func (r *Receiver) AddPeer(id, name string) {
	if r.peer(id) == nil {
		r.peers = append(r.peers, &peer{id: id, name: name})
		r.retain()
	}
}

// RemovePeer undoes AddPeer.
func (r *Receiver) RemovePeer(id string) {
	if p := r.peer(id); p != nil {
		r.replica.Unreadable.forget(p.name)
	}
	r.SetConnected(id, false)
	r.peers = slices.DeleteFunc(r.peers, func(p *peer) bool { return p.id == id })
	r.retain()
}

// SetConnected tells the Receiver that a connection to a peer has begun or ended.
func (r *Receiver) SetConnected(id string, connected bool) {
	p := r.peer(id)
	if p == nil {
		return
	}
	p.abortImport()
	*p = peer{id: id, name: p.name, vector: p.vector, connected: connected}
	if connected {
		r.follow()
		r.send(id, Message{Kind: Have, Epoch: r.db.Epoch(), Vector: r.db.Vector()})
	}
}

// follow moves to the Store's current DB, dropping all work for the old one.
func (r *Receiver) follow() {
	db := r.replica.Store.DB()
	if db == r.db {
		return
	}
	for _, p := range r.peers {
		p.abortImport()
		// After a flush nothing is missing that push will not bring. After a forget it all is,
		// and so it is if the epoch began from an image that this node lacks.
		*p = peer{id: p.id, name: p.name, connected: p.connected, greeted: p.greeted && db.Epoch() > r.db.Epoch() && !db.LacksImage()}
	}
	*r = Receiver{replica: r.replica, send: r.send, db: db, peers: r.peers}
}

// empty reports whether this node has nothing but what it has written since it started.
func (r *Receiver) empty() bool {
	return !slices.ContainsFunc(r.db.Vector(), func(d crdt.Dot) bool { return !r.db.Owns(d.Origin) })
}

// Hurry makes the next Tick ask every peer for its vector.
func (r *Receiver) Hurry() { r.nextHeartbeat = time.Time{} }

// Stall returns why peers' frames cannot be applied, if they cannot.
func (r *Receiver) Stall() error { return r.stall }

// Handle takes a message from a peer, and reports whether Tick should run before its time.
func (r *Receiver) Handle(now time.Time, from string, m Message) (tick bool) {
	r.replica.observe(m.Epoch)
	r.follow()
	p := r.peer(from)
	// A frame names its own epoch, and the DB judges that.
	if p == nil || m.Epoch != r.db.Epoch() && m.Kind != Frames {
		return false
	}
	switch m.Kind {
	case Frames:
		p.progress(now)
		tick = r.applyFrames(now, p, m.Body)
		r.answerAsks()
		return tick
	case Ask:
		return r.receiveAsk(p, m)
	case Status:
		p.vector, p.goal = m.Vector, m.Vector.Clone()
		r.replica.Unreadable.review(now, p.name, m.Vector, r.db.Vector)
		if !p.greeted {
			p.greeted, p.overdue, p.refill = true, true, r.empty() || r.db.LacksImage()
		}
		if m.Flag {
			p.progress(now)
		}
		r.retain()
	case Fetched, TooOld, Busy:
		p.abortImport()
		p.endFetch(now, m.Kind, r.replica.Heartbeat)
	case TransferStart, TransferChunk, TransferEnd:
		r.receiveTransfer(now, p, m)
	default:
	}
	return true
}

// applyFrames reports whether some frames are left waiting.
func (r *Receiver) applyFrames(now time.Time, p *peer, body []byte) (waiting bool) {
	for frames := codec.NewReader(body); frames.More(); {
		encoded := frames.Bytes()
		f, err := crdt.DecodeFrame(encoded)
		if err != nil {
			r.replica.Unreadable.Note(now, p.name, fmt.Errorf("a frame: %w", err), r.replica.Log)
			break
		}
		switch r.apply(&f, encoded) {
		case storage.Early:
			r.backlog.add(encoded)
			// Whoever sent it has what it needs.
			p.goal.Join(f.Deps)
			p.goal.Advance(f.Last())
			waiting = true
		case storage.Applied:
			p.fruitless = 0
		case storage.Obsolete:
		}
	}
	r.backlog.drain(r.apply)
	r.setStall(r.db.WriteLog(), false)
	return waiting && r.nextCheck.IsZero()
}

func (r *Receiver) apply(f *crdt.Frame, encoded []byte) storage.Outcome {
	outcome, err := r.db.Apply(f, encoded)
	r.setStall(err, outcome == storage.Applied)
	return outcome
}

func (r *Receiver) setStall(err error, progressed bool) {
	switch {
	case progressed:
		r.stall = nil
	case err == nil || errors.Is(err, storage.ErrEnded) || errors.Is(err, storage.ErrClosed):
	case r.stall == nil:
		r.replica.Log.Error("cannot apply peers' writes", "error", err)
		fallthrough
	default:
		r.stall = err
	}
}

func (r *Receiver) retain() {
	vectors := make([]crdt.Vector, len(r.peers))
	for i, p := range r.peers {
		vectors[i] = p.vector
	}
	r.db.Retain(vectors)
}

// Tick sends what is due. It returns when it should next run, and a DB on which
// StepMerge should run, if a transfer is being applied.
func (r *Receiver) Tick(now time.Time) (next time.Time, merging *storage.DB) {
	r.follow()
	if r.db.Merging() {
		merging = r.db
	} else if r.backlog.drain(r.apply) {
		r.setStall(r.db.WriteLog(), false)
	}
	r.answerAsks()
	ours := r.db.Vector()
	if !now.Before(r.nextHeartbeat) {
		r.nextHeartbeat = now.Add(r.replica.Heartbeat)
		r.retain()
		r.lag.sample(now, ours, r.peers)
		for _, p := range r.peers {
			if p.connected {
				r.send(p.id, Message{Kind: Have, Epoch: r.db.Epoch(), Vector: ours})
			}
		}
	}
	if merging == nil {
		r.catchUp(now, ours)
	}
	if merging == nil && !r.nextCheck.IsZero() && r.nextCheck.Before(r.nextHeartbeat) {
		return r.nextCheck, nil
	}
	return r.nextHeartbeat, merging
}
