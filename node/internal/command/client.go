package command

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/storage"
)

// batchOutput is the size of replies at which a batch ends, so that a pipeline
// of large reads neither piles up in memory nor holds the lock for long.
const batchOutput = 64 << 10

// Client is the state of one connection, for one goroutine.
type Client struct {
	service *Service
	node    Node
	ctx     context.Context
	conn    Conn
	session *storage.Session
	out     resp.Writer

	id                  int64
	born                time.Duration // the node's uptime then
	name                string
	libName, libVersion string
	db                  int
	user                credentials.User
	authenticated       bool
	quitting            bool
	multi               *transaction // nil outside MULTI
	frozenInfo          *Info        // see nodeInfo

	// The command in progress.
	object crdt.Object
	keys   []crdt.KeyID
	atomic bool
	putOff bool // it would have waited, and has done nothing

	// The batch in progress.
	hasty    bool // see RunQuick
	asked    bool // whether the node is ready
	notReady error
	acks     []extent // the replies that acknowledge a write

	// What publish will report.
	published           time.Duration // the node's uptime at the last time
	counts              []callCount
	hits, misses        int64
	input               int64
	lastRead, readSpace int
	last                *spec

	profileMu sync.Mutex // the one field that other clients read and this one changes
	profile   profile
}

type extent struct{ from, to int }

// Authenticated reports whether the client may run commands.
func (c *Client) Authenticated() bool { return c.authenticated }

// Quitting reports whether the connection should close after the pending replies.
func (c *Client) Quitting() bool { return c.quitting }

// Replies returns what Run has written. The caller sends it and resets it.
func (c *Client) Replies() *resp.Writer { return &c.out }

// Received records a read of n bytes into a buffer with room for space.
func (c *Client) Received(n, space int) {
	c.input, c.lastRead, c.readSpace = c.input+int64(n), n, space
}

// Close records that the connection has ended.
func (c *Client) Close() {
	c.endTransaction()
	c.publishCounts()
	c.service.forget(c)
}

// Run executes at least one command of batch, starting at from, and returns the
// index of the first that is left. Their writes are in the log when it returns.
func (c *Client) Run(batch *resp.Batch, from int) (next int) {
	next = c.run(batch, from)
	c.Commit()
	return next
}

// RunQuick executes the commands at the start of batch that wait for nothing, perhaps
// none, and returns how many they were. Commit must follow before any reply is sent.
func (c *Client) RunQuick(batch *resp.Batch) (next int) {
	c.hasty = true
	if c.session.SetNoWait(true); c.multi == nil && c.node.ReadyNow() {
		next = c.run(batch, 0)
	}
	c.session.Unlock()
	return next
}

// Commit returns once the log holds all that the replies show, or they have been withdrawn.
func (c *Client) Commit() {
	if err := c.session.Commit(); err != nil {
		c.withdrawAcks(err)
	}
	c.service.stats.output.Add(int64(c.out.Len()))
	c.session.SetNoWait(false)
	// An idle client must not keep a flushed database in memory.
	c.hasty, c.acks, c.object = false, c.acks[:0], crdt.Object{}
	c.publish(nil, false)
}

func (c *Client) run(batch *resp.Batch, from int) (next int) {
	c.asked, c.notReady, c.published = c.hasty, nil, c.service.uptime()
	warmed := from
	for next = from; next < batch.Len() && c.out.Len() < batchOutput && !c.quitting; {
		words := batch.Command(next)
		cmd, args := c.service.table.find(words)
		// A command that blocks runs alone, so that no other reply waits for it.
		blocks := cmd != nil && cmd.has(blocking)
		if blocks && next > from || c.hasty && (cmd == nil || !cmd.has(quick)) {
			break
		}
		if c.last = cmd; cmd == nil {
			c.replyError(unknownCommand(words))
			c.spoil()
		} else if c.execute(cmd, args); c.putOff {
			c.putOff = false
			break
		}
		if next++; blocks {
			break
		}
		if cmd != nil && cmd.keys.step > 0 && next > warmed {
			warmed = c.warm(batch, next, cmd, words[0], len(words)-len(args))
		}
	}
	return next
}

