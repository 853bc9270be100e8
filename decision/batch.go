package decision

import (
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	// FullBatch is the bytes of writes, or of replies, after which a batch takes no more commands.
	FullBatch = 4 << 20
	// maxBatchCalls bounds the keys that are copied at one instant.
	maxBatchCalls = 1024
	// entryWeight is about what an entry takes in Raft's log beside its frame.
	entryWeight = 128
	// A request waits this long for the caller's writes to arrive by themselves.
	pushTime = 2 * time.Millisecond
)

// batch is some calls that have been run, and whose results nobody has seen.
type batch struct {
	trial     *storage.Trial
	calls     []*decided
	began     time.Time
	basis     crdt.Frontier // the writes that the results rest on
	entry     raftfsm.Batch
	first     crdt.Dot // of the entry's frame
	reserved  reservation
	committed bool
}

type decided struct {
	*queued
	Result
}

// beginBatch runs up to limit requests whose callers' writes the node has applied. reserved is zero unless they have been run before.
func (d *Decider) beginBatch(now time.Time, f Facts, limit int, reserved reservation) {
	calls, intent := d.choose(now, limit)
	if len(calls) == 0 {
		return
	}
	trial, err := d.term.db.Try(d.term.origin, intent)
	if err != nil {
		d.refuseQueued("the decider cannot use its data now: "+err.Error(), func(q *queued) bool {
			return !errors.Is(err, storage.ErrWouldWait) || now.Sub(q.since) > d.patience
		})
		return
	}
	b, replies, ran := &batch{trial: trial, began: now, reserved: reserved}, 0, map[*queued]bool{}
	for _, call := range calls {
		if trial.Size() > FullBatch || replies > FullBatch || trial.Long() {
			break
		}
		size := trial.Size()
		call.Reply = call.job.Run(trial, call.Have.Vector)
		call.Wrote = trial.Size() > size
		b.calls, replies, ran[call.queued] = append(b.calls, call), replies+len(call.Reply), true
	}
	d.take(func(q *queued) bool { return ran[q] })
	b.seal(&d.term, f.State.Decisions.Last)
	if trial.Long() { // now is long past, so the wait for a majority counts from the next Step
		b.began = time.Time{}
	}
	d.batch = b
	d.reserve(f)
}

// choose returns the requests for the next batch, with their keys, and leaves them in the queue.
func (d *Decider) choose(now time.Time, limit int) (calls []*decided, all storage.Intent) {
	if len(d.queue) == 0 {
		return nil, all
	}
	ours, hurry := d.term.db.Frontier(), false
	d.take(func(q *queued) bool {
		if len(calls) == limit {
			return false
		}
		if waited := now.Sub(q.since); !ours.Covers(d.term.db.Lift(q.Have)) {
			hurry = hurry || waited > pushTime
			if waited > d.patience {
				d.refuse(q, "the decider has yet to get this node's writes")
			}
			return waited > d.patience
		}
		if q.job == nil {
			job, err := d.world.Parse(q.Body)
			if err != nil {
				d.refuse(q, "the decider cannot read the command: "+err.Error())
				return true
			}
			q.job = job
		}
		if intent := q.job.Intent(); !d.term.db.Holds(intent) {
			calls = append(calls, &decided{queued: q})
			all.Keys, all.OpenEnded = append(all.Keys, intent.Keys...), all.OpenEnded || intent.OpenEnded
			all.Writes, all.Growth = all.Writes || intent.Writes, all.Growth+intent.Growth
			return false
		}
		late := now.Sub(q.since) > d.patience
		if late {
			d.refuse(q, "its database is being flushed")
		}
		return late
	})
	if hurry {
		d.world.Hurry()
	}
	return calls, all
}

