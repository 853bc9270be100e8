package engine

import (
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
)

// Referrer is for a command that refers to something which each node keeps for itself, as EVALSHA does to a script.
type Referrer interface {
	// Prepare gets it if it can, when the call is admitted. It may wait, after Session.Yield.
	Prepare(c *Context, args [][]byte) error
	// Lacks reports whether this node lacks it.
	Lacks(args [][]byte) bool
	// Spell returns the words of a call that does the same and refers to nothing, or nil.
	Spell(args [][]byte) [][]byte
}

// Find is Table.Find, for a script.
func (c *Context) Find(words [][]byte) (*Command, [][]byte) { return c.runner.table.Find(words) }

// Takes reports whether the command can have so many words after its name.
func (cmd *Command) Takes(args [][]byte) bool {
	return cmd.Run != nil && cmd.minArgs <= len(args) && len(args) <= cmd.maxArgs
}

// FitsScript reports whether a script may call the command: it needs no connection, no admin and no other node.
func (cmd *Command) FitsScript() bool {
	return !cmd.Has(AdminOnly|Blocking|Immediate|RunsScript) && cmd.Refers == nil && (cmd.Route == ToKeys || cmd.Has(Reads|Harmless))
}

// Nest runs a script, which is the running command. The script may change the Context's database, and call RunNested.
func (c *Context) Nest(script func() error) error {
	r, db, out := c.runner, c.DB, c.Out
	defer func() { c.DB, c.Out, r.inScript = db, out, false }() // also if storage abandons the step
	r.inScript, r.nested.counts = true, r.nested.counts[:0]
	err := script()
	for _, count := range r.nested.counts {
		total := r.tally.of(count.cmd)
		total.calls, total.failed = total.calls+count.calls, total.failed+count.failed
	}
	return err
}

// InScript reports whether a script has called the running command.
func (c *Context) InScript() bool { return c.runner.inScript }

// RunNested runs one command of a script. If it fails, what it has written to out means
// nothing, and fatal says whether the script must end with it, and be rolled back.
func (c *Context) RunNested(cmd *Command, args [][]byte, out Reply) (fatal bool, err error) {
	outer, published, db := c.Out, len(c.outgoing), c.DB
	c.Out = out
	if c.runner.mayReach(Call{cmd, args}) {
		err = c.invoke(Call{cmd, args})
	} else {
		err = Failf("a script that is not decided cannot write to a database with a stricter mode; send it to that database")
	}
	c.Out = outer
	if c.DB != db && !c.runner.mayEnter(db, c.DB) {
		c.DB, err = db, Failf("a script that is not decided cannot select a database with a stricter mode; send it to that database")
	}
	count := c.runner.nested.of(cmd)
	count.calls++
	if err == nil {
		return false, nil
	}
	count.failed++
	c.outgoing = c.outgoing[:published]
	return c.Session.StepFailed() || errors.As(err, new(limitError)), cmd.Explain(err)
}

// mayEnter reports whether a script that runs here, as one database allows, keeps the promises of another.
func (r *Runner) mayEnter(from, to int) bool {
	return r.judges || r.peers == nil || r.modes[to] == raftfsm.Local || r.modes[to] == r.modes[from]
}

// mayReach is mayEnter for the keys that a script's call has in other databases, as COPY and MOVE do.
func (r *Runner) mayReach(call Call) bool {
	if call.cmd.Plan == nil || r.peers == nil {
		return true
	}
	plan := Plan{DB: r.ctx.DB}
	plan.add(call)
	return !slices.ContainsFunc(plan.Keys, func(id crdt.KeyID) bool { return !r.mayEnter(r.ctx.DB, id.Space.DB()) })
}

// ReplyError answers with an error, and keeps what the command has written. That is how a script fails in Redis.
func (c *Context) ReplyError(line string) { c.runner.replyError(c.Out, line) }
