package engine

import (
	"strconv"

	"github.com/sluicedb/sluice/crdt"
)

// owed is what a Runner's replies wait for, until Settle.
type owed struct {
	peers    Peers // nil unless some reply waits for the site
	recounts []recount
}

// recount is a reply whose number the decider may reckon otherwise.
type recount struct {
	Extent
	how       Agreement
	last      crdt.Dot // of its mutations
	mutations int
}

// Extent is where one reply lies among those of a batch, as Reply.Len counts.
type Extent struct{ From, To int }

// oweSite follows a write in an ordered database.
func (r *Runner) oweSite(call Call, start *mark) {
	r.owed.peers = r.peers
	made := r.ctx.Session.Made()
	if how := call.agreement(); how > OneWinner && made.Count > start.made {
		r.owed.recounts = append(r.owed.recounts, recount{Extent{start.replied, r.ctx.Out.Len()}, how, made.Last, int(made.Count - start.made)})
	}
}

// forgetRecountsFrom follows the taking back of some replies.
func (o *owed) forgetRecountsFrom(replied int) {
	for len(o.recounts) > 0 && o.recounts[len(o.recounts)-1].From >= replied {
		o.recounts = o.recounts[:len(o.recounts)-1]
	}
}

// Owes reports whether some replies may not be shown before Settle.
func (r *Runner) Owes() bool { return r.owed.peers != nil }

// Amendment is a reply that must take the place of the one that a command gave.
type Amendment struct {
	Extent
	how      Agreement
	readings []crdt.Reading
	sum      string
}

// Settle waits until the site has applied the writes of the batches so far, which have been
// committed. It returns the replies that must be changed, in order.
func (r *Runner) Settle() (amendments []Amendment) {
	if r.turn != nil {
		defer r.turn.Leave()
		r.turn = nil
	}
	peers, recounts := r.owed.peers, r.owed.recounts
	if peers == nil {
		return nil
	}
	r.owed = owed{recounts: recounts[:0]}
	peers.Await(r.ctx.Lifetime, r.ctx.Session.Written(), len(recounts) > 0)
	for _, reply := range recounts {
		a := Amendment{Extent: reply.Extent, how: reply.how, readings: peers.Readings(reply.last, reply.mutations)}
		if a.readings != nil && a.usable() {
			amendments = append(amendments, a)
		}
	}
	return amendments
}

// usable is false if a concurrent write has left the decider with no sum of the kind that the reply has.
func (a *Amendment) usable() bool {
	a.sum = a.readings[len(a.readings)-1].Sum
	switch a.how {
	case SumInt:
		_, err := strconv.ParseInt(a.sum, 10, 64)
		return err == nil
	case SumText, SumScore:
		return a.sum != ""
	case CountAdded, Length, Altered, Unaltered:
		return a.count(crdt.Hidden) == 0
	default:
		return true
	}
}

// Write writes the reply.
func (a *Amendment) Write(out Reply) {
	switch a.how {
	case SumInt:
		sum, _ := strconv.ParseInt(a.sum, 10, 64)
		out.Int(sum)
	case SumText:
		out.BulkString(a.sum)
	case SumScore:
		sum, _ := strconv.ParseFloat(a.sum, 64)
		out.Double(sum)
	case CountAdded:
		out.Int(max(a.growth(), 0))
	case CountRemoved:
		out.Int(max(-a.growth(), 0))
	case Length:
		out.Int(int64(a.readings[len(a.readings)-1].Size))
	case Altered:
		out.Int(min(a.count(crdt.Altered), 1))
	case Unaltered:
		out.Int(1 - min(a.count(crdt.Altered), 1))
	default:
		out.Int(a.count(crdt.Emptied))
	}
}

func (a *Amendment) growth() (n int64) {
	for _, reading := range a.readings {
		n += int64(reading.Growth)
	}
	return n
}

func (a *Amendment) count(effect crdt.Effect) (n int64) {
	for _, reading := range a.readings {
		if reading.Effect&effect != 0 {
			n++
		}
	}
	return n
}
