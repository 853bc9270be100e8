package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

func existingStream(c *engine.Context, name []byte) (crdt.StreamView, error) {
	s, err := lookupStream(c, name)
	if err == nil && !s.Exists() {
		err = errNoKey
	}
	return s, err
}

func countField(c *engine.Context, name string, n int) { engine.IntField(c.Out, name, int64(n)) }

func nameField(c *engine.Context, name []byte) {
	c.Out.BulkString("name")
	c.Out.Bulk(name)
}

// progressFields writes three fields about how far a group has come.
func progressFields(c *engine.Context, g crdt.Group) {
	orNull := func(name string, n int64, known bool) {
		c.Out.BulkString(name)
		if known {
			c.Out.Int(n)
		} else {
			c.Out.Null()
		}
	}
	idField(c, "last-delivered-id", g.Last)
	orNull("entries-read", g.Read, g.Read != crdt.UnknownCount)
	lag, known := countsOf(g.Stream()).lag(g)
	orNull("lag", lag, known)
}

func describeGroups(c *engine.Context, args [][]byte) error {
	s, err := existingStream(c, args[0])
	if err != nil {
		return err
	}
	groups := s.Groups()
	c.Out.Array(len(groups))
	for _, g := range groups {
		c.Out.Map(6)
		nameField(c, g.Name)
		countField(c, "consumers", len(g.Consumers()))
		countField(c, "pending", g.AllPending().Len())
		progressFields(c, g)
	}
	return nil
}

func describeConsumers(c *engine.Context, args [][]byte) error {
	s, err := existingStream(c, args[0])
	if err != nil {
		return err
	}
	g, found := s.Group(args[1])
	if !found {
		return errNoGroup(args[0], args[1])
	}
	consumers := g.Consumers()
	c.Out.Array(len(consumers))
	for _, who := range consumers {
		c.Out.Map(4)
		nameField(c, who.Name)
		countField(c, "pending", g.OwnedBy(who.Name).Len())
		engine.IntField(c.Out, "idle", idleMs(c, who.SeenMs))
		engine.IntField(c.Out, "inactive", either(who.ActiveMs == crdt.NeverActive, -1, idleMs(c, who.ActiveMs)))
	}
	return nil
}

// parseFull returns how many items each list of XINFO STREAM FULL may have.
func parseFull(options [][]byte) (int, error) {
	const usual = 10
	switch {
	case len(options) == 0 || len(options) == 1 && engine.Is(options[0], "FULL"):
		return usual, nil
	case len(options) != 3 || !engine.Is(options[0], "FULL") || !engine.Is(options[1], "COUNT"):
		return 0, errSubcommand("XINFO", "STREAM")
	}
	n, err := integer(options[2])
	return either(n < 0, usual, orAll(int(n))), err
}

func describeStream(c *engine.Context, args [][]byte) error {
	s, err := existingStream(c, args[0])
	if err != nil {
		return err
	}
	most, err := parseFull(args[1:])
	if err != nil {
		return err
	}
	full, h, groups := len(args) > 1, s.History(), s.Groups()
	c.Out.Map(either(full, 9, 10))
	countField(c, "length", s.Len())
	// There is no radix tree, but clients need both fields. They count the blocks that a rough trim goes by.
	blocks := (s.Len() + trimBlock - 1) / trimBlock
	countField(c, "radix-tree-keys", blocks)
	countField(c, "radix-tree-nodes", blocks+1)
	idField(c, "last-generated-id", h.Last)
	idField(c, "max-deleted-entry-id", h.MaxDeleted)
	engine.IntField(c.Out, "entries-added", int64(h.Added))
	idField(c, "recorded-first-entry-id", s.FirstID())
	if !full {
		countField(c, "groups", len(groups))
		entryField(c, "first-entry", s, 0)
		entryField(c, "last-entry", s, s.Len()-1)
		return nil
	}
	c.Out.BulkString("entries")
	err = replyEntries(c, s, 0, min(s.Len(), most), false)
	c.Out.BulkString("groups")
	c.Out.Array(len(groups))
	for _, g := range groups {
		describeGroupInFull(c, g, most)
	}
	return err
}

func entryField(c *engine.Context, name string, s crdt.StreamView, place int) {
	c.Out.BulkString(name)
	if s.Len() == 0 {
		c.Out.Null()
		return
	}
	for e := range s.Entries(place, place+1, false) {
		replyEntry(c, e)
	}
}

func describeGroupInFull(c *engine.Context, g crdt.Group, most int) {
	c.Out.Map(7)
	nameField(c, g.Name)
	progressFields(c, g)
	pendingFields(c, g.AllPending(), most, true)
	consumers := g.Consumers()
	c.Out.BulkString("consumers")
	c.Out.Array(len(consumers))
	for _, who := range consumers {
		c.Out.Map(5)
		nameField(c, who.Name)
		engine.IntField(c.Out, "seen-time", who.SeenMs)
		engine.IntField(c.Out, "active-time", who.ActiveMs)
		pendingFields(c, g.OwnedBy(who.Name), most, false)
	}
}

// pendingFields writes two fields: the length of a list, and its start.
func pendingFields(c *engine.Context, list crdt.PendingList, most int, withConsumer bool) {
	var first []crdt.Pending
	for p := range list.From(crdt.StreamID{}) {
		if len(first) == most {
			break
		}
		first = append(first, p)
	}
	countField(c, "pel-count", list.Len())
	c.Out.BulkString("pending")
	c.Out.Array(len(first))
	for _, p := range first {
		c.Out.Array(3 + btoi(withConsumer))
		replyID(c, p.ID)
		if withConsumer {
			c.Out.Bulk(p.Consumer)
		}
		c.Out.Int(p.DeliveredMs)
		c.Out.Int(p.Deliveries)
	}
}
