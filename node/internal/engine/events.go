package engine

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// NoEvent is the Event of a row whose writes announce nothing, unless its handler says so.
const NoEvent = "-"

// maxOutgoing bounds the messages that wait for one batch of commands to be committed.
const maxOutgoing = 384 << 20

// The events that any command can cause.
var (
	Deleted = pubsub.Deletion
	created = pubsub.Event{Class: pubsub.NewKeys, Name: "new"}
	missed  = pubsub.Event{Class: pubsub.Misses, Name: "keymiss"}
)

var errManyMessages = Limit(Failf("one transaction or script may publish at most %d MiB", maxOutgoing>>20))

// announcer turns what a command does into messages. Those go out when its batch has been
// committed, so a command that is taken back, or run again, has published nothing.
type announcer struct {
	outgoing pubsub.Batch
	wanted   pubsub.Events // in this batch
	event    pubsub.Event  // of the running command's next write
	lastKey  []byte        // that it has been announced for; a command may write one key many times
	repeated bool          // lastKey is set

	// Of the last write.
	visible, isNew bool
	lapsed         int64
}

// Publish sends a message once the command has taken effect, and returns how many subscriptions it goes to.
func (c *Context) Publish(m pubsub.Message) (int, error) {
	if len(c.outgoing)+len(m.Channel)+len(m.Text) > maxOutgoing {
		return 0, errManyMessages
	}
	c.outgoing = c.outgoing.Add(m)
	return c.Hub().Reach(m.Kind, m.Channel), nil
}

// Hub returns the node's.
func (c *Context) Hub() *pubsub.Hub { return c.runner.table.Hub }

// As has the command's next writes announce another event than that of its row.
func (c *Context) As(event pubsub.Event) { c.event, c.repeated = event, false }

// AsOwn is As for an event of the command's own class.
func (c *Context) AsOwn(name string) { c.As(pubsub.Event{Class: c.event.Class, Name: name}) }

// Announce sends an event that no write stands for.
func (c *Context) Announce(event pubsub.Event, name []byte) {
	c.AnnounceAt(event, c.Key(crdt.Redis, name))
}

// AnnounceAt is Announce for a key of any database.
func (c *Context) AnnounceAt(event pubsub.Event, id crdt.KeyID) {
	if c.wanted != 0 {
		c.notify(event, id, 0)
	}
}

func (c *Context) notify(event pubsub.Event, id crdt.KeyID, once uint64) {
	if event.Name != NoEvent && id.Space.Type() == crdt.Redis {
		c.outgoing = c.wanted.Notify(c.outgoing, event, id.Space.DB(), id.Name, once)
	}
}

// noteWrite follows the describing of a write.
func (a *announcer) noteWrite(o *crdt.Object, change *crdt.Change) {
	a.visible, a.isNew, a.lapsed = !change.Quiet(), o.Kind == crdt.None, 0
	if !change.Empty() {
		a.lapsed = o.Lapsed()
	}
}

// announceWrite follows the applying of it. A write that can take more room, and leaves no key, is only a delete.
func (c *Context) announceWrite(id crdt.KeyID, grows bool) {
	if c.lapsed != 0 { // the sweep will not find it now
		c.notify(pubsub.Expiry, id, uint64(c.lapsed))
	}
	if !c.visible {
		return
	}
	k, err := c.Session.Read(id)
	gone := err != nil || !k.Exists() // a key that has just been written is in the cache, unless it is empty
	if c.isNew && !gone {
		c.notify(created, id, 0)
	}
	if !(gone && grows) && !(c.repeated && bytes.Equal(c.lastKey, id.Name)) { //nolint:staticcheck // it reads better as two exceptions
		c.notify(c.event, id, 0)
		c.lastKey, c.repeated = append(c.lastKey[:0], id.Name...), true
	}
	if gone && c.event != Deleted && c.event.Name != NoEvent {
		c.notify(Deleted, id, 0)
	}
}

// sendOutgoing follows the commit of a batch.
func (c *Context) sendOutgoing(committed bool) {
	const kept = 64 << 10
	if committed {
		c.Hub().Publish(c.outgoing, c.Session.Written)
	}
	c.outgoing = c.outgoing[:0]
	if cap(c.outgoing) > kept || cap(c.lastKey) > kept {
		c.outgoing, c.lastKey = nil, nil
	}
}
