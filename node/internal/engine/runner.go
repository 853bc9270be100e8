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
	// Peers is asked once in each batch. It returns nil if every command can run as on a lone node.
	Peers() Peers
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
// A batch is Begin or BeginQuick, then Admit and Run or Defer for each command, then Resolve and Commit. The commands
// share one hold of the database's lock. No reply may be shown to anyone before Commit, nor before Settle if the Runner Owes.
type Runner struct {
	ctx   Context
	table *Table
	node  Node // nil until Attach
	tally tally

	asked    bool  // in this batch, whether the node is ready
	notReady error // the answer
	plan     Plan  // of the last atomic step, for its memory

	peers     Peers // for this batch; nil if no command needs them
	modes     *[crdt.Databases]raftfsm.Mode
	deferred  []placed
	undecided error // why the decider has refused in this batch, if it has
	owed      owed
	uncounted bool // its error replies are counted on another node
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
	r.asked, r.notReady, r.peers, r.undecided = false, nil, nil, nil
	r.tally.begin()
}

// BeginQuick starts a batch in which nothing waits, and only Quick commands may run, if their Way is ByItself.
// It returns false if none could. Commit must follow either way.
func (r *Runner) BeginQuick() bool {
	r.ctx.Session.SetNoWait(true)
	r.asked, r.notReady = true, nil
	r.tally.begin()
	if r.node == nil || !r.node.ReadyNow() {
		return false
	}
	r.findPeers()
	return true
}

func (r *Runner) findPeers() {
	r.peers = r.node.Peers()
	r.ctx.Session.SetAlone(r.peers == nil)
	if r.peers != nil {
		r.modes = r.peers.Modes()
	}
}

// Commit ends a batch, and returns once the log holds all that its replies show. If it
// fails, the outcome of the batch's writes is unknown; see UnknownOutcome.
func (r *Runner) Commit() error {
	if r.Owes() {
		r.ctx.Session.Unlock()
		r.owed.peers.Expect(r.ctx.Session.Written())
	}
	err := r.ctx.Session.Commit()
	if err != nil { // the replies are about to be withdrawn
		r.owed.forgetRecountsFrom(0)
	}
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
		r.findPeers()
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
	start, way := r.mark(), r.Way(call)
	var err error
	if way == AfterDecider && !c.Session.InStep() { // RunAll has seen to a step's
		err = r.catchUp()
	}
	switch {
	case err != nil:
	case start.replied > MaxReply && !cmd.Has(Writes):
		err = ErrLongReply
	case c.Session.InStep() || !cmd.Has(Reads|Writes) || cmd.Has(RunsOthers): // EXEC must not be tried twice
		err = cmd.Run(c, call.args)
	default:
		err = r.runOnKeys(call, &start)
	}
	if err == nil {
		if way == WithSite {
			r.oweSite(call, &start)
		}
		r.tally.of(cmd).calls++
		return nil
	}
	out.Truncate(start.replied) // the handler may have written part of a reply
	r.owed.forgetRecountsFrom(start.replied)
	if errors.Is(err, storage.ErrWouldWait) {
		r.rewind(&start)
		return storage.ErrWouldWait
	}
	r.countFailure(cmd, err, out)
	return err
}

// countFailure answers a call that has failed.
func (r *Runner) countFailure(cmd *Command, err error, out Reply) {
	count := r.tally.of(cmd)
	count.calls++
	count.failed++
	if line := cmd.Explain(err).Error(); r.uncounted {
		out.Error(line)
	} else {
		r.table.ReplyError(out, line)
	}
}

// mark is how a Context stood before a call. Storage may abandon a call and run it again.
type mark struct {
	replied      int
	hits, misses int64
	made         uint64 // the Session's mutations
}

func (r *Runner) mark() mark {
	return mark{r.ctx.Out.Len(), r.ctx.hits, r.ctx.misses, r.ctx.Session.Made().Count}
}

func (r *Runner) rewind(to *mark) {
	r.ctx.Out.Truncate(to.replied)
	r.ctx.hits, r.ctx.misses = to.hits, to.misses
	r.owed.forgetRecountsFrom(to.replied)
	to.made = r.ctx.Session.Made().Count
}
