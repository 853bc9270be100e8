package redis

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

func setGroup() engine.Group {
	const adds, s = adds | compound, crdt.Set
	const many, stored = "key [key ...]", "destination key [key ...]"
	return engine.Group{Name: "set", Summary: "An addition wins over a concurrent removal.", Route: engine.ToKeys, Events: pubsub.Sets, Rows: []engine.Row{
		{Name: "SADD", Form: "key member [member ...]", Keys: engine.OneKey, Traits: adds | forEach, Agreement: engine.CountAdded, Run: sadd,
			Summary: "Adds members, and returns how many were new."},
		{Name: "SREM", Form: "key member [member ...]", Keys: engine.OneKey, Traits: writes | forEach, Agreement: engine.CountRemoved, Run: removeNamed(s),
			Summary: "Removes members, and returns how many there were."},
		{Name: "SMEMBERS", Form: "key", Keys: engine.OneKey, Traits: reads, Run: smembers,
			Summary: "Returns all members."},
		{Name: "SISMEMBER", Form: "key member", Keys: engine.OneKey, Traits: reads, Run: contains(s),
			Summary: "Returns whether it is a member."},
		{Name: "SMISMEMBER", Form: "key member [member ...]", Keys: engine.OneKey, Traits: reads, Run: each(s, replyIsMember),
			Summary: "Is SISMEMBER for several."},
		{Name: "SCARD", Form: "key", Keys: engine.OneKey, Traits: reads, Run: length(s),
			Summary: "Returns the number of members."},
		{Name: "SPOP", Form: "key [count]", Keys: engine.OneKey, Traits: writes | compound, Agreement: engine.OneWinner, Run: spop,
			Summary: "Removes and returns members at random."},
		{Name: "SRANDMEMBER", Form: "key [count]", Keys: engine.OneKey, Traits: reads, Run: random(s, ""),
			Summary: "Returns members at random. A negative count allows repeats."},
		{Name: "SMOVE", Form: "source destination member", Keys: engine.TwoKeys, Traits: adds, Agreement: engine.OneWinner, Run: smove,
			Summary: "Moves a member, as one write."},
		{Name: "SSCAN", Form: "key cursor [MATCH pattern] [COUNT count]", Keys: engine.OneKey, Traits: reads, Run: scanElements(s),
			Summary: "Returns some members and the next cursor."},
		{Name: "SUNION", Form: many, Keys: engine.AllKeys, Traits: reads | compound, Run: combine(union),
			Summary: "Returns the members of any of the sets."},
		{Name: "SINTER", Form: many, Keys: engine.AllKeys, Traits: reads | compound, Run: combine(intersection),
			Summary: "Returns the members of all of the sets."},
		{Name: "SDIFF", Form: many, Keys: engine.AllKeys, Traits: reads | compound, Run: combine(difference),
			Summary: "Returns the members of the first set alone."},
		{Name: "SUNIONSTORE", Form: stored, Keys: engine.AllKeys, Traits: adds, Agreement: engine.InTurn, Run: combineInto(union),
			Summary: "Stores SUNION's result, and returns its size."},
		{Name: "SINTERSTORE", Form: stored, Keys: engine.AllKeys, Traits: adds, Agreement: engine.InTurn, Run: combineInto(intersection),
			Summary: "Stores SINTER's result, and returns its size."},
		{Name: "SDIFFSTORE", Form: stored, Keys: engine.AllKeys, Traits: adds, Agreement: engine.InTurn, Run: combineInto(difference),
			Summary: "Stores SDIFF's result, and returns its size."},
		{Name: "SINTERCARD", Form: "numkeys key [key ...] [LIMIT limit]", Keys: engine.CountedKeys, Traits: reads | compound, Run: sinterCard,
			Summary: "Returns the size of SINTER's result, up to a limit."},
	}}
}

func replyIsMember(c *engine.Context, o *crdt.Object, name []byte) {
	c.Out.Int(int64(btoi(o.Has(name))))
}

func addMembers(c *engine.Context, key []byte, names [][]byte) (added int, err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.Change(key, crdt.Set, func(o *crdt.Object, change *crdt.Change) error {
			added += btoi(o.AddMember(change, names[i]))
			return nil
		})
	}
	return added, err
}

func sadd(c *engine.Context, args [][]byte) error {
	n, err := addMembers(c, args[0], args[1:])
	return replyCount(c, n, err)
}

func smembers(c *engine.Context, args [][]byte) error {
	o, err := c.Lookup(args[0], crdt.Set)
	if err != nil {
		return err
	}
	c.Out.Set(o.Len())
	for e := range o.Elements() {
		c.Out.Bulk(e.Name)
	}
	return nil
}

func replyMembers(c *engine.Context, names [][]byte) {
	c.Out.Set(len(names))
	for _, name := range names {
		c.Out.Bulk(name)
	}
}

// popCount reads how many members to pop, from the arguments `key [count]`.
func popCount(args [][]byte) (int, error) {
	switch len(args) {
	case 1:
		return 1, nil
	case 2:
		return integerFrom(args[1], 0, errNotPositive)
	}
	return 0, engine.ErrSyntax
}

func spop(c *engine.Context, args [][]byte) error {
	n, err := popCount(args)
	if err != nil {
		return err
	}
	o, err := c.Open(args[0], crdt.Set)
	if err != nil {
		return err
	}
	drawn := draw(c, o, n)
	names := listOf[[]byte](c, len(drawn))
	for _, e := range drawn {
		names = append(names, bytes.Clone(e.Name))
	}
	switch {
	case len(args) == 2:
		replyMembers(c, names)
	case len(names) == 0:
		c.Out.Null()
	default:
		c.Out.Bulk(names[0])
	}
	return discardElements(c, args[0], names, o.Len())
}

func smove(c *engine.Context, args [][]byte) error {
	source, err := c.Open(args[0], crdt.Set)
	if err != nil || source.Kind == crdt.None {
		return replyCount(c, 0, err)
	}
	present := source.Has(args[2])
	if _, err := c.Open(args[1], crdt.Set); err != nil || !present || bytes.Equal(args[0], args[1]) {
		return replyCount(c, btoi(present), err)
	}
	c.AsOwn("srem")
	if _, err := removeElements(c, args[0], crdt.Set, args[2:]); err != nil {
		return err
	}
	c.AsOwn("sadd")
	_, err = addMembers(c, args[1], args[2:])
	return replyCount(c, 1, err)
}
