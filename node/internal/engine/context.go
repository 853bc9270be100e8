package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// AnyKind is for commands that take a Redis key of any type.
const AnyKind = crdt.None

var errWrongType = &admin.Error{Code: "WRONGTYPE", Message: "Operation against a key holding the wrong kind of value"}

// Caller is whoever gives a Runner its commands.
type Caller interface {
	// Permit returns an error unless the caller may make this call.
	Permit(cmd *Command, args [][]byte) error
	// Identity is who the caller is, for the log and the history.
	Identity() admin.Caller
	// Watch returns a context that ends if the caller goes. Call stop before replying.
	Watch() (ctx context.Context, stop func())
}

// Context is what a handler works with.
type Context struct {
	Out        Reply
	Session    *storage.Session
	DB         int // the selected database
	Caller     Caller
	Subscribed bool // to some channel or pattern
	NoTouch    bool // its commands do not count as uses of their keys
	// Lifetime ends when the node stops. It is for work that runs to its end whether or not the caller stays.
	Lifetime context.Context
	// Scratch is room in which a handler can build a short value without allocating.
	Scratch [256]byte

	announcer
	runner       *Runner
	object       crdt.Object // kept here so that passing it on allocates nothing
	hits, misses int64       // until the Runner publishes them
}

// Await returns a context for a wait. It ends when the caller goes, or after ms unless that is 0.
func (c *Context) Await(ms int64) (context.Context, func()) {
	ctx, stop := c.Caller.Watch()
	if ms == 0 {
		return ctx, stop
	}
	limit := time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, limit)
	return ctx, func() { cancel(); stop() }
}

// OK replies OK unless there is an error, which it returns.
func (c *Context) OK(err error) error {
	if err == nil {
		c.Out.OK()
	}
	return err
}

// Key names a key of the selected database.
func (c *Context) Key(t crdt.Type, name []byte) crdt.KeyID {
	return crdt.KeyID{Space: crdt.NewSpace(c.DB, t), Name: name}
}

// NowMs is the Unix millisecond by which keys expire.
func (c *Context) NowMs() int64 { return c.Session.Now().UnixMilli() }

func (c *Context) view(k *crdt.Key, kind crdt.Kind) (*crdt.Object, error) {
	c.object.Reset(k, c.Session.Now())
	found := c.object.Kind
	if kind != AnyKind && found != crdt.None && found != kind {
		return nil, errWrongType
	}
	return &c.object, nil
}

// Open returns a Redis key that is unset or of the given kind. It lasts until the next key is used.
func (c *Context) Open(name []byte, kind crdt.Kind) (*crdt.Object, error) {
	return c.OpenAt(c.Key(crdt.Redis, name), kind)
}

// OpenAt is Open for a key of any database.
func (c *Context) OpenAt(id crdt.KeyID, kind crdt.Kind) (*crdt.Object, error) {
	k, err := c.Session.Read(id)
	if err != nil {
		return nil, err
	}
	return c.view(k, kind)
}

// Lookup is Open for a command that only reads, whose hits and misses INFO counts.
func (c *Context) Lookup(name []byte, kind crdt.Kind) (*crdt.Object, error) {
	o, err := c.Open(name, kind)
	if err == nil && o.Kind == crdt.None {
		c.misses++
		c.Announce(missed, name)
	} else {
		c.hits++
	}
	return o, err
}

// LookupAmong is Lookup for a key that may be of several kinds.
func (c *Context) LookupAmong(name []byte, kinds ...crdt.Kind) (*crdt.Object, error) {
	o, err := c.Lookup(name, AnyKind)
	if err == nil && o.Kind != crdt.None && !slices.Contains(kinds, o.Kind) {
		return nil, errWrongType
	}
	return o, err
}

// An Edit describes one write to a Redis key. If it fails, nothing is written.
type Edit func(*crdt.Object, *crdt.Change) error

// Change makes a write that can take more room.
func (c *Context) Change(name []byte, kind crdt.Kind, describe Edit) error {
	return c.ChangeAt(c.Key(crdt.Redis, name), kind, describe)
}

// ChangeAt is Change for a key of any database.
func (c *Context) ChangeAt(id crdt.KeyID, kind crdt.Kind, describe Edit) error {
	err := c.Session.Write(id, func(k *crdt.Key, change *crdt.Change) error { return c.describeOn(k, change, kind, describe) })
	if c.wanted != 0 && err == nil {
		c.announceWrite(id, true)
	}
	return err
}

// Shrink makes a write that is accepted when memory or disk is short.
func (c *Context) Shrink(name []byte, kind crdt.Kind, describe Edit) error {
	return c.ShrinkAt(c.Key(crdt.Redis, name), kind, describe)
}

// ShrinkAt is Shrink for a key of any database.
func (c *Context) ShrinkAt(id crdt.KeyID, kind crdt.Kind, describe Edit) error {
	err := c.Session.Shrink(id, func(k *crdt.Key, change *crdt.Change) error { return c.describeOn(k, change, kind, describe) })
	if c.wanted != 0 && err == nil {
		c.announceWrite(id, false)
	}
	return err
}

func (c *Context) describeOn(k *crdt.Key, change *crdt.Change, kind crdt.Kind, describe Edit) error {
	o, err := c.view(k, kind)
	if err == nil {
		err = describe(o, change)
	}
	if c.wanted != 0 && err == nil {
		c.noteWrite(o, change)
	}
	return err
}

// invoke runs a call's handler, once.
func (c *Context) invoke(call Call) error {
	if err := c.runner.refusesWrite(call.cmd); err != nil {
		return err
	}
	c.As(call.cmd.event)
	return call.cmd.Run(c, call.args)
}

// Rivalled reports whether another node may be judging the same condition at this moment, as in a local database.
func (c *Context) Rivalled() bool {
	r := c.runner
	return !r.judges && r.facts.HasPeers && (r.peers == nil || r.modes[c.DB] == raftfsm.Local)
}
