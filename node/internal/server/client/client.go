package client

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/storage"
)

// batchOutput is the size of replies at which a batch ends, so that a pipeline
// of large reads neither piles up in memory nor holds the lock for long.
const batchOutput = 64 << 10

// Client is the state of one connection, for one goroutine.
type Client struct {
	service *Service
	node    Node // nil until Attach
	conn    Conn
	runner  *engine.Runner
	ctx     *engine.Context // the runner's
	out     resp.Writer

	id   int64
	born time.Duration // the node's uptime then
	labels
	user          credentials.User
	authenticated bool
	quitting      bool
	multi         *transaction // nil outside MULTI
	frozenInfo    *Info        // see nodeInfo

	subscribed subscriptions
	unblock    atomic.Pointer[context.CancelCauseFunc] // nil unless it waits for a key; other clients take it

	observed observed

	acks []engine.Extent // the replies in this batch that acknowledge a write

	// What publish will report.
	input               int64
	lastRead, readSpace int
	last                *engine.Command

	profileMu sync.Mutex // other clients read the profile
	profile   profile
}

// labels is what a client has said of itself.
type labels struct{ name, libName, libVersion string }

// Attach gives the client its node, between two batches. Until then it can log in, set
// up its connection and ask for INFO, as on a Redis that is loading. All else gets LOADING, PING too.
func (c *Client) Attach(node Node) {
	c.node = node
	c.runner.Attach(node)
}

// Authenticated reports whether the client may run commands.
func (c *Client) Authenticated() bool { return c.authenticated }

// Quitting reports whether the connection should close after the pending replies.
func (c *Client) Quitting() bool { return c.quitting }

// Replies returns what Run has written. The caller sends it and resets it.
func (c *Client) Replies() *resp.Writer { return &c.out }

// Identity implements engine.Caller.
func (c *Client) Identity() admin.Caller {
	return admin.Caller{User: c.user.Name, Client: c.conn.Addr().String(), Stream: c.user.Stream}
}

// halfCloseGrace is how long a command that takes nothing goes on after the end of input.
// That may be a client that has gone, or `echo ... | nc` awaiting its reply.
const halfCloseGrace = 2 * time.Second

// Watch implements engine.Caller.
func (c *Client) Watch() (context.Context, func()) { return c.conn.Watch(halfCloseGrace) }

// Held returns the bytes of memory that the client's replies, its subscriptions and its MULTI queue take.
func (c *Client) Held() int {
	held := c.out.Held() + c.subscribed.bytes
	if c.multi == nil || c.multi.spoilt {
		return held
	}
	return held + c.multi.bytes
}

// Received records a read of n bytes into a buffer with room for space.
func (c *Client) Received(n, space int) {
	c.input += int64(n)
	c.lastRead, c.readSpace = n, space
}

// Close records that the connection has ended.
func (c *Client) Close() {
	endTransaction(c)
	c.endSubscriptions()
	c.publishCounts()
	c.service.forget(c)
}

// Run executes commands of batch, starting at from, and returns the index of the first that is left. That is
// at least one, unless replies are waiting to be sent. Their writes are in the log when it returns.
//
// more says that further commands have arrived. The replies may then be held, so that a long pipeline waits for its site once.
func (c *Client) Run(batch *resp.Batch, from int, more bool) (next int, held bool) {
	c.runner.Begin()
	next = c.run(batch, from, false)
	c.runner.SetUpcoming(nil, 0)
	if !c.resolve() {
		next -= c.runner.Withdraw()
	}
	c.endObserving()
	c.commit()
	held = more && c.runner.Owes() && !c.runner.HasTurn() && next == batch.Len() && c.out.Len() < batchOutput && !c.quitting
	if held {
		c.publish(nil, false)
	} else {
		c.Release()
	}
	return next, held
}

// RunQuick executes the commands at the start of batch that wait for nothing, perhaps
// none, and returns how many they were. Commit must follow before any reply is sent.
func (c *Client) RunQuick(batch *resp.Batch) (next int) {
	if c.runner.BeginQuick() && c.multi == nil {
		next = c.run(batch, 0, true)
		c.endObserving()
	}
	c.ctx.Session.Unlock()
	return next
}

// MustSync reports whether Commit will wait for the disk to sync.
func (c *Client) MustSync() bool { return c.ctx.Session.MustSync() }

// Commit returns once the log holds all that the replies show, or they have been withdrawn.
func (c *Client) Commit() {
	c.commit()
	c.Release()
}

func (c *Client) commit() {
	if err := c.runner.Commit(); err != nil {
		c.withdrawAcks(err)
	}
	c.acks = c.acks[:0]
}

// Release returns once the replies may be sent, which is when the site has applied the writes that they acknowledge.
func (c *Client) Release() {
	if amendments := c.runner.Settle(); amendments != nil {
		c.replace(len(amendments), func(i int) engine.Extent { return amendments[i].Extent }, func(i int) { amendments[i].Write(&c.out) })
	}
	c.service.meter.output.Add(int64(c.out.Len()))
	c.publish(nil, false)
}

