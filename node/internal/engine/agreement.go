package engine

import (
	"context"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// Agreement is what a write needs of the other nodes in an ordered database, beyond that its site applies it.
type Agreement uint8

// The agreements. Those after OneWinner are writes that any node can make by itself, but whose
// reply is a number that callers tell each other apart by. The decider reckons that number again.
const (
	Plain        Agreement = iota
	InTurn                 // what it writes depends on what it reads, so the nodes of a site take turns with such writes
	OneWinner              // it is run by the decider
	SumInt                 // the reply is the value that a counter has reached
	SumText                // the same, as a string
	SumScore               // the same, as a score
	CountAdded             // the reply is how many elements were new
	CountRemoved           // how many were there
	Length                 // how many a list has come to
	CountDeleted           // how many keys were there
	Altered                // 1 if a bit or a register has changed, and otherwise 0
	Unaltered              // the reverse
)

// agreement returns what one call needs.
func (call Call) agreement() Agreement {
	if call.cmd.Options != nil {
		return call.cmd.Options(call.args)
	}
	return call.cmd.Agreement
}

// Peers is the other members, as commands need them.
type Peers interface {
	// Modes returns the mode of each database. The caller does not change it.
	Modes() *[crdt.Databases]raftfsm.Mode
	// Decide has the decider run some commands, and returns once this node shows what they did. For a Question
	// without a body, that is every decision so far. An error is an *admin.Error, and says whether they may have run.
	Decide(ctx context.Context, q decision.Question) (decision.Result, error)
	// SharesSite reports whether any peer is at this node's site.
	SharesSite() bool
	// TakeTurn returns once no peer of this site runs a write that is InTurn, or any write to some keys, and this node has
	// those that they have run; or once they have been waited for long enough. Leave the Turn after Await.
	TakeTurn(ctx context.Context, keys storage.KeySet) *decision.Turn
	// Expect says that Await will follow. It is best called before the writes are logged.
	Expect(written crdt.Frontier)
	// Await returns once the peers of this site have applied some writes, or have been waited for long
	// enough. If recount is set, Readings can then tell what the decider made of them.
	Await(ctx context.Context, written crdt.Frontier, recount bool)
	// Readings returns nil unless the decider has said what it made of the n mutations that end at a dot.
	Readings(last crdt.Dot, n int) []crdt.Reading
}

// Way is how a call gets its answer. Each asks more of the other nodes than the one before.
type Way uint8

// The ways.
const (
	ByItself     Way = iota // this node runs it, and answers
	WithSite                // this node runs it, and answers once its site has applied it
	OnItsTurn               // the same, once it is this node's turn
	AfterDecider            // this node runs it, once it has applied every decision so far
	ByDecider
)

// Way returns how a call must be answered. One that is ByDecider goes to Defer, and any other to Run.
func (r *Runner) Way(call Call) Way {
	if r.peers == nil {
		return ByItself
	}
	if call.cmd.Plan == nil {
		return r.wayIn(r.ctx.DB, call)
	}
	return r.wayOf(&Plan{DB: r.ctx.DB}, call)
}

// wayOf adds a call to a plan, and returns the way that the strictest of its databases asks for.
func (r *Runner) wayOf(plan *Plan, call Call) Way {
	way, first := r.wayIn(plan.DB, call), len(plan.Keys)
	plan.add(call)
	for _, key := range plan.Keys[first:] {
		way = max(way, r.wayIn(key.Space.DB(), call))
	}
	return way
}

func (r *Runner) wayIn(db int, call Call) Way {
	switch cmd, mode := call.cmd, r.modes[db]; {
	case mode == raftfsm.Local || !cmd.Has(Reads|Writes) || cmd.Has(Jylis|RunsOthers):
		return ByItself
	case mode == raftfsm.Strict && cmd.Route == ToKeys:
		return ByDecider
	case mode == raftfsm.Strict:
		return AfterDecider
	case !cmd.Has(Writes):
		return ByItself
	case call.agreement() == OneWinner:
		return ByDecider
	case !r.peers.SharesSite():
		return ByItself
	case call.agreement() == InTurn:
		return OnItsTurn
	}
	return WithSite
}
