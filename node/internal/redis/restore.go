package redis

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

const (
	// maxRestored bounds what a payload unpacks to, which can be a hundred times its own size.
	maxRestored = 256 << 20
	// partOverhead is about what each part of a value takes beside its text.
	partOverhead = 48
	// bytesPerCell is how much of a payload counts as one unit of a command's work.
	bytesPerCell = 64
)

var (
	errBusyKey     = &admin.Error{Code: "BUSYKEY", Message: "Target key name already exists."}
	errBadPayload  = engine.Failf("Bad data format")
	errHugePayload = engine.Limit(engine.Failf("the payload unpacks to more than %d MiB, or holds a text of more than %d MiB; copy the key with `sluice import`", maxRestored>>20, rdb.MaxText>>20))
)

type restoreOptions struct{ replace, absolute bool }

func parseRestoreOptions(options [][]byte) (o restoreOptions, err error) {
	var idle, frequency bool // each rules the other out
	for ; len(options) > 0 && err == nil; options = options[1:] {
		var n int64
		switch word, more := options[0], len(options) > 1; {
		case engine.Is(word, "REPLACE"):
			o.replace = true
		case engine.Is(word, "ABSTTL"):
			o.absolute = true
		case engine.Is(word, "IDLETIME") && more && !frequency:
			options, idle = options[1:], true
			if n, err = integer(options[0]); err == nil && n < 0 {
				err = engine.Failf("Invalid IDLETIME value, must be >= 0")
			}
		case engine.Is(word, "FREQ") && more && !idle:
			options, frequency = options[1:], true
			if n, err = integer(options[0]); err == nil && (n < 0 || n > 255) {
				err = engine.Failf("Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

// restoreAgreement goes by REPLACE, without which the key is made only if it is unset. A stream has
// one winner in any case, as all of its writes do.
func restoreAgreement(args [][]byte) engine.Agreement {
	o, err := parseRestoreOptions(args[3:])
	if err != nil {
		return engine.Plain
	}
	return either(!o.replace || rdb.KindOfPayload(args[2]) == rdb.Stream, engine.OneWinner, engine.InTurn)
}

func restore(c *engine.Context, args [][]byte) error {
	key := args[0]
	options, err := parseRestoreOptions(args[3:])
	if err != nil {
		return err
	}
	o, err := c.Open(key, engine.AnyKind)
	if err != nil {
		return err
	}
	if o.Kind != crdt.None && !options.replace {
		return errBusyKey
	}
	deadline, err := restoreDeadline(c, args[1], options)
	if err != nil {
		return err
	}
	payload, err := checkPayload(c, args[2])
	if err != nil {
		return err
	}
	existed, err := deleteObject(c, key)
	if err == nil && (deadline == 0 || deadline > c.NowMs()) {
		err = payload.Read(&restoring{c, key, payload.Kind, deadline})
		if err == nil && deadline != 0 && payload.Kind != rdb.String {
			err = c.Shrink(key, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
				if o.Kind != crdt.None { // all of a hash's fields may have expired
					o.Expire(change, deadline)
				}
				return nil
			})
		}
		c.Announce(pubsub.Event{Class: pubsub.Generic, Name: "restore"}, key)
	} else if existed {
		c.Announce(engine.Deleted, key)
	}
	return c.OK(err)
}

// restoreDeadline returns zero if the key has no expiry.
func restoreDeadline(c *engine.Context, arg []byte, options restoreOptions) (int64, error) {
	n, err := integer(arg)
	switch {
	case err != nil || n == 0:
		return 0, err
	case n < 0:
		return 0, engine.Failf("Invalid TTL value, must be >= 0")
	}
	deadline, ok := either(options.absolute, atMilliseconds, inMilliseconds).deadline(n, c.NowMs())
	if !ok {
		return 0, errExpireTime("restore")
	}
	return deadline, nil
}

// checkPayload reads all of one, so that a bad payload is refused before anything is written.
func checkPayload(c *engine.Context, dump []byte) (rdb.Payload, error) {
	c.Session.Spend(len(dump) / bytesPerCell)
	payload, err := rdb.OpenPayload(dump)
	size := weighing{c: c}
	if err == nil {
		err = payload.Read(&size)
	}
	switch {
	case errors.Is(err, rdb.ErrChecksum):
		return payload, engine.Failf("DUMP %v", err)
	case errors.Is(err, rdb.ErrTooLarge):
		return payload, errHugePayload
	case err != nil || size.bytes == 0: // a collection is never empty, and a module's value has no parts
		return payload, errBadPayload
	}
	return payload, nil
}

// weighing is the rdb.Sink that finds how much a value holds.
type weighing struct {
	c     *engine.Context
	bytes int
}

func (w *weighing) add(parts, size int) error {
	w.c.Session.Spend(parts + size/bytesPerCell)
	w.bytes += parts*partOverhead + size
	if w.bytes > maxRestored {
		return rdb.ErrTooLarge
	}
	return nil
}

func (w *weighing) Element(e rdb.Element) error { return w.add(1, len(e.Text)+len(e.Value)) }
func (w *weighing) History(rdb.History) error   { return w.add(1, 0) }
func (w *weighing) Group(g rdb.Group) error     { return w.add(1, len(g.Name)) }

func (w *weighing) Entry(_ rdb.StreamID, words [][]byte) error {
	size := 0
	for _, word := range words {
		size += 1 + len(word)
	}
	return w.add(1, size)
}

// Consumer counts two parts for each pending entry, and each part repeats both names.
func (w *weighing) Consumer(group []byte, who rdb.Consumer) error {
	parts := 1 + 2*len(who.Pending)
	return w.add(parts, parts*(len(group)+len(who.Name)))
}

// restoring is the rdb.Sink that writes a value into a key that is unset.
type restoring struct {
	c        *engine.Context
	key      []byte
	kind     rdb.Kind
	deadline int64 // used only for a string, which holds its own
}

func (r *restoring) write(describe func(*crdt.Object, *crdt.Change)) error {
	return r.c.Change(r.key, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		describe(o, change)
		return nil
	})
}

func (r *restoring) Element(e rdb.Element) error {
	if e.Deadline != 0 && e.Deadline < r.c.NowMs() {
		return nil
	}
	return r.write(func(o *crdt.Object, change *crdt.Change) {
		switch r.kind {
		case rdb.String:
			o.Set(change, e.Text, r.deadline)
		case rdb.List:
			o.Push(change, crdt.Right, [][]byte{e.Text})
		case rdb.Set:
			o.AddMember(change, e.Text)
		case rdb.ZSet:
			o.SetScore(change, e.Text, e.Score)
		default:
			o.SetFieldUntil(change, e.Text, e.Value, min(e.Deadline, crdt.LastFieldDeadline))
		}
	})
}

func (r *restoring) Entry(id rdb.StreamID, words [][]byte) error {
	return r.write(func(o *crdt.Object, change *crdt.Change) { o.Stream().Add(change, crdt.StreamID(id), words) })
}

func (r *restoring) History(h rdb.History) error {
	return r.write(func(o *crdt.Object, change *crdt.Change) {
		o.Stream().SetHistory(change, crdt.StreamHistory{Last: crdt.StreamID(h.Last), MaxDeleted: crdt.StreamID(h.MaxDeleted), Added: h.Added})
	})
}

func (r *restoring) Group(from rdb.Group) error {
	return r.write(func(o *crdt.Object, change *crdt.Change) {
		g, _ := o.Stream().Group(from.Name)
		g.Last, g.Read = crdt.StreamID(from.Last), from.Read
		g.Create(change)
	})
}

func (r *restoring) Consumer(group []byte, who rdb.Consumer) error {
	inGroup := func(describe func(crdt.Group, *crdt.Change)) error {
		return r.write(func(o *crdt.Object, change *crdt.Change) {
			g, _ := o.Stream().Group(group)
			describe(g, change)
		})
	}
	err := inGroup(func(g crdt.Group, change *crdt.Change) {
		g.SaveConsumer(change, crdt.Consumer{Name: who.Name, SeenMs: who.SeenMs, ActiveMs: who.ActiveMs})
	})
	for i := 0; i < len(who.Pending) && err == nil; i++ {
		p := who.Pending[i]
		err = inGroup(func(g crdt.Group, change *crdt.Change) {
			g.Deliver(change, crdt.Pending{ID: crdt.StreamID(p.ID), DeliveredMs: p.DeliveredMs, Deliveries: p.Deliveries, Consumer: who.Name})
		})
	}
	return err
}

// restoreConsumer exists because XCLAIM cannot make an entry pending once it has been trimmed away.
func restoreConsumer(c *engine.Context, args [][]byte) (err error) {
	who := rdb.Consumer{Name: args[2]}
	number := func(arg []byte, least int64) int64 {
		n, bad := integerWithin(arg, least, math.MaxInt64)
		err = cmp.Or(err, bad)
		return n
	}
	who.SeenMs, who.ActiveMs = number(args[3], 0), number(args[4], crdt.NeverActive)
	if len(args[5:])%3 != 0 {
		return engine.ErrArity
	}
	for words := range slices.Chunk(args[5:], 3) {
		id, bad := parseID(words[0], 0)
		err = cmp.Or(err, bad)
		who.Pending = append(who.Pending, rdb.Pending{ID: rdb.StreamID(id), DeliveredMs: number(words[1], 0), Deliveries: number(words[2], 0)})
	}
	if err == nil && (&weighing{c: c}).Consumer(args[1], who) != nil {
		err = engine.Limit(engine.Failf("the entries would take more than %d MiB; send fewer at a time", maxRestored>>20))
	}
	if err == nil {
		_, err = lookupGroup(c, args[0], args[1])
	}
	if err != nil {
		return err
	}
	return c.OK((&restoring{c: c, key: args[0]}).Consumer(args[1], who))
}
