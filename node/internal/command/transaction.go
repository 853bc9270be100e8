package command

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

// maxQueued bounds the memory of one transaction, and keeps its frame well within what the log takes.
const maxQueued = 256 << 20

var (
	errExecAbort = &admin.Error{Code: "EXECABORT", Message: "Transaction discarded because of previous errors."}
	errNoMulti   = failf("Command not allowed inside a transaction")
)

func transactionGroup() group {
	return group{"transactions", "A transaction is one frame, so other nodes see all of it or none. Commands that can wait are refused inside one.", 0, []row{
		{"MULTI", "", immediate, multi, "Starts to queue commands."},
		{"EXEC", "", reads | immediate, exec, "Runs the queued commands as one step, unless a watched key has changed."},
		{"DISCARD", "", immediate, discard, "Drops the queued commands and the watches."},
		{"WATCH", "key [key ...]", reads | immediate, watch, "Makes the next EXEC fail if one of the keys changes on this node, by a client or by a peer's write."},
		{"UNWATCH", "", 0, unwatch, "Drops the watches."},
	}}
}

// limitError marks an error as a limit of Sluice on a command that Redis would have run.
type limitError struct{ error }

func (e limitError) Unwrap() error { return e.error }

// transaction is what a client has queued since MULTI.
type transaction struct {
	commands []queued
	bytes    int
	spoilt   bool // a command was refused
}

type queued struct {
	cmd  *spec
	args [][]byte
}

// queue keeps a copy of a command that has been admitted.
func (t *transaction) queue(cmd *spec, args [][]byte) error {
	if cmd.has(blocking) {
		return errNoMulti
	}
	t.bytes += 64
	for _, arg := range args {
		t.bytes += len(arg) + 32
	}
	if t.bytes > maxQueued {
		return failf("a transaction may hold at most %d MiB; send it in parts", maxQueued>>20)
	}
	if !t.spoilt {
		kept := make([][]byte, len(args))
		for i, arg := range args {
			kept[i] = bytes.Clone(arg)
		}
		t.commands = append(t.commands, queued{cmd, kept})
	}
	return nil
}

func multi(c *Client, _ [][]byte) error {
	if c.multi != nil {
		return failf("MULTI calls can not be nested")
	}
	c.multi = &transaction{}
	return c.ok(nil)
}

func (c *Client) endTransaction() {
	c.multi, c.frozenInfo = nil, nil
	c.session.Unwatch()
}

func discard(c *Client, _ [][]byte) error {
	if c.multi == nil {
		return failf("DISCARD without MULTI")
	}
	c.endTransaction()
	return c.ok(nil)
}

func watch(c *Client, names [][]byte) (err error) {
	if c.multi != nil {
		return failf("WATCH inside MULTI is not allowed")
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.session.Watch(c.redisKey(names[i]))
	}
	return c.ok(err)
}

func unwatch(c *Client, _ [][]byte) error {
	c.session.Unwatch()
	return c.ok(nil)
}

func exec(c *Client, _ [][]byte) error {
	t := c.multi
	if t == nil {
		return failf("EXEC without MULTI")
	}
	defer c.endTransaction()
	if c.multi = nil; t.spoilt {
		return errExecAbort
	}
	if slices.ContainsFunc(t.commands, func(q queued) bool { return q.cmd.has(asksNode) }) {
		c.session.Unlock()
		c.frozenInfo = new(c.node.Info())
	}
	intent, start, acks := c.intentOf(t), c.out.Len(), len(c.acks)
	db, name, libName, libVersion := c.db, c.name, c.libName, c.libVersion
	err := c.atomically(intent, func() error { return t.run(c, intent.Writes) })
	c.acks = c.acks[:acks]
	if err != nil { // storage has rolled the keys back, and this does the same for the connection
		c.db, c.name, c.libName, c.libVersion = db, name, libName, libVersion
	} else if intent.Writes { // the reply stands or falls as a whole
		c.acks = append(c.acks, extent{start, c.out.Len()})
	}
	return err
}

// run performs the queued commands inside an atomic step. As in Redis, a command's
// own error, such as WRONGTYPE, is only its reply. But if a transaction that writes meets
// a limit or a failure of this node, then all of it fails, since the commands that follow
// may count on the one that failed.
func (t *transaction) run(c *Client, writes bool) error {
	changed, err := c.session.Changed()
	if changed || err != nil {
		c.out.NullArray()
		return err
	}
	c.out.Array(len(t.commands))
	for _, q := range t.commands {
		err := c.perform(q.cmd, q.args)
		switch {
		case err == nil || !writes:
		case c.session.StepFailed():
			return err
		case errors.As(err, new(limitError)):
			return abortedBy(asReply(q.cmd, err))
		}
	}
	return nil
}

// abortedBy is the reply to an EXEC that did nothing.
func abortedBy(cause *admin.Error) *admin.Error {
	return admin.Errorf(errExecAbort.Code, "Transaction discarded because of: %s", strings.TrimPrefix(cause.Error(), "ERR "))
}

func (c *Client) intentOf(t *transaction) storage.Intent {
	intent, db := storage.Intent{Keys: c.session.Watched()}, c.db
	for _, q := range t.commands {
		if c.announce(&intent, q.cmd, db, q.args); q.cmd.name == "SELECT" {
			if index, err := databaseIndex(q.args[0]); err == nil {
				db = index
			}
		}
	}
	return intent
}
