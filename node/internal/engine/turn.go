package engine

import (
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// maxAhead bounds the commands of a pipeline whose keys are reserved before they are reached.
const maxAhead = 512

// upcoming is the commands of a pipeline from an index on.
type upcoming struct {
	pipeline Pipeline // nil if none are known
	from     int
}

// SetUpcoming says which commands follow the next call, or none if the pipeline is nil. It changes nothing but speed.
func (r *Runner) SetUpcoming(pipeline Pipeline, from int) { r.upcoming = upcoming{pipeline, from} }

// takeTurn comes before calls whose Way is OnItsTurn. The turn lasts until Settle, and
// it has the keys of the upcoming commands too, so that a pipeline waits for it once.
func (r *Runner) takeTurn(calls ...Call) {
	plan := Plan{DB: r.ctx.DB}
	for _, call := range calls {
		plan.add(call)
	}
	if r.turn != nil && r.turn.Has(r.orderedKeys(&plan)) {
		return
	}
	r.ctx.Session.Unlock()
	r.planUpcoming(&plan)
	if r.turn == nil {
		r.turn = r.peers.TakeTurn(r.ctx.Lifetime, r.orderedKeys(&plan))
	} else {
		r.turn.Reserve(r.orderedKeys(&plan))
	}
}

func (r *Runner) orderedKeys(plan *Plan) storage.KeySet {
	return storage.RedisKeys(plan.Keys, func(db int) bool { return r.modes[db] == raftfsm.Ordered })
}

// planUpcoming leaves out the reads outside transactions, which take no turn.
func (r *Runner) planUpcoming(plan *Plan) {
	next, finder := r.upcoming, Finder{Table: r.table}
	if next.pipeline == nil {
		return
	}
	inTransaction := false
	for i := next.from; i < min(next.pipeline.Len(), next.from+maxAhead); i++ {
		cmd, args := finder.Find(next.pipeline.Command(i))
		if cmd == nil || len(args) < cmd.minArgs || len(args) > cmd.maxArgs {
			continue
		}
		inTransaction = cmd.Name == "MULTI" || inTransaction && cmd.Name != "EXEC"
		if inTransaction || !cmd.onlyReads() {
			plan.add(Call{cmd, args})
		}
	}
}

// HasTurn reports whether other nodes may be waiting for Settle.
func (r *Runner) HasTurn() bool { return r.turn != nil }
