package decision

import (
	"time"

	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// maxRuns bounds how often a batch is run. It takes a third run only if the second has used further keys, as a script can.
const maxRuns = 8

// reservation keeps plain writes from overlapping a batch, with which they would merge in a way that no one
// order explains. The members of the decider's site hold up their writes to the batch's keys until they have its
// frame. If one of them has written such a key before it was asked, the batch is run again.
type reservation struct {
	storage.Reservation // zero if the batch needs none
	runs                int
	stage               reserving
}

type reserving uint8

const (
	settled reserving = iota // the batch may be proposed
	asking                   // World.Reserve is under way
	granted                  // it is yet to be seen whether the batch's run came in time
)

// Reserved follows World.Reserve.
func (d *Decider) Reserved(id uint64) {
	if b := d.batch; b != nil && b.reserved.ID == id && b.reserved.stage == asking {
		b.reserved.stage = granted
	}
}

// reserve follows each run of the batch, and asks for the keys that it has yet to have.
func (d *Decider) reserve(f Facts) {
	b, r, modes := d.batch, &d.batch.reserved, f.State.Modes()
	r.runs++
	r.stage = settled
	if b.entry.Frame == nil { // it comes before any write that it has missed
		d.unreserve(r)
		return
	}
	keys := b.trial.Keys(func(db int) bool { return modes[db] == raftfsm.Ordered }).Union(r.Keys)
	if len(keys) == len(r.Keys) || r.runs == maxRuns {
		return
	}
	if r.ID == 0 {
		r.ID, r.Epoch, r.Until = max(d.term.db.NewID(), 1), b.basis.Epoch, b.first
	}
	r.Keys, r.stage = keys, asking
	d.world.Reserve(r.Reservation)
}

// unreserve is for a batch whose frame may never come.
func (d *Decider) unreserve(r *reservation) {
	if r.ID != 0 {
		d.world.Unreserve(r.ID)
	}
	*r = reservation{}
}

// checkRun follows the grant. It runs the batch's calls again if a plain write has overtaken them.
func (d *Decider) checkRun(now time.Time, f Facts) {
	b := d.batch
	if !b.trial.Overtaken(b.reserved.Keys) {
		b.reserved.stage = settled
		return
	}
	b.trial.Close()
	var again []*queued
	for _, call := range b.calls {
		again, d.queued = append(again, call.queued), d.queued+len(call.Body)
	}
	d.batch, d.queue = nil, append(again, d.queue...)
	d.beginBatch(now, f, len(again), b.reserved) // further calls would bring further keys
	if d.batch == nil {
		d.unreserve(&b.reserved)
	}
}