// yield lets other clients in before slow work. It fails in RunQuick, so it must come before any write.
func (c *Client) yield() error {
	if c.hasty && !c.atomic {
		return storage.ErrWouldWait
	}
	c.session.Unlock()
	return nil
}

func (c *Client) execute(cmd *spec, args [][]byte) {
	queues := c.multi != nil && !cmd.has(immediate)
	if !cmd.has(reads|writes) || queues {
		c.session.Unlock()
	}
	err := c.admit(cmd, args)
	if err == nil && queues {
		if err = c.multi.queue(cmd, args); err == nil {
			c.out.Status("QUEUED")
			return
		}
	}
	if err != nil {
		c.refuse(cmd, err)
		return
	}
	if cmd.has(blocking) {
		c.publish(args, true)
		c.service.blocked.Add(1)
		defer c.service.blocked.Add(-1)
	}
	_ = c.perform(cmd, args) // the client has been sent the error
}

// refuse answers a command that was not admitted. As in Redis, that dooms a transaction, and ends it if the command is EXEC.
func (c *Client) refuse(cmd *spec, err error) {
	reply := asReply(cmd, err)
	if c.spoil(); cmd.name == "EXEC" && c.authenticated {
		c.endTransaction()
		reply = abortedBy(reply)
	}
	c.tally(cmd).rejected++
	c.replyError(reply.Error())
}

func (c *Client) spoil() {
	if c.multi != nil {
		c.multi.spoilt, c.multi.commands = true, nil
	}
}

// perform runs a command that has been admitted, and writes its reply. If that is an
// error, it returns the error too. A handler that fails may have written part of a reply.
func (c *Client) perform(cmd *spec, args [][]byte) (err error) {
	start, hits, misses := c.out.Len(), c.hits, c.misses
	switch {
	case start > maxReply && !cmd.has(writes):
		err = errLongReply
	case cmd.has(compound) && !c.atomic:
		intent := storage.Intent{Keys: c.keys[:0]}
		c.announce(&intent, cmd, c.db, args)
		err = c.atomically(intent, func() error { return cmd.run(c, args) })
		if clear(intent.Keys); len(intent.Keys) <= storage.WarmBatch {
			c.keys = intent.Keys
		}
	default:
		err = cmd.run(c, args)
	}
	if err != nil && errors.Is(err, storage.ErrWouldWait) {
		c.out.Truncate(start)
		c.hits, c.misses, c.putOff = hits, misses, true
		return nil
	}
	count := c.tally(cmd)
	switch count.calls++; {
	case err != nil:
		count.failed++
		c.out.Truncate(start)
		c.replyError(asReply(cmd, err).Error())
	case cmd.has(writes):
		c.acks = append(c.acks, extent{start, c.out.Len()})
	}
	return err
}

// admit makes the checks that the table asks for.
func (c *Client) admit(cmd *spec, args [][]byte) error {
	switch {
	case !c.authenticated && !cmd.has(beforeAuth):
		return errNoAuth
	case (cmd.has(adminOnly) || c.user.Stream != "") && !permits(c.user, cmd, args):
		return c.noPermission(cmd)
	case cmd.run == nil:
		return unknownSubcommand(cmd, args)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		return errArity
	case !cmd.has(reads | writes):
		return nil
	}
	if !c.asked { // so this is the batch's first data command, and the session is unlocked
		c.asked, c.notReady = true, c.node.Ready(c.ctx)
	}
	return c.notReady
}

// withdrawAcks replaces the replies to writes that did not reach the log.
func (c *Client) withdrawAcks(cause error) {
	c.service.log.Error("writes were not acknowledged, because the log could not be written", "error", cause)
	replies, line, kept := bytes.Clone(c.out.Bytes()), unknownOutcome(cause), 0
	c.out.Truncate(0)
	for _, ack := range c.acks {
		c.out.Raw(replies[kept:ack.from])
		c.replyError(line)
		kept = ack.to
	}
	c.out.Raw(replies[kept:])
}

// ok replies OK unless there is an error.
func (c *Client) ok(err error) error {
	if err == nil {
		c.out.OK()
	}
	return err
}
