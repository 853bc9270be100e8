package redis

import (
	"math"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, most int64
	first, last   crdt.StreamID
	consumer      [][]byte // one, or none
}

func parsePendingQuery(args [][]byte) (q pendingQuery, err error) {
	if len(args) < 3 || len(args) > 6 {
		return q, engine.ErrSyntax
	}
	if engine.Is(args[0], "IDLE") {
		q.minIdle, err = integer(args[1])
		args = args[2:]
	}
	if err == nil && len(args) < 3 {
		err = engine.ErrSyntax
	}
	if err == nil {
		q.consumer = args[3:]
		q.most, err = integer(args[2])
	}
	if err == nil {
		q.first, q.last, err = parseRange(args[0], args[1])
	}
	return q, err
}

func xpending(c *engine.Context, args [][]byte) error {
	q, err := parsePendingQuery(args[2:])
	if err != nil && len(args) > 2 {
		return err
	}
	g, err := lookupGroup(c, args[0], args[1])
	if err != nil {
		return err
	}
	if len(args) == 2 {
		sumUpPending(c, g)
		return nil
	}
	list := g.AllPending()
	if len(q.consumer) > 0 {
		list = g.OwnedBy(q.consumer[0])
	}
	var found []crdt.Pending
	for p := range list.From(q.first) {
		if int64(len(found)) >= q.most || p.ID.Compare(q.last) > 0 {
			break
		}
		if idleMs(c, p.DeliveredMs) >= q.minIdle {
			found = append(found, p)
		}
	}
	c.Out.Array(len(found))
	for _, p := range found {
		c.Out.Array(4)
		replyID(c, p.ID)
		c.Out.Bulk(p.Consumer)
		c.Out.Int(idleMs(c, p.DeliveredMs))
		c.Out.Int(p.Deliveries)
	}
	return nil
}

func idleMs(c *engine.Context, sinceMs int64) int64 { return max(c.NowMs()-sinceMs, 0) }

func sumUpPending(c *engine.Context, g crdt.Group) {
	all := g.AllPending()
	c.Out.Array(4)
	c.Out.Int(int64(all.Len()))
	if all.Len() == 0 {
		c.Out.Null()
		c.Out.Null()
		c.Out.NullArray()
		return
	}
	first, last := all.Ends()
	replyID(c, first)
	replyID(c, last)
	owners := slices.DeleteFunc(g.Consumers(), func(who crdt.Consumer) bool { return g.OwnedBy(who.Name).Len() == 0 })
	c.Out.Array(len(owners))
	for _, who := range owners {
		c.Out.Array(2)
		c.Out.Bulk(who.Name)
		c.Out.BulkString(strconv.Itoa(g.OwnedBy(who.Name).Len()))
	}
}

// claiming is one XCLAIM or XAUTOCLAIM.
type claiming struct {
	key, group, consumer []byte
	minIdle              int64
	deliveredMs          int64
	deliveries           int64 // negative to count this one
	force, justID        bool
	last                 crdt.StreamID // the group's is raised to this

	claimed, deleted []crdt.StreamID
}

func newClaiming(c *engine.Context, command string, args [][]byte) (*claiming, error) {
	minIdle, ok := crdt.ParseInt(args[3])
	if !ok {
		return nil, engine.Failf("Invalid min-idle-time argument for %s", command)
	}
	return &claiming{key: args[0], group: args[1], consumer: args[2], minIdle: minIdle, deliveredMs: c.NowMs(), deliveries: -1}, nil
}

// claim takes one entry if it may. One that has been deleted from the stream stops being pending instead.
func (k *claiming) claim(c *engine.Context, id crdt.StreamID) error {
	return editGroup(c, k.key, k.group, func(g crdt.Group, change *crdt.Change) error {
		p, pending := g.Pending(id)
		switch _, exists := g.Stream().Entry(id); {
		case !exists && g.Acknowledge(change, id):
			k.deleted = append(k.deleted, id)
		case exists && either(pending, idleMs(c, p.DeliveredMs) >= k.minIdle, k.force):
			counted := either(pending, p.Deliveries, 1) + int64(btoi(!k.justID))
			g.Deliver(change, crdt.Pending{ID: id, DeliveredMs: k.deliveredMs, Deliveries: either(k.deliveries < 0, counted, k.deliveries), Consumer: k.consumer})
			k.claimed = append(k.claimed, id)
		}
		return nil
	})
}

