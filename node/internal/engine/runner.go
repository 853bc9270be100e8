package engine

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/pubsub"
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
	// Facts is asked once in each batch.
	Facts() Facts
}

// Facts is how the cluster stands.
type Facts struct {
	Level    raftfsm.Level // zero until the node has joined
	HasPeers bool
	ReadOnly *admin.Error  // why it takes no write, if it is a DR destination
	Events   pubsub.Events // the keyspace notifications that are wanted
}

// Call is a command that has been admitted, with its arguments.
type Call struct {
	cmd  *Command
	args [][]byte
}

// Command returns what is called.
func (call Call) Command() *Command { return call.cmd }

// Args returns the words after its name.
func (call Call) Args() [][]byte { return call.args }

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
// Settle must also follow if it HasTurn.
type Runner struct {
	ctx      Context
	table    *Table
	node     Node // nil until Attach
	tally    tally
	nested   tally         // the calls of the running script
	lap      time.Duration // the uptime at which Lap began to count
	inScript bool

	asked    bool  // in this batch, whether the node is ready
	notReady error // the answer
	facts    Facts
	plan     Plan // of the last atomic step, for its memory

	peers     Peers // for this batch; nil if no command needs them
	modes     *[crdt.Databases]raftfsm.Mode
	deferred  []placed
	undecided error // why the decider has refused in this batch, if it has
	owed      owed
	turn      *decision.Turn // nil unless it is this node's; see takeTurn
	upcoming  upcoming
	judges    bool // it runs other nodes' calls, which count there
}

// NewRunner returns a Runner whose commands are cut short when lifetime ends. Until Attach,
// it answers as a Redis that is loading does.
func (t *Table) NewRunner(lifetime context.Context, caller Caller) *Runner {
	// Nothing is ever read or written on this session, which has no store.
	ctx := Context{Caller: caller, Lifetime: lifetime, Session: new(storage.Session)}
	r := &Runner{ctx: ctx, table: t, tally: tally{stats: &t.stats}}
	r.ctx.runner = r
	return r
}

// Attach gives the Runner its node, between two batches.
func (r *Runner) Attach(node Node) { r.node, r.ctx.Session = node, node.NewSession() }

// Context returns what the Runner's handlers get.
func (r *Runner) Context() *Context { return &r.ctx }

// Begin starts a batch.
func (r *Runner) Begin() {
	r.asked, r.notReady, r.peers, r.undecided = false, nil, nil, nil
	r.tally.begin()
	r.lap = r.tally.since
	r.findFacts()
}

func (r *Runner) findFacts() {
	if r.node != nil {
		r.facts = r.node.Facts()
		r.ctx.wanted = r.facts.Events
	}
}

// BeginQuick starts a batch in which nothing waits, and only Quick commands may run, if their Way is ByItself.
// It returns false if none could. Commit must follow either way.
func (r *Runner) BeginQuick() bool {
	r.ctx.Session.SetNoWait(true)
	r.asked, r.notReady = true, nil
	r.tally.begin()
	r.lap = r.tally.since
	if r.node == nil || !r.node.ReadyNow() {
		return false
	}
	r.findFacts()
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
	if len(r.ctx.outgoing) > 0 {
		r.ctx.sendOutgoing(err == nil)
	}
	r.ctx.Session.SetNoWait(false)
	r.ctx.object = crdt.Object{} // an idle caller must not keep a flushed database in memory
	return err
}

// Admit makes the checks that the table asks for. If it fails, pass the error to Refuse, unless it is as for Run.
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
	if cmd.Level > max(r.facts.Level, raftfsm.Level1) {
		r.ctx.Session.Unlock()
		if err := r.node.Require(r.ctx.Lifetime, cmd.Level, cmd.Name); err != nil {
			return Call{}, err
		}
	}
	var err error
	if usesData {
		err = r.askReady()
	}
	if cmd.Refers != nil && err == nil {
		err = cmd.Refers.Prepare(&r.ctx, args)
	}
	return Call{cmd, args}, err
}

// askReady comes before each data command. It asks the node at the first of a batch.
func (r *Runner) askReady() error {
	if !r.asked {
		r.ctx.Session.Unlock() // Warm may have taken the lock, to load cold keys
		r.asked, r.notReady = true, r.node.Ready(r.ctx.Lifetime)
		r.findFacts()
		r.findPeers()
	}
	return r.notReady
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
	if way == OnItsTurn && !c.Session.InStep() {
		r.takeTurn(call)
	}
	switch {
	case err != nil:
	case start.replied > MaxReply && !cmd.Has(Writes):
		err = ErrLongReply
	case c.Session.InStep() || !cmd.Has(Reads|Writes) || cmd.Has(RunsOthers): // EXEC must not be tried twice
		err = c.invoke(call)
	default:
		err = r.runOnKeys(call, &start)
	}
	if err == nil {
		if way == WithSite || way == OnItsTurn {
			r.oweSite(call, &start)
		}
		r.tally.of(cmd).calls++
		return nil
	}
	out.Truncate(start.replied) // the handler may have written part of a reply
	r.owed.forgetRecountsFrom(start.replied)
	c.outgoing = c.outgoing[:start.published]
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
	r.replyError(out, cmd.Explain(err).Error())
}

func (r *Runner) replyError(out Reply, line string) {
	if r.judges {
		out.Error(line)
	} else {
		r.table.ReplyError(out, line)
	}
}

// mark is how a Context stood before a call. Storage may abandon a call and run it again.
type mark struct {
	replied, published int
	traced             int
	hits, misses       int64
	made               uint64 // the Session's mutations
}

func (r *Runner) mark() mark {
	return mark{r.ctx.Out.Len(), len(r.ctx.outgoing), len(r.ctx.traced), r.ctx.hits, r.ctx.misses, r.ctx.Session.Made().Count}
}

func (r *Runner) rewind(to *mark) {
	r.ctx.Out.Truncate(to.replied)
	r.ctx.hits, r.ctx.misses, r.ctx.outgoing = to.hits, to.misses, r.ctx.outgoing[:to.published]
	r.ctx.traced = r.ctx.traced[:to.traced]
	r.owed.forgetRecountsFrom(to.replied)
	to.made = r.ctx.Session.Made().Count
}

// refusesWrite speaks also for a write that would find nothing to do, and so never reach storage. A script is judged by its commands.
func (r *Runner) refusesWrite(cmd *Command) error {
	if r.facts.ReadOnly == nil || !cmd.Has(Writes) || cmd.Has(RunsScript) {
		return nil
	}
	return r.facts.ReadOnly
}
