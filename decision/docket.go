package decision

import (
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// Lead is the bytes of decided frames, beside the last, that may be in Raft's log and not yet in the data of a majority
// of the voters. The Decider goes no further ahead than that. So a Docket that holds more can drop its oldest
// frames, and its node gets them from a peer, as it does any others.
const Lead = 64 << 20

// Docket holds the frames that Raft has committed, until this node has applied them. As a rule the
// decider's push brings them sooner, but that decider may be dead. It is safe for concurrent use.
type Docket struct {
	lead int64

	mu     sync.Mutex
	frames []*docketed  // oldest first
	bytes  atomic.Int64 // changed only under mu
}

type docketed struct{ encoded []byte }

// NewDocket takes the lead that every Decider of the cluster keeps to.
func NewDocket(lead int) *Docket { return &Docket{lead: int64(lead)} }

// Follow is as for a Caller.
func (d *Docket) Follow(decisions raftfsm.Decisions, batch *raftfsm.Batch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if decisions.Last == (raftfsm.Decided{}) { // they have been given up, or are another cluster's
		d.frames = nil
		d.bytes.Store(0)
	}
	if batch == nil || len(batch.Frame) == 0 {
		return
	}
	last := int64(len(batch.Frame))
	d.frames = append(d.frames, &docketed{batch.Frame})
	d.bytes.Add(last)
	for d.bytes.Load()-last > d.lead {
		d.dropFirst()
	}
}

func (d *Docket) dropFirst() {
	d.bytes.Add(-int64(len(d.frames[0].encoded)))
	d.frames[0], d.frames = nil, d.frames[1:]
}

// first returns the oldest frame, or nil, once it has dropped done if that is the oldest.
func (d *Docket) first(done *docketed) *docketed {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.frames) > 0 && d.frames[0] == done {
		d.dropFirst()
	}
	if len(d.frames) == 0 {
		return nil
	}
	return d.frames[0]
}

// Empty reports whether no frame waits. It costs one atomic load.
func (d *Docket) Empty() bool { return d.bytes.Load() == 0 }

// Drain applies and logs the frames, up to the first that needs a write which the DB lacks. It may not run beside itself.
func (d *Docket) Drain(db *storage.DB) error {
	next := d.first(nil)
	if next == nil {
		return nil
	}
	for ; next != nil; next = d.first(next) {
		f, err := crdt.DecodeFrame(next.encoded)
		if err != nil {
			return err
		}
		if f.Epoch > db.Epoch() {
			break
		}
		outcome, err := db.Apply(&f, next.encoded)
		if err != nil {
			return err
		}
		if outcome == storage.Early {
			break
		}
	}
	return db.WriteLog()
}
