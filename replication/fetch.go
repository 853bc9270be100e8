package replication

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

// grace is how long missing frames may be on their way, by push, before they are fetched.
const grace = 20 * time.Millisecond

// fetching is the state of asking one peer for what we lack. Only one peer is
// asked at a time, so that the same frames do not come from all of them.
type fetching struct {
	goal    crdt.Vector // what it is known to have
	watched crdt.Vector // goal, at the last check
	overdue bool        // it has something that is not arriving

	asked  bool
	heard  time.Time // of the last sign that the Fetch is being served
	tooOld bool      // its log cannot serve us, so next time a transfer will do
	// refill: we were empty when we met it. Its log would show clients deleted keys
	// on the way, and would escape the limits on transfers.
	refill    bool
	turn      uint64 // when it was last asked
	fruitless int    // Fetches since it last gave us anything
	notBefore time.Time
}

func (f *fetching) progress(now time.Time) {
	if f.asked {
		f.heard = now
	}
}

func (f *fetching) endFetch(now time.Time, outcome Kind, heartbeat time.Duration) {
	if !f.asked {
		return
	}
	f.asked, f.overdue = false, outcome == TooOld
	if f.fruitless > 2 || outcome == Busy {
		f.notBefore = now.Add(min(grace<<min(f.fruitless, 8), heartbeat))
	}
	if outcome != Busy {
		f.tooOld = outcome == TooOld
	}
}

// Excuse says that the Receiver was itself too busy to listen for so long. That is not held against
// the peer that is serving a Fetch, whose transfer would otherwise be dropped.
func (r *Receiver) Excuse(busy time.Duration) {
	for _, p := range r.peers {
		p.heard = p.heard.Add(busy)
	}
}

// catchUp asks one peer for what has stopped arriving, if anything has.
func (r *Receiver) catchUp(now time.Time, ours crdt.Vector) {
	check := !now.Before(r.nextCheck)
	var choice *peer
	behind, busy := false, false
	for _, p := range r.peers {
		if p.asked && now.Sub(p.heard) > r.patience(p) {
			p.abortImport()
			p.endFetch(now, Busy, r.replica.Heartbeat)
		}
		busy = busy || p.asked
		if !p.connected || ours.Covers(p.goal) {
			p.watched, p.overdue, p.tooOld, p.refill, p.fruitless = nil, false, false, false, 0
			continue
		}
		behind = true
		if check {
			p.overdue = p.overdue && p.watched == nil || r.stalled(p, ours)
			p.watched = p.goal.Clone()
		}
		// Taking turns gives every log a chance before any transfer.
		if p.overdue && !now.Before(p.notBefore) && (choice == nil || p.turn < choice.turn) {
			choice = p
		}
	}
	if !behind && !busy {
		r.nextCheck = time.Time{}
	} else if check {
		r.nextCheck, r.checked = now.Add(grace), ours
	}
	if choice != nil && !busy {
		r.turns++
		choice.asked, choice.heard, choice.turn = true, now, r.turns
		choice.fruitless++
		r.send(choice.id, Message{Kind: Fetch, Epoch: r.db.Epoch(), Vector: ours, Flag: choice.tooOld, Refill: choice.refill})
	}
}

// stalled says whether p had, at the last check, frames of an origin of which none has come since.
func (r *Receiver) stalled(p *peer, ours crdt.Vector) bool {
	return slices.ContainsFunc(p.watched, func(d crdt.Dot) bool {
		return !ours.Has(d) && ours.Get(d.Origin) == r.checked.Get(d.Origin)
	})
}

// patience is how long a Fetch may go with no sign of life. A transfer may have
// to wait for a checkpoint before its first message.
func (r *Receiver) patience(p *peer) time.Duration {
	if p.tooOld || p.refill {
		return 2*r.replica.Heartbeat + 5*time.Second
	}
	return 2*r.replica.Heartbeat + 500*time.Millisecond
}
