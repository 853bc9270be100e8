package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

// CodeExecAbort is the code of a transaction that did nothing.
const CodeExecAbort admin.Code = "EXECABORT"

// Plan is what an atomic step is going to do, as far as its calls have been looked at.
type Plan struct {
	storage.Intent
	DB int // that the next call will find selected
}

func (p *Plan) add(call Call) {
	const perArgument = 32 // about what an entry takes beside its text
	cmd := call.cmd
	for name := range cmd.Keys.among(call.args) {
		p.Keys = append(p.Keys, crdt.KeyID{Space: crdt.NewSpace(p.DB, cmd.keyType), Name: name})
	}
	if cmd.Plan != nil {
		cmd.Plan(p, call.args)
	}
	p.AnyKey = p.AnyKey || cmd.Has(Reads|Writes) && cmd.Route != ToKeys || cmd.Has(AdminOnly)
	if cmd.Has(RunsScript) && cmd.Has(Compound) {
		p.OpenEnded = true
	}
	p.Writes = p.Writes || cmd.Has(Writes)
	if cmd.Has(Grows) {
		for _, arg := range call.args {
			p.Growth += len(arg) + perArgument
		}
	}
}

func (call Call) isCompound() bool {
	return call.cmd.Has(Compound) && (!call.cmd.Has(OnceForEach) || len(call.args) > call.cmd.minArgs)
}

// runOnKeys runs a data command so that it is seen whole or not at all, and holds up other clients only briefly.
func (r *Runner) runOnKeys(call Call, start *mark) error {
	c, tried := &r.ctx, false
	run := func() error {
		if tried {
			r.rewind(start)
		}
		tried = true
		return c.invoke(call)
	}
	if call.cmd.onlyReads() {
		if done, err := c.Session.Share(run); done {
			return err
		}
	}
	compound := call.isCompound()
	if !compound {
		if err := c.makeWay(call); err != nil {
			return err
		}
		if err := c.Session.Briefly(run); err == nil || !errors.Is(err, storage.ErrSlow) {
			return err
		}
	}
	plan := &r.plan
	*plan = Plan{Intent: storage.Intent{Keys: plan.Keys[:0]}, DB: c.DB}
	plan.add(call)
	if plan.OpenEnded && r.facts.ReadOnly != nil { // as on a replica, a script runs until it tries to write
		plan.Writes = false
	}
	var err error
	if compound {
		err = c.Session.Atomically(plan.Intent, run)
	} else {
		err = c.Session.Slowly(plan.Intent, run)
	}
	clear(plan.Keys)
	if len(plan.Keys) > storage.WarmBatch {
		plan.Keys = nil
	}
	return err
}

// RunAll runs calls as one atomic step, and replies with the list of their replies. If a
// watched key has changed, it runs none and replies with a null list.
//
// As in Redis, a command's own error, such as WRONGTYPE, is only its reply. But if a step that
// writes meets a limit or a failure of this node, then all of it is rolled back, since the commands
// that follow may count on the one that failed. The caller then takes back the reply.
//
// The calls may be run more than once. undo comes before each time and after a failure, and
// takes back what they have done to the caller.
//
// writes reports whether the reply stands or falls with the next Commit.
func (r *Runner) RunAll(calls []Call, out Reply, undo func()) (writes bool, err error) {
	if r.peers != nil {
		way, all, err := r.wayOfAll(calls)
		if err == nil && way == ByDecider {
			return false, asAbort(r.decideAll(all, out))
		}
		if err == nil && way == AfterDecider {
			err = asAbort(r.catchUp())
		}
		if err != nil {
			return false, err
		}
		if way == OnItsTurn {
			r.takeTurn(calls...)
		}
	}
	c := &r.ctx
	db := c.DB
	plan := Plan{Intent: storage.Intent{Keys: c.Session.Watched()}, DB: db}
	for _, call := range calls {
		plan.add(call)
	}
	c.Out = out
	start, counts := r.mark(), slices.Clone(r.tally.counts)
	err = c.Session.Atomically(plan.Intent, func() error {
		undo()
		r.rewind(&start)
		c.DB, r.tally.counts = db, append(r.tally.counts[:0], counts...)
		return r.runEach(calls, out, plan.Writes)
	})
	if err != nil {
		undo()
		c.DB = db
	}
	return plan.Writes, err
}

func (r *Runner) runEach(calls []Call, out Reply, writes bool) error {
	session := r.ctx.Session
	changed, err := session.Changed()
	if changed || err != nil {
		out.NullArray()
		return err
	}
	out.Array(len(calls))
	for _, call := range calls {
		if err := r.dooms(call, r.Run(call, out), writes); err != nil {
			return err
		}
	}
	return nil
}

// dooms returns the error of a whole step, if that of one of its calls is more than that call's reply.
func (r *Runner) dooms(call Call, err error, writes bool) error {
	switch {
	case err == nil || !writes:
	case r.ctx.Session.StepFailed():
		return err
	case errors.As(err, new(limitError)):
		return AbortedBy(call.cmd.Explain(err))
	}
	return nil
}

// AbortedBy is the reply to an EXEC that did nothing.
func AbortedBy(cause *admin.Error) *admin.Error {
	return admin.Errorf(CodeExecAbort, "Transaction discarded because of: %s", strings.TrimPrefix(cause.Error(), "ERR "))
}
