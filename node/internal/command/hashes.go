package command

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
)

func hashGroup() group {
	const adds, h = writes | grows, crdt.Hash
	return group{"hash", "Each field merges by itself, as a string does.", 0, []row{
		{"HSET", "key field value [field value ...]", adds | compound, hset, "Stores fields, and returns how many were new."},
		{"HMSET", "key field value [field value ...]", adds | compound, hmset, "Is HSET, and answers OK."},
		{"HSETNX", "key field value", adds, hsetNX, "Stores a field that is unset on this node."},
		{"HGET", "key field", reads, one(h, (*Client).field), "Returns a field's value, or null."},
		{"HMGET", "key field [field ...]", reads, each(h, (*Client).field), "Returns several values."},
		{"HGETALL", "key", reads, hashParts(true, true), "Returns all fields and values. Up to 512 come in the order in which they were added."},
		{"HKEYS", "key", reads, hashParts(true, false), "Returns all fields."},
		{"HVALS", "key", reads, hashParts(false, true), "Returns all values."},
		{"HDEL", "key field [field ...]", writes | compound, removeNamed(h), "Removes fields, and returns how many there were."},
		{"HEXISTS", "key field", reads, contains(h), "Returns whether the field is set."},
		{"HLEN", "key", reads, length(h), "Returns the number of fields."},
		{"HSTRLEN", "key field", reads, one(h, (*Client).fieldLength), "Returns the length of a field's value."},
		{"HINCRBY", "key field increment", adds, hincrBy, "Adds an integer to a field."},
		{"HINCRBYFLOAT", "key field increment", adds, hincrByFloat, "Adds a floating-point number to a field."},
		{"HSCAN", "key cursor [MATCH pattern] [COUNT count]", reads, scanElements(h), "Returns some fields and values, and the next cursor."},
		{"HRANDFIELD", "key [count [WITHVALUES]]", reads, random(h, "WITHVALUES"), "Returns fields at random. A negative count allows repeats."},
	}}
}

func (c *Client) field(o *crdt.Object, name []byte) { c.bulkOrNull(o.Field(name)) }

func (c *Client) fieldLength(o *crdt.Object, name []byte) {
	text, _ := o.Field(name)
	c.out.Int(int64(len(text)))
}

func (c *Client) setFields(args [][]byte) (added int, err error) {
	if len(args)%2 == 0 {
		return 0, errArity
	}
	for i := 1; i < len(args) && err == nil; i += 2 {
		err = c.change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
			added += btoi(o.SetField(change, args[i], args[i+1]))
			return nil
		})
	}
	return added, err
}

func hset(c *Client, args [][]byte) error { return c.count(c.setFields(args)) }

func hmset(c *Client, args [][]byte) error {
	_, err := c.setFields(args)
	return c.ok(err)
}

func hsetNX(c *Client, args [][]byte) error {
	return c.change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		return c.count(btoi(!o.Has(args[1]) && o.SetField(change, args[1], args[2])), nil)
	})
}

func hashParts(names, values bool) handler {
	return func(c *Client, args [][]byte) error {
		o, err := c.lookupWhole(args[0], crdt.Hash)
		if err != nil {
			return err
		}
		either(names && values, c.out.Map, c.out.Array)(o.Len())
		for e := range o.Elements() {
			if names {
				c.out.Bulk(e.Name)
			}
			if values {
				c.out.Bulk(e.Text)
			}
		}
		return nil
	}
}

func hincrBy(c *Client, args [][]byte) error {
	n, err := integer(args[2])
	if err != nil {
		return err
	}
	return c.change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrBy(change, crdt.Hash, args[1], n)
		if c.out.Int(sum); errors.Is(err, crdt.ErrNotInteger) {
			return failf("hash value is not an integer")
		}
		return err
	})
}

func hincrByFloat(c *Client, args [][]byte) error {
	step, ok := crdt.ParseLongDouble(args[2])
	if !ok {
		return errNotFloat
	} else if step.Infinite() {
		return failf("value is NaN or Infinity")
	}
	return c.change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrByFloat(change, crdt.Hash, args[1], step)
		if c.out.Bulk(sum); errors.Is(err, crdt.ErrNotFloat) {
			return failf("hash value is not a float")
		}
		return err
	})
}