// seal makes the batch's entry. previous is the last decision before it.
func (b *batch) seal(t *term, previous raftfsm.Decided) {
	frame := b.trial.Frame()
	b.basis = crdt.Frontier{Epoch: frame.Epoch, Vector: b.trial.Seen()}
	// Writes from other sites take a round trip to become safe. So where that is the greater
	// cost, the batch rests only on those that its callers had, and those that touched its keys.
	if !slices.ContainsFunc(b.calls, func(call *decided) bool { return !call.Synced }) {
		needed := crdt.Frontier{Epoch: frame.Epoch, Vector: t.declared.Clone()}
		needed.Join(t.db.Lift(Frontier(previous)))
		for _, call := range b.calls {
			needed.Join(t.db.Lift(call.Have))
		}
		b.basis.Vector = b.trial.Basis(needed.Vector)
	}
	b.entry = raftfsm.Batch{Term: t.number, Last: raftfsm.Decided{Epoch: frame.Epoch}}
	if frame.Count == 0 {
		return
	}
	frame.Deps = b.basis.Vector.Beyond(t.declared)
	b.entry.Frame, b.first = frame.Append(nil), frame.First
	b.entry.Last.Origin, b.entry.Last.Seq = uint64(frame.Last().Origin), frame.Last().Seq
	for _, call := range b.calls {
		if call.Wrote {
			b.entry.Receipts = appendReceipt(b.entry.Receipts, call.ID, call.Reply)
		}
	}
}

// advanceBatch proposes the batch once its keys are reserved, and a majority has the writes that its frame depends on.
func (d *Decider) advanceBatch(now time.Time, f Facts) {
	b, holders := d.batch, &d.term.holders
	var lacking crdt.Vector
	if b.entry.Frame != nil || d.term.ahead > d.lead {
		lacking = holders.unsafe(b.basis, f.State.Voters)
	}
	switch {
	case d.store.DB() != d.term.db:
		b.callOff(d, "the decider's data was flushed or reloaded", true)
		d.batch = nil
	case len(lacking) == 0 && b.reserved.stage != settled: // World.Reserve bounds its own wait
	case len(lacking) == 0:
		d.proposing = true
		d.world.Propose(&b.entry)
	case !b.began.IsZero() && now.Sub(b.began) > d.patience:
		b.callOff(d, "no majority of the voters has confirmed the writes that the command depends on", true)
		d.batch = nil
	default:
		need := crdt.Frontier{Epoch: b.basis.Epoch, Vector: lacking}
		for _, voter := range f.State.Voters {
			if !holders.members[voter].Covers(need) {
				d.world.Secure(voter, need)
			}
		}
	}
}

// finish answers the calls of a batch that has been committed.
func (b *batch) finish(d *Decider) {
	after := b.basis
	if b.entry.Frame != nil {
		after = Frontier(b.entry.Last)
		d.term.declared.Join(b.basis.Vector)
		d.term.declared.Join(after.Vector)
		d.term.holders.safe.Join(after) // a majority has it in Raft's log
	}
	d.term.advance(len(b.entry.Frame)+entryWeight, d.lead)
	b.trial.Close()
	for _, call := range b.calls {
		call.After = after
		d.world.Answer(call.from, &Answer{ID: call.ID, Term: call.Term, Result: call.Result})
	}
}

// advance counts the bytes of an entry that has been committed. Once they pass the lead, Raft's log no longer
// makes a decision safe, so the next batch waits until a majority has applied them all.
func (t *term) advance(size, lead int) {
	if t.ahead > lead { // this entry has so waited
		t.ahead = 0
	}
	t.ahead += size
	if t.ahead > lead {
		t.holders.safe = crdt.Frontier{}
	}
}

// callOff ends a batch that has not been committed. Unless it is certain that it never will be,
// the calls that have written get no answer: Raft's log tells their callers.
func (b *batch) callOff(d *Decider, why string, certain bool) {
	b.trial.Close()
	d.unreserve(&b.reserved)
	for _, call := range b.calls {
		if certain || !call.Wrote {
			d.refuse(call.queued, why)
		}
	}
}
