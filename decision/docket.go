package decision

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// A node that is this far behind drops the frames, so that neither its memory nor its Raft log grows
// without bound. It gets them from its peers, as it does any others.
const (
	maxDocket     = 128 << 20
	maxDocketWait = 5 * time.Minute
)

// Docket holds the frames that Raft has committed, until this node has applied them. As a rule the
// decider's push brings them sooner, but that decider may be dead. It is safe for concurrent use.
type Docket struct {
	mu     sync.Mutex
	frames []*docketed  // oldest first
	bytes  atomic.Int64 // changed only under mu
}

type docketed struct {
	encoded []byte
	since   time.Time
}

// Follow is as for a Caller.
func (d *Docket) Follow(now time.Time, decisions raftfsm.Decisions, batch *raftfsm.Batch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if decisions.Last == (raftfsm.Decided{}) { // they have been given up, or are another cluster's
		d.frames = nil
		d.bytes.Store(0)
	}
	if batch != nil && len(batch.Frame) > 0 {
		d.frames = append(d.frames, &docketed{batch.Frame, now})
		d.bytes.Add(int64(len(batch.Frame)))
	}
	d.trim(now)
}

// Trim drops the frames that have waited too long.
func (d *Docket) Trim(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.trim(now)
}

func (d *Docket) trim(now time.Time) {
	for len(d.frames) > 1 && d.bytes.Load() > maxDocket || len(d.frames) > 0 && now.Sub(d.frames[0].since) > maxDocketWait {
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