func (c *Client) run(batch *resp.Batch, from int, quickOnly bool) (next int) {
	table, warmed := c.service.table, from
	finder := engine.Finder{Table: table}
	c.beginObserving()
	for next = from; next < batch.Len() && c.out.Len() < batchOutput && !c.quitting; {
		words := batch.Command(next)
		cmd, args := finder.Find(words)
		// A command that blocks runs alone, so that no other reply waits for it.
		var wait *engine.Wait
		if cmd != nil && cmd.Wait != nil && c.multi == nil {
			wait = cmd.Waits(args)
		}
		blocks := wait != nil || cmd != nil && cmd.Has(engine.Blocking)
		if blocks && (next > from || c.out.Len() > 0 || quickOnly) || quickOnly && (cmd == nil || !cmd.Quick()) {
			break
		}
		if cmd != nil && next >= warmed && c.multi == nil && !blocks && c.authenticated {
			warmed = c.runner.Warm(cmd, batch, next)
		}
		if !quickOnly {
			c.runner.SetUpcoming(batch, next+1)
		}
		c.last, c.observed.words = cmd, words
		if cmd == nil && !c.resolve() {
			break
		}
		if cmd == nil {
			table.ReplyError(&c.out, engine.UnknownCommand(words))
			c.multi.spoil()
		} else if !c.executeOrAwait(cmd, args, wait, quickOnly) {
			break
		}
		next++
		if blocks {
			break
		}
	}
	return next
}

// executeOrAwait is execute, unless the command waits for a key.
func (c *Client) executeOrAwait(cmd *engine.Command, args [][]byte, wait *engine.Wait, quickOnly bool) bool {
	if wait == nil {
		return c.execute(cmd, args, quickOnly)
	}
	c.await(cmd, args, wait)
	return true
}

// resolve answers the commands that wait for the decider. It returns false if replies must be sent before the rest.
func (c *Client) resolve() bool {
	if c.runner.Deferred() == 0 {
		return true
	}
	all := c.runner.Resolve(&c.out, batchOutput)
	c.observeDecided()
	return all
}

// execute answers one command. It returns false if the command has done nothing, and belongs in another batch.
func (c *Client) execute(cmd *engine.Command, args [][]byte, quickOnly bool) bool {
	queues := c.multi != nil && !cmd.Has(engine.Immediate)
	if queues {
		c.ctx.Session.Unlock()
	}
	call, err := c.runner.Admit(cmd, args)
	if err != nil && errors.Is(err, storage.ErrWouldWait) {
		return false
	}
	if err == nil && !queues {
		switch way := c.runner.Way(call); {
		case way != engine.ByItself && quickOnly:
			return false
		case c.runner.HasTurn() && (way >= engine.AfterDecider || c.execsByDecider(cmd)): // the peers would give up waiting for the turn
			return false
		case way == engine.ByDecider:
			c.runner.Defer(call)
			c.observed.deferred = append(c.observed.deferred, sighting{cmd: cmd, words: c.observed.words, db: c.ctx.DB})
			return true
		}
	}
	if !c.resolve() {
		return false
	}
	if err == nil && queues {
		err = c.multi.queue(call, args)
	}
	if err != nil {
		c.refuse(cmd, err)
		return true
	}
	if queues {
		c.out.Status("QUEUED")
		return true
	}
	if cmd.Has(engine.Blocking) {
		c.publish(args, true)
		c.service.blocked.Add(1)
		defer c.service.blocked.Add(-1)
	}
	start, effort, db := c.out.Len(), c.ctx.Session.Effort(), c.ctx.DB
	err = c.runner.Run(call, &c.out)
	if err != nil && errors.Is(err, storage.ErrWouldWait) {
		return false
	}
	if c.observed.closely || mayBeSlow(cmd, args, c.ctx.Session.Effort()-effort, c.out.Len()-start) {
		c.observe(sighting{cmd: cmd, words: c.observed.words, db: db})
	}
	if err == nil && cmd.Has(engine.Writes) {
		c.acks = append(c.acks, engine.Extent{From: start, To: c.out.Len()})
	}
	return true
}

func (c *Client) execsByDecider(cmd *engine.Command) bool {
	return c.multi != nil && cmd.Has(engine.RunsOthers) && c.runner.NeedsDecider(c.multi.calls)
}

// await is execute for a command that may wait for a key.
func (c *Client) await(cmd *engine.Command, args [][]byte, wait *engine.Wait) {
	call, err := c.runner.Admit(cmd, args)
	if err != nil {
		c.refuse(cmd, err)
		return
	}
	c.show(sighting{cmd: cmd, words: c.observed.words, db: c.ctx.DB}, 0)
	c.runner.RunWaiting(call, wait, &c.out, sleeper{c, args})
	c.acks = append(c.acks, engine.Extent{To: c.out.Len()})
}

// refuse answers a command that was not admitted. As in Redis, that dooms a transaction, and ends it if the command is EXEC.
func (c *Client) refuse(cmd *engine.Command, err error) {
	c.multi.spoil()
	if cmd.Name == "EXEC" && c.authenticated {
		endTransaction(c)
		err = engine.AbortedBy(cmd.Explain(err))
	}
	c.runner.Refuse(cmd, err, &c.out)
}

// withdrawAcks replaces the replies to writes that did not reach the log.
func (c *Client) withdrawAcks(cause error) {
	c.service.log.Error("writes were not acknowledged, because the log could not be written", "error", cause)
	line := engine.UnknownOutcome(cause)
	c.replace(len(c.acks), func(i int) engine.Extent { return c.acks[i] }, func(int) { c.service.table.ReplyError(&c.out, line) })
}

// replace has write make new replies in the place of n old ones, whose extents are in order.
func (c *Client) replace(n int, extent func(i int) engine.Extent, write func(i int)) {
	replies, kept := bytes.Clone(c.out.Bytes()), 0
	c.out.Truncate(0)
	for i := range n {
		c.out.Raw(replies[kept:extent(i).From])
		write(i)
		kept = extent(i).To
	}
	c.out.Raw(replies[kept:])
}
