package redis

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

func hashGroup() engine.Group {
	const h = crdt.Hash
	return engine.Group{Name: "hash", Summary: "Each field merges by itself, as a string does.", Route: engine.ToKeys, Events: pubsub.Hashes, Rows: []engine.Row{
		{Name: "HSET", Form: "key field value [field value ...]", Keys: engine.OneKey, Traits: adds | forEach, Agreement: engine.CountAdded, Run: hset,
			Summary: "Stores fields, and returns how many were new."},
		{Name: "HMSET", Form: "key field value [field value ...]", Keys: engine.OneKey, Traits: adds | forEach, Event: "hset", Run: hmset,
			Summary: "Is HSET, and answers OK."},
		{Name: "HSETNX", Form: "key field value", Keys: engine.OneKey, Traits: adds, Agreement: engine.OneWinner, Event: "hset", Run: hsetNX,
			Summary: "Stores a field that is unset."},
		{Name: "HGET", Form: "key field", Keys: engine.OneKey, Traits: reads, Run: one(h, replyField),
			Summary: "Returns a field's value, or null."},
		{Name: "HMGET", Form: "key field [field ...]", Keys: engine.OneKey, Traits: reads, Run: each(h, replyField),
			Summary: "Returns several values."},
		{Name: "HGETALL", Form: "key", Keys: engine.OneKey, Traits: reads, Run: hashParts(true, true),
			Summary: "Returns all fields and values. Up to 512 come in the order in which they were added."},
		{Name: "HKEYS", Form: "key", Keys: engine.OneKey, Traits: reads, Run: hashParts(true, false),
			Summary: "Returns all fields."},
		{Name: "HVALS", Form: "key", Keys: engine.OneKey, Traits: reads, Run: hashParts(false, true),
			Summary: "Returns all values."},
		{Name: "HDEL", Form: "key field [field ...]", Keys: engine.OneKey, Traits: writes | forEach, Agreement: engine.CountRemoved, Run: removeNamed(h),
			Summary: "Removes fields, and returns how many there were."},
		{Name: "HEXISTS", Form: "key field", Keys: engine.OneKey, Traits: reads, Run: contains(h),
			Summary: "Returns whether the field is set."},
		{Name: "HLEN", Form: "key", Keys: engine.OneKey, Traits: reads, Run: length(h),
			Summary: "Returns the number of fields."},
		{Name: "HSTRLEN", Form: "key field", Keys: engine.OneKey, Traits: reads, Run: one(h, replyFieldLength),
			Summary: "Returns the length of a field's value."},
		{Name: "HINCRBY", Form: "key field increment", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumInt, Run: hincrBy,
			Summary: "Adds an integer to a field."},
		{Name: "HINCRBYFLOAT", Form: "key field increment", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumText, Run: hincrByFloat,
			Summary: "Adds a floating-point number to a field."},
		{Name: "HSCAN", Form: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", Keys: engine.OneKey, Traits: reads, Run: scanElements(h),
			Summary: "Returns some fields and values, and the next cursor."},
		{Name: "HRANDFIELD", Form: "key [count [WITHVALUES]]", Keys: engine.OneKey, Traits: reads, Run: random(h, "WITHVALUES"),
			Summary: "Returns fields at random. A negative count allows repeats."},
	}}
}

func replyField(c *engine.Context, o *crdt.Object, name []byte) {
	text, present := o.Field(name)
	replyBulkOrNull(c, text, present)
}

func replyFieldLength(c *engine.Context, o *crdt.Object, name []byte) {
	text, _ := o.Field(name)
	c.Out.Int(int64(len(text)))
}

func setFields(c *engine.Context, args [][]byte) (added int, err error) {
	if len(args)%2 == 0 {
		return 0, engine.ErrArity
	}
	for i := 1; i < len(args) && err == nil; i += 2 {
		err = c.Change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
			added += btoi(o.SetField(change, args[i], args[i+1]))
			return nil
		})
	}
	return added, err
}

func hset(c *engine.Context, args [][]byte) error {
	n, err := setFields(c, args)
	return replyCount(c, n, err)
}

func hmset(c *engine.Context, args [][]byte) error {
	_, err := setFields(c, args)
	return c.OK(err)
}

func hsetNX(c *engine.Context, args [][]byte) error {
	return c.Change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		return replyCount(c, btoi(!o.Has(args[1]) && o.SetField(change, args[1], args[2])), nil)
	})
}

func hashParts(names, values bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], crdt.Hash)
		if err != nil {
			return err
		}
		either(names && values, c.Out.Map, c.Out.Array)(o.Len())
		for e := range o.Elements() {
			if names {
				c.Out.Bulk(e.Name)
			}
			if values {
				c.Out.Bulk(e.Text)
			}
		}
		return nil
	}
}

func hincrBy(c *engine.Context, args [][]byte) error {
	n, err := integer(args[2])
	if err != nil {
		return err
	}
	return c.Change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrBy(change, crdt.Hash, args[1], n)
		c.Out.Int(sum)
		if errors.Is(err, crdt.ErrNotInteger) {
			return engine.Failf("hash value is not an integer")
		}
		return err
	})
}

func hincrByFloat(c *engine.Context, args [][]byte) error {
	step, ok := crdt.ParseLongDouble(args[2])
	if !ok {
		return errNotFloat
	} else if step.Infinite() {
		return engine.Failf("value is NaN or Infinity")
	}
	return c.Change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrByFloat(change, crdt.Hash, args[1], step)
		c.Out.Bulk(sum)
		if errors.Is(err, crdt.ErrNotFloat) {
			return engine.Failf("hash value is not a float")
		}
		return err
	})
}
