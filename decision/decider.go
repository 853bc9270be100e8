package decision

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// maxQueued bounds the bytes of the requests that wait for a batch, beyond the first.
const maxQueued = 256 << 20

// World is what a Decider asks of its node. No method may block or call the Decider.
type World interface {
	// Parse reads the body of a Request.
	Parse(body []byte) (Job, error)
	Answer(to string, a *Answer)
	// TakeOver and Propose put an entry in this node's Raft log, if it leads. Decider.Proposed follows each.
	TakeOver(raftfsm.Takeover)
	Propose(*raftfsm.Batch)
	// Secure has a member, which may be this one, apply some writes and sync its log. Decider.Secured may follow.
	Secure(member string, need crdt.Frontier)
	// Reserve has each member of this node's site, itself included, grant a reservation, and then has this node apply
	// the writes that they had made. It passes over one that is down or late. Decider.Reserved follows.
	Reserve(storage.Reservation)
	// Unreserve ends one early.
	Unreserve(id uint64)
	// Gather has every member apply all that any has. Decider.Gathered follows.
	Gather()
	// Hurry says that the node waits for writes which its peers have.
	Hurry()
}

// Job is the commands of one Request.
type Job interface {
	// Intent says which keys the commands use.
	Intent() storage.Intent
	// Run returns the reply, which is never empty. have is that of the Request.
	// It is called again, with another Trial, if the batch is overtaken.
	Run(trial *storage.Trial, have crdt.Vector) []byte
}

// Facts is how a node stands at one Step.
type Facts struct {
	State   *raftfsm.State // as this node's Raft server has applied it, no earlier than the last Proposed
	Leading bool
	Unfit   error // why the node cannot use or apply data now, if it cannot
}

// Decider decides calls while its node leads. It is not safe for concurrent use.
//
// It has one batch under way at a time, and begins the next only once it has applied the last. So
// each batch runs on keys that hold every earlier decision, and no result rests on one that might not commit.
// Whenever the outcome of an entry is in doubt it begins a new term, which settles that for everyone.
type Decider struct {
	self     string
	store    *storage.Store
	world    World
	patience time.Duration
	lead     int

	queue  []*queued
	queued int // bytes

	proposing bool // an entry is on its way through Raft
	tookOver  bool // that entry was a Takeover, and has been committed
	term      term
	batch     *batch // nil unless one is under way
}

// queued is a Request that waits for a batch.
type queued struct {
	Request
	from  string
	since time.Time
	job   Job // nil until the body has been parsed
}

// term is all that a Decider knows only for as long as one term lasts. It is zero outside one.
type term struct {
	number uint64
	ending bool // a caller has asked for another

	db       *storage.DB
	origin   crdt.Origin // of its frames in that DB
	declared crdt.Vector // what those depend on
	holders  holders
	ahead    int // bytes of its entries since a majority was last known to have applied them all; see Lead

	// Of the wait for a decision that this node has yet to apply.
	stuckOn   raftfsm.Decided
	stuckAt   time.Time
	gathering bool
	gathered  int
}

// NewDecider returns the Decider of the member with the id self. It refuses a call that it cannot get on with for
// longer than patience. lead is Lead, except in tests.
func NewDecider(self string, store *storage.Store, patience time.Duration, lead int, world World) *Decider {
	return &Decider{self: self, store: store, patience: patience, lead: lead, world: world}
}

// Idle reports whether no entry and no batch is under way.
func (d *Decider) Idle() bool { return !d.proposing && d.batch == nil }

// Receive takes a Request from a member.
func (d *Decider) Receive(now time.Time, from string, r Request) {
	if r.ID == (ID{}) {
		d.term.ending = d.term.ending || r.Term == d.term.number
		return
	}
	if r.Withdraws {
		d.refuseQueued("it was withdrawn", func(q *queued) bool { return q.ID == r.ID && q.Term == r.Term })
		return
	}
	q := &queued{Request: r, from: from, since: now}
	if d.queued > maxQueued {
		d.refuse(q, "the decider has too many commands waiting")
		return
	}
	if r.Synced {
		d.term.holders.note(from, r.Have)
	}
	d.queue, d.queued = append(d.queue, q), d.queued+len(r.Body)
}

func (d *Decider) refuse(q *queued, why string) {
	d.world.Answer(q.from, &Answer{ID: q.ID, Term: q.Term, Refusal: why})
}

// take removes from the queue the requests for which leaves returns true.
func (d *Decider) take(leaves func(*queued) bool) {
	d.queue = slices.DeleteFunc(d.queue, func(q *queued) bool {
		gone := leaves(q)
		if gone {
			d.queued -= len(q.Body)
		}
		return gone
	})
}

