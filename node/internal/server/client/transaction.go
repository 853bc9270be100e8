package client

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// maxQueued bounds the memory of one transaction, and keeps its frame well within what the log takes.
const maxQueued = 256 << 20

var (
	errExecAbort = &admin.Error{Code: engine.CodeExecAbort, Message: "Transaction discarded because of previous errors."}
	errNoMulti   = engine.Failf("Command not allowed inside a transaction")
)

func transactionGroup() engine.Group {
	return engine.Group{Name: "transactions", Summary: "A transaction is one frame, so other nodes see all of it or none. Commands that can wait are refused inside one.", Route: engine.Here, Rows: []engine.Row{
		{Name: "MULTI", Traits: engine.Immediate | engine.WhileLoading, Run: own(multi),
			Summary: "Starts to queue commands."},
		{Name: "EXEC", Traits: engine.Reads | engine.Immediate | engine.RunsOthers, Run: own(exec),
			Summary: "Runs the queued commands as one step, unless a watched key has changed."},
		{Name: "DISCARD", Traits: engine.Immediate | engine.WhileLoading, Run: own(discard),
			Summary: "Drops the queued commands and the watches."},
		{Name: "WATCH", Form: "key [key ...]", Keys: engine.AllKeys, Traits: engine.Reads | engine.Immediate, Run: own(watch),
			Summary: "Makes the next EXEC fail if one of the keys changes, through any node."},
		{Name: "UNWATCH", Run: own(unwatch),
			Summary: "Drops the watches."},
	}}
}

// transaction is what a client has queued since MULTI.
type transaction struct {
	calls  []engine.Call
	bytes  int
	spoilt bool // a command was refused
}

// spoil dooms a transaction, if there is one.
func (t *transaction) spoil() {
	if t != nil {
		t.spoilt, t.calls = true, nil
	}
}

// queue keeps a copy of a call, whose arguments are args.
func (t *transaction) queue(call engine.Call, args [][]byte) error {
	if call.Command().Has(engine.Blocking) {
		return errNoMulti
	}
	t.bytes += 64
	for _, arg := range args {
		t.bytes += len(arg) + 32
	}
	if t.bytes > maxQueued {
		return engine.Failf("a transaction may hold at most %d MiB; send it in parts", maxQueued>>20)
	}
	if !t.spoilt {
		t.calls = append(t.calls, call.Kept())
	}
	return nil
}

func multi(c *Client, _ [][]byte) error {
	if c.multi != nil {
		return engine.Failf("MULTI calls can not be nested")
	}
	c.multi = &transaction{}
	return c.ctx.OK(nil)
}

func endTransaction(c *Client) {
	c.multi, c.frozenInfo = nil, nil
	c.ctx.Session.Unwatch()
}

func discard(c *Client, _ [][]byte) error {
	if c.multi == nil {
		return engine.Failf("DISCARD without MULTI")
	}
	endTransaction(c)
	return c.ctx.OK(nil)
}

func watch(c *Client, names [][]byte) (err error) {
	if c.multi != nil {
		return engine.Failf("WATCH inside MULTI is not allowed")
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.ctx.Session.Watch(c.ctx.Key(crdt.Redis, names[i]))
	}
	return c.ctx.OK(err)
}

func unwatch(c *Client, _ [][]byte) error {
	if !c.ctx.Session.InStep() { // the step may be run again, and must then check the watches again; EXEC ends them
		c.ctx.Session.Unwatch()
	}
	return c.ctx.OK(nil)
}

func exec(c *Client, _ [][]byte) error {
	t := c.multi
	if t == nil {
		return engine.Failf("EXEC without MULTI")
	}
	defer endTransaction(c)
	c.multi = nil
	if t.spoilt {
		return errExecAbort
	}
	if slices.ContainsFunc(t.calls, func(call engine.Call) bool { return call.Command().Has(engine.AsksNode) }) {
		c.ctx.Session.Unlock()
		c.frozenInfo = new(c.node.Info())
	}
	start, before := c.out.Len(), c.labels
	writes, err := c.runner.RunAll(t.calls, &c.out, func() { c.labels = before })
	if reply := c.out.Bytes()[start:]; err == nil && reply[0] == '*' && reply[1] != '-' { // a null means that none has run
		c.observed.executed = t.calls
	}
	if err == nil && writes { // the reply stands or falls as a whole
		c.acks = append(c.acks, engine.Extent{From: start, To: c.out.Len()})
	}
	return err
}
