package engine

import (
	"bytes"
	"context"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

var errStarting = &admin.Error{Code: admin.Loading, Message: "this node is reading its data from disk; try again shortly, or use another node"}

// Node is what a Runner needs from the node. No method is called with the Runner's
// Session locked. Each bounds its own waits, and returns when ctx ends.
type Node interface {
	NewSession() *storage.Session
	// Ready comes before each batch that has data commands, so it must be cheap when all is well.
	Ready(ctx context.Context) error
	// ReadyNow reports whether Ready would succeed at once.
	ReadyNow() bool
	// Require fails unless the cluster has reached the level that a feature needs.
	Require(ctx context.Context, level raftfsm.Level, feature string) error
}

// Call is a command that has been admitted, with its arguments.
type Call struct {
	cmd  *Command
	args [][]byte
}

// Command returns what is called.
func (call Call) Command() *Command { return call.cmd }

// Kept returns a Call that outlasts the buffer that its arguments came in.
func (call Call) Kept() Call {
	args := make([][]byte, len(call.args))
	for i, arg := range call.args {
		args[i] = bytes.Clone(arg)
	}
	return Call{call.cmd, args}
}

// Runner runs the commands of one caller, for one goroutine at a time.
//
// A batch is Begin or BeginQuick, then Admit and Run for each command, then Commit. The commands
// share one hold of the database's lock, and no reply may be shown to anyone before Commit.
type Runner struct {
	ctx   Context
	table *Table
	node  Node // nil until Attach
	tally tally

	asked    bool  // in this batch, whether the node is ready
	notReady error // the answer
	plan     Plan  // of the last atomic step, for its memory
}

// NewRunner returns a Runner whose commands are cut short when lifetime ends. Until Attach,
// it answers as a Redis that is loading does.
func (t *Table) NewRunner(lifetime context.Context, caller Caller) *Runner {
	// Nothing is ever read or written on this session, which has no store.
	ctx := Context{Caller: caller, Lifetime: lifetime, Session: new(storage.Session)}
	return &Runner{ctx: ctx, table: t, tally: tally{stats: &t.stats}}
}

// Attach gives the Runner its node, between two batches.
func (r *Runner) Attach(node Node) { r.node, r.ctx.Session = node, node.NewSession() }

// Context returns what the Runner's handlers get.
func (r *Runner) Context() *Context { return &r.ctx }

// Begin starts a batch.
func (r *Runner) Begin() {
	r.asked, r.notReady = false, nil
	r.tally.begin()
}

// BeginQuick starts a batch in which nothing waits, and only Quick commands may run.
// It returns false if none could. Commit must follow either way.
func (r *Runner) BeginQuick() bool {
	r.ctx.Session.SetNoWait(true)
	r.asked, r.notReady = true, nil
	r.tally.begin()
	return r.node != nil && r.node.ReadyNow()
}

// Commit ends a batch, and returns once the log holds all that its replies show. If it
// fails, the outcome of the batch's writes is unknown; see UnknownOutcome.
func (r *Runner) Commit() error {
	err := r.ctx.Session.Commit()
	r.ctx.Session.SetNoWait(false)
	r.ctx.object = crdt.Object{} // an idle caller must not keep a flushed database in memory
	return err
}

// Admit makes the checks that the table asks for. If it fails, pass the error to Refuse.
func (r *Runner) Admit(cmd *Command, args [][]byte) (Call, error) {
	usesData := cmd.Has(Reads | Writes)
	if !usesData {
		r.ctx.Session.Unlock()
	}
	if err := r.ctx.Caller.Permit(cmd, args); err != nil {
		return Call{}, err
	}
	switch {
	case cmd.Run == nil:
		return Call{}, unknownSubcommand(cmd, args)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		return Call{}, ErrArity
	case r.node == nil && !cmd.Has(WhileLoading):
		return Call{}, errStarting
	}
	if cmd.Level > raftfsm.Level1 {
		r.ctx.Session.Unlock()
		if err := r.node.Require(r.ctx.Lifetime, cmd.Level, cmd.Name); err != nil {
			return Call{}, err
		}
	}
	if !usesData {
		return Call{cmd, args}, nil
	}
	if !r.asked { // so this is the batch's first data command, and the session is unlocked
		r.asked, r.notReady = true, r.node.Ready(r.ctx.Lifetime)
	}
	return Call{cmd, args}, r.notReady
}

// Refuse answers a command that was not admitted.
func (r *Runner) Refuse(cmd *Command, err error, out Reply) {
	r.tally.of(cmd).rejected++
	r.table.ReplyError(out, cmd.Explain(err).Error())
}

// Run runs a call and writes its reply. If that is an error, Run returns it too.
//
// In a quick batch the error may be storage.ErrWouldWait. The call has then done
// nothing and has no reply, and can be run in another batch.
func (r *Runner) Run(call Call, out Reply) error {
	c, cmd := &r.ctx, call.cmd
	c.Out = out
	start := r.mark()
	var err error
	switch {
	case start.replied > MaxReply && !cmd.Has(Writes):
		err = ErrLongReply
	case c.Session.InStep() || !cmd.Has(Reads|Writes):
		err = cmd.Run(c, call.args)
	default:
		err = r.runOnKeys(call, &start)
	}
	if err == nil {
		r.tally.of(cmd).calls++
		return nil
	}
	out.Truncate(start.replied) // the handler may have written part of a reply
	if errors.Is(err, storage.ErrWouldWait) {
		r.rewind(&start)
		return storage.ErrWouldWait
	}
	count := r.tally.of(cmd)
	count.calls++
	count.failed++
	r.table.ReplyError(out, cmd.Explain(err).Error())
	return err
}

// mark is how a Context stood before a call. Storage may abandon a call and run it again.
type mark struct {
	replied      int
	hits, misses int64
}

func (r *Runner) mark() mark { return mark{r.ctx.Out.Len(), r.ctx.hits, r.ctx.misses} }

func (r *Runner) rewind(to *mark) {
	r.ctx.Out.Truncate(to.replied)
	r.ctx.hits, r.ctx.misses = to.hits, to.misses
}
