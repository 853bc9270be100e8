package command

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
)

func setGroup() group {
	const adds, s = writes | grows | compound, crdt.Set
	const many, stored = "key [key ...]", "destination key [key ...]"
	return group{"set", "An addition wins over a concurrent removal.", 0, []row{
		{"SADD", "key member [member ...]", adds, sadd, "Adds members, and returns how many were new."},
		{"SREM", "key member [member ...]", writes | compound, removeNamed(s), "Removes members, and returns how many there were."},
		{"SMEMBERS", "key", reads, smembers, "Returns all members."},
		{"SISMEMBER", "key member", reads, contains(s), "Returns whether it is a member."},
		{"SMISMEMBER", "key member [member ...]", reads, each(s, (*Client).isMember), "Is SISMEMBER for several."},
		{"SCARD", "key", reads, length(s), "Returns the number of members."},
		{"SPOP", "key [count]", writes | compound, spop, "Removes and returns members at random. Two nodes can pop the same one."},
		{"SRANDMEMBER", "key [count]", reads, random(s, ""), "Returns members at random. A negative count allows repeats."},
		{"SMOVE", "source destination member", adds, smove, "Moves a member, as one write."},
		{"SSCAN", "key cursor [MATCH pattern] [COUNT count]", reads, scanElements(s), "Returns some members and the next cursor."},
		{"SUNION", many, reads | compound, combine(union), "Returns the members of any of the sets."},
		{"SINTER", many, reads | compound, combine(intersection), "Returns the members of all of the sets."},
		{"SDIFF", many, reads | compound, combine(difference), "Returns the members of the first set alone."},
		{"SUNIONSTORE", stored, adds, combineInto(union), "Stores SUNION's result, and returns its size."},
		{"SINTERSTORE", stored, adds, combineInto(intersection), "Stores SINTER's result, and returns its size."},
		{"SDIFFSTORE", stored, adds, combineInto(difference), "Stores SDIFF's result, and returns its size."},
		{"SINTERCARD", "numkeys key [key ...] [LIMIT limit]", reads | compound, sinterCard, "Returns the size of SINTER's result, up to a limit."},
	}}
}

func (c *Client) isMember(o *crdt.Object, name []byte) { c.out.Int(int64(btoi(o.Has(name)))) }

func (c *Client) addMembers(key []byte, names [][]byte) (added int, err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.change(key, crdt.Set, func(o *crdt.Object, change *crdt.Change) error {
			added += btoi(o.AddMember(change, names[i]))
			return nil
		})
	}
	return added, err
}

func sadd(c *Client, args [][]byte) error { return c.count(c.addMembers(args[0], args[1:])) }

func smembers(c *Client, args [][]byte) error {
	o, err := c.lookupWhole(args[0], crdt.Set)
	if err != nil {
		return err
	}
	c.out.Set(o.Len())
	for e := range o.Elements() {
		c.out.Bulk(e.Name)
	}
	return nil
}

func (c *Client) members(names [][]byte) {
	c.out.Set(len(names))
	for _, name := range names {
		c.out.Bulk(name)
	}
}

func spop(c *Client, args [][]byte) (err error) {
	n := 1
	if len(args) > 2 {
		return errSyntax
	} else if len(args) == 2 {
		if n, err = integerFrom(args[1], 0, errNotPositive); err != nil {
			return err
		}
	}
	o, err := c.open(args[0], crdt.Set)
	if err != nil {
		return err
	}
	var names [][]byte
	for _, e := range draw(o, n) {
		names = append(names, bytes.Clone(e.Name))
	}
	switch {
	case len(args) == 2:
		c.members(names)
	case len(names) == 0:
		c.out.Null()
	default:
		c.out.Bulk(names[0])
	}
	return c.discard(args[0], names, o.Len())
}

func smove(c *Client, args [][]byte) error {
	source, err := c.open(args[0], crdt.Set)
	if err != nil || source.Kind == crdt.None {
		return c.count(0, err)
	}
	present := source.Has(args[2])
	if _, err := c.open(args[1], crdt.Set); err != nil || !present || bytes.Equal(args[0], args[1]) {
		return c.count(btoi(present), err)
	}
	if _, err := c.addMembers(args[1], args[2:]); err != nil {
		return err
	}
	return c.count(c.removeElements(args[0], crdt.Set, args[2:]))
}