func (d *Decider) refuseQueued(why string, match func(*queued) bool) {
	d.take(func(q *queued) bool {
		if match(q) {
			d.refuse(q, why)
			return true
		}
		return false
	})
}

func every(*queued) bool { return true }

// Proposed says whether the last entry has been committed and accepted. If not, it may still be.
func (d *Decider) Proposed(accepted bool) {
	d.proposing = false
	switch {
	case d.batch == nil:
		d.tookOver = accepted
	case accepted:
		d.batch.committed = true
	default:
		d.batch.callOff(d, "the decider has lost its majority", false)
		d.batch, d.term = nil, term{}
	}
}

// Secured says that a member has some writes safe from a power loss.
func (d *Decider) Secured(member string, synced crdt.Frontier) { d.term.holders.note(member, synced) }

// Gathered says whether every member has come to hold all that any had.
func (d *Decider) Gathered(now time.Time, all bool) {
	if t := &d.term; t.gathering {
		t.gathering, t.stuckAt = false, now
		if all {
			t.gathered++
		}
	}
}

// Step does what can be done. It follows the Docket's Drain, and each of the calls above. If it reports
// that something waits, it is due again when a frame has been applied, and after a moment in any case.
func (d *Decider) Step(now time.Time, f Facts) (waiting bool) {
	if d.proposing {
		return false
	}
	if d.batch != nil && d.batch.committed {
		d.batch.finish(d)
		d.batch = nil
	}
	if d.tookOver && f.State.Decisions.Decider == d.self {
		d.term = term{number: f.State.Decisions.Term}
	}
	d.tookOver = false
	if !f.Leading || d.term.number == 0 || d.term.number != f.State.Decisions.Term || d.term.ending && d.batch == nil {
		d.endTerm(f, raftfsm.Decided{})
		return false
	}
	d.refuseQueued("the decider changed", func(q *queued) bool { return q.Term != d.term.number })
	switch {
	case d.batch == nil:
		if !d.ready(now, f) {
			return !d.proposing
		}
		d.beginBatch(now, f, maxBatchCalls, reservation{})
	case d.batch.reserved.stage == granted:
		d.checkRun(now, f)
	case d.batch.began.IsZero():
		d.batch.began = now
	}
	if d.batch != nil {
		d.advanceBatch(now, f)
	}
	return !d.proposing && (d.batch != nil || len(d.queue) > 0)
}

// endTerm drops what has not been proposed, and asks for a new term if this node should have one.
func (d *Decider) endTerm(f Facts, abandon raftfsm.Decided) {
	if d.batch != nil {
		d.batch.callOff(d, "the decider changed", true)
	}
	d.batch, d.term = nil, term{}
	d.refuseQueued("the decider changed", every)
	// A node that has always been alone keeps its log free of terms.
	if f.Leading && f.State.Level() >= raftfsm.Level2 && (len(f.State.Members) > 1 || f.State.Decisions.Term != 0) {
		d.proposing = true
		d.world.TakeOver(raftfsm.Takeover{Decider: d.self, Abandon: abandon})
	}
}

// ready reports whether the node has applied every earlier decision, and can use its data.
func (d *Decider) ready(now time.Time, f Facts) bool {
	t, last := &d.term, f.State.Decisions.Last
	if f.Unfit != nil {
		t.stuckOn = raftfsm.Decided{}
		d.refuseQueued("the decider cannot use its data: "+f.Unfit.Error(), every)
		return false
	}
	if db := d.store.DB(); db != t.db {
		t.db, t.origin, t.declared, t.holders.safe = db, crdt.Origin(max(db.NewID(), 1)), nil, crdt.Frontier{}
	}
	if t.db.Frontier().Covers(t.db.Lift(Frontier(last))) {
		return true
	}
	if t.stuckOn != last {
		t.stuckOn, t.stuckAt, t.gathered = last, now, 0
	}
	d.world.Hurry()
	d.refuseQueued("the decider has yet to get writes that an earlier decision depends on; if a member is down, it may be the only one that has them",
		func(q *queued) bool { return now.Sub(q.since) > d.patience })
	// After one gathering each member can apply its Docket, if any can. A second brings the result here.
	if t.gathered >= 2 {
		d.endTerm(f, last)
	} else if !t.gathering && now.Sub(t.stuckAt) > d.patience {
		t.gathering = true
		d.world.Gather()
	}
	return false
}