// finish writes the list of what has been claimed.
func (k *claiming) finish(c *engine.Context) error {
	if err := seeConsumer(c, k.key, k.group, k.consumer, k.claimed != nil); err != nil {
		return err
	}
	if k.justID {
		replyIDs(c, k.claimed)
		return nil
	}
	o, err := c.Open(k.key, crdt.Stream)
	c.Out.Array(len(k.claimed))
	for i := 0; i < len(k.claimed) && err == nil; i++ {
		e, _ := o.Stream().Entry(k.claimed[i])
		replyEntry(c, e)
		err = checkReply(c)
	}
	return err
}

func (k *claiming) parseOptions(options [][]byte, nowMs int64) (err error) {
	number := func(option string) int64 {
		options = options[1:]
		n, ok := crdt.ParseInt(options[0])
		if !ok {
			err = engine.Failf("Invalid %s option argument for XCLAIM", option)
		}
		return n
	}
	for ; len(options) > 0 && err == nil; options = options[1:] {
		switch word, more := options[0], len(options) > 1; {
		case engine.Is(word, "FORCE"):
			k.force = true
		case engine.Is(word, "JUSTID"):
			k.justID = true
		case more && engine.Is(word, "IDLE"):
			k.deliveredMs = nowMs - number("IDLE")
		case more && engine.Is(word, "TIME"):
			k.deliveredMs = number("TIME")
		case more && engine.Is(word, "RETRYCOUNT"):
			k.deliveries = number("RETRYCOUNT")
		case more && engine.Is(word, "LASTID"):
			options = options[1:]
			k.last, err = parseID(options[0], 0)
		default:
			err = engine.Failf("Unrecognized XCLAIM option '%s'", quoted(word))
		}
	}
	if k.deliveredMs < 0 || k.deliveredMs > nowMs {
		k.deliveredMs = nowMs
	}
	return err
}

func xclaim(c *engine.Context, args [][]byte) error {
	if _, err := lookupGroup(c, args[0], args[1]); err != nil {
		return err
	}
	k, err := newClaiming(c, "XCLAIM", args)
	if err != nil {
		return err
	}
	ids, _ := parseIDs(args[4:]) // the options begin at the first word that is no id
	if err := k.parseOptions(args[4+len(ids):], c.NowMs()); err != nil {
		return err
	}
	err = editGroup(c, k.key, k.group, func(g crdt.Group, change *crdt.Change) error {
		if k.last.Compare(g.Last) > 0 {
			g.Last = k.last
			g.Save(change)
		}
		return nil
	})
	for i := 0; i < len(ids) && err == nil; i++ {
		err = k.claim(c, ids[i])
	}
	if err != nil {
		return err
	}
	return k.finish(c)
}

// parseAutoOptions returns the most entries that XAUTOCLAIM takes.
func (k *claiming) parseAutoOptions(options [][]byte) (most int, err error) {
	errCount := engine.Failf("COUNT must be > 0")
	for most = 100; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case len(options) > 1 && engine.Is(options[0], "COUNT"):
			options = options[1:]
			most, err = integerFrom(options[0], 1, errCount)
			if most > math.MaxInt64/16 {
				err = errCount
			}
		case engine.Is(options[0], "JUSTID"):
			k.justID = true
		default:
			err = engine.ErrSyntax
		}
	}
	return most, err
}

// nextPending returns the first id from one on, or false.
func (k *claiming) nextPending(c *engine.Context, from crdt.StreamID) (crdt.StreamID, bool, error) {
	o, err := c.Open(k.key, crdt.Stream)
	if err != nil {
		return from, false, err
	}
	g, _ := o.Stream().Group(k.group)
	for p := range g.AllPending().From(from) {
		return p.ID, true, nil
	}
	return crdt.StreamID{}, false, nil
}

func xautoClaim(c *engine.Context, args [][]byte) error {
	const looksPerEntry = 10
	k, err := newClaiming(c, "XAUTOCLAIM", args)
	if err != nil {
		return err
	}
	cursor, err := parseBound(args[4], crdt.Left)
	if err != nil {
		return err
	}
	most, err := k.parseAutoOptions(args[5:])
	if err != nil {
		return err
	}
	if _, err := lookupGroup(c, k.key, k.group); err != nil {
		return err
	}
	cursor, more, err := k.nextPending(c, cursor)
	for looks := 0; more && err == nil && looks < most*looksPerEntry && len(k.claimed)+len(k.deleted) < most; looks++ {
		err = k.claim(c, cursor)
		cursor, more = cursor.Next()
		if more && err == nil {
			cursor, more, err = k.nextPending(c, cursor)
		}
	}
	if err != nil {
		return err
	}
	c.Out.Array(3)
	replyID(c, either(more, cursor, crdt.StreamID{}))
	err = k.finish(c)
	replyIDs(c, k.deleted)
	return err
}
