package redis

import (
	"bytes"
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// maxString is what one argument may hold, so that a value that was read can be written back.
const maxString = engine.MaxArgument

// redisMaxString is Redis's own limit.
const redisMaxString = 512 << 20

var (
	// errBadOffset is an ordinary error, as in Redis. No server could run that command.
	errBadOffset  = engine.Failf("string exceeds maximum allowed size (proto-max-bulk-len)")
	errLongString = engine.Limit(errBadOffset)
)

func stringGroup() engine.Group {
	return engine.Group{Name: "string", Summary: "Strings and counters. The latest of concurrent writes wins, and concurrent increments add up.", Route: engine.ToKeys, Events: pubsub.Strings, Rows: []engine.Row{
		{Name: "GET", Form: "key", Keys: engine.OneKey, Traits: reads, Run: get,
			Summary: "Returns the value, or null."},
		{Name: "SET", Form: "key value [NX|XX] [IFEQ value] [GET] [EX seconds] [PX milliseconds] [EXAT unix-time-seconds] [PXAT unix-time-milliseconds] [KEEPTTL]", Keys: engine.OneKey, Traits: adds, Agreement: engine.OneWinner, Options: setAgreement, Run: set,
			Summary: "Stores the value, whatever the key held."},
		{Name: "SETNX", Form: "key value", Keys: engine.OneKey, Traits: adds, Agreement: engine.OneWinner, Event: "set", Run: setNX,
			Summary: "Stores the value if the key is unset."},
		{Name: "SETEX", Form: "key seconds value", Keys: engine.OneKey, Traits: adds, Event: "set", Run: setExpiring("setex", inSeconds),
			Summary: "Stores the value with an expiry."},
		{Name: "PSETEX", Form: "key milliseconds value", Keys: engine.OneKey, Traits: adds, Event: "set", Run: setExpiring("psetex", inMilliseconds),
			Summary: "Stores the value with an expiry."},
		{Name: "GETSET", Form: "key value", Keys: engine.OneKey, Traits: adds, Agreement: engine.OneWinner, Event: "set", Run: getSet,
			Summary: "Stores the value, and returns the old one."},
		{Name: "GETDEL", Form: "key", Keys: engine.OneKey, Traits: writes, Agreement: engine.OneWinner, Run: getDel,
			Summary: "Returns the value, and deletes the key."},
		{Name: "DELIFEQ", Form: "key value", Keys: engine.OneKey, Level: raftfsm.Level2, Traits: writes, Agreement: engine.OneWinner, Run: delIfEqual,
			Summary: "Deletes the key if it has this value, and returns whether it did."},
		{Name: "GETEX", Form: "key [EX seconds] [PX milliseconds] [EXAT unix-time-seconds] [PXAT unix-time-milliseconds] [PERSIST]", Keys: engine.OneKey, Traits: writes, Run: getEx,
			Summary: "Returns the value, and changes its expiry."},
		{Name: "MGET", Form: "key [key ...]", Keys: engine.AllKeys, Traits: reads | compound, Run: mget,
			Summary: "Returns several values."},
		{Name: "MSET", Form: "key value [key value ...]", Keys: engine.PairedKeys, Traits: adds | compound, Run: mset,
			Summary: "Stores several values as one write."},
		{Name: "MSETNX", Form: "key value [key value ...]", Keys: engine.PairedKeys, Traits: adds | compound, Agreement: engine.OneWinner, Run: msetNX,
			Summary: "Is MSET if none of the keys is set."},
		{Name: "APPEND", Form: "key value", Keys: engine.OneKey, Traits: adds, Agreement: engine.InTurn, Run: appendText,
			Summary: "Adds to the end of the value, and returns its length."},
		{Name: "STRLEN", Form: "key", Keys: engine.OneKey, Traits: reads, Run: strlen,
			Summary: "Returns the length of the value."},
		{Name: "GETRANGE", Form: "key start end", Keys: engine.OneKey, Traits: reads, Run: getRange,
			Summary: "Returns part of the value."},
		{Name: "SUBSTR", Form: "key start end", Keys: engine.OneKey, Level: raftfsm.Level2, Traits: reads, Run: getRange,
			Summary: "Is GETRANGE."},
		{Name: "LCS", Form: "key key [LEN] [IDX] [MINMATCHLEN n] [WITHMATCHLEN]", Keys: engine.TwoKeys, Level: raftfsm.Level2, Traits: reads | compound, Run: lcs,
			Summary: "Returns the longest common subsequence of two values, its length, or where its parts lie."},
		{Name: "SETRANGE", Form: "key offset value", Keys: engine.OneKey, Traits: adds, Agreement: engine.InTurn, Run: setRange,
			Summary: "Overwrites part of the value, and returns its length."},
		{Name: "INCR", Form: "key", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumInt, Event: "incrby", Run: stepBy(1),
			Summary: "Adds 1, and returns the result."},
		{Name: "DECR", Form: "key", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumInt, Event: "incrby", Run: stepBy(-1),
			Summary: "Subtracts 1."},
		{Name: "INCRBY", Form: "key increment", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumInt, Run: incrBy,
			Summary: "Adds an integer."},
		{Name: "DECRBY", Form: "key decrement", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumInt, Event: "incrby", Run: decrBy,
			Summary: "Subtracts an integer."},
		{Name: "INCRBYFLOAT", Form: "key increment", Keys: engine.OneKey, Traits: adds, Agreement: engine.SumText, Run: incrByFloat,
			Summary: "Adds a floating-point number."},
	}}
}

func replyText(c *engine.Context, o *crdt.Object) {
	replyBulkOrNull(c, o.Text(), o.Kind == crdt.String)
}

func get(c *engine.Context, args [][]byte) error {
	o, err := c.Lookup(args[0], crdt.String)
	if err == nil {
		replyText(c, o)
	}
	return err
}

func mget(c *engine.Context, names [][]byte) error {
	c.Out.Array(len(names))
	for _, name := range names {
		o, err := c.Lookup(name, engine.AnyKind)
		if err != nil {
			return err
		}
		replyText(c, o)
		if checkReply(c) != nil {
			return engine.ErrLongReply
		}
	}
	return nil
}

func getDel(c *engine.Context, args [][]byte) error {
	c.As(engine.Deleted)
	return c.Shrink(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		replyText(c, o)
		if o.Kind != crdt.None {
			o.Delete(change)
		}
		return nil
	})
}

func delIfEqual(c *engine.Context, args [][]byte) error {
	c.As(engine.Deleted)
	return c.Shrink(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		equal := hasValue(o, args[1])
		if equal {
			o.Delete(change)
		}
		return replyCount(c, btoi(equal), nil)
	})
}

// hasValue reports whether a key is set to a string.
func hasValue(o *crdt.Object, text []byte) bool {
	return o.Kind == crdt.String && o.TextLen() == len(text) && bytes.Equal(o.Text(), text)
}

func strlen(c *engine.Context, args [][]byte) error {
	o, err := c.Lookup(args[0], crdt.String)
	if err != nil {
		return err
	}
	return replyCount(c, o.TextLen(), nil)
}

func getRange(c *engine.Context, args [][]byte) error {
	start, end, err := integerPair(args[1], args[2])
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.String)
	if err != nil {
		return err
	}
	size := int64(o.TextLen())
	from, to := max(either(start < 0, size+start, start), 0), min(max(either(end < 0, size+end, end), 0), size-1)
	if start < 0 && end < 0 && start > end || from > to {
		from, to = 0, -1
	}
	c.Out.Bulk(o.TextRange(int(from), int(to+1)))
	return nil
}

func integerPair(first, second []byte) (a, b int64, err error) {
	a, err = integer(first)
	if err == nil {
		b, err = integer(second)
	}
	return a, b, err
}

func appendText(c *engine.Context, args [][]byte) error {
	return c.Change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		old := o.TextLen()
		if old+len(args[1]) > maxString {
			return errLongString
		}
		o.WriteAt(change, old, args[1])
		return replyCount(c, old+len(args[1]), nil)
	})
}

func setRange(c *engine.Context, args [][]byte) error {
	offset, err := integer(args[1])
	if err != nil {
		return err
	} else if offset < 0 {
		return engine.Failf("offset is out of range")
	}
	return c.Change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		old, part := o.TextLen(), args[2]
		switch {
		case len(part) == 0:
			return replyCount(c, old, nil)
		case offset > int64(redisMaxString-len(part)):
			return errBadOffset
		case offset > int64(maxString-len(part)):
			return errLongString
		}
		o.WriteAt(change, int(offset), part)
		return replyCount(c, max(old, int(offset)+len(part)), nil)
	})
}

func incr(c *engine.Context, name []byte, n int64) error {
	return c.Change(name, crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrBy(change, crdt.String, nil, n)
		c.Out.Int(sum)
		return err
	})
}

func stepBy(n int64) engine.Handler {
	return func(c *engine.Context, args [][]byte) error { return incr(c, args[0], n) }
}

func incrBy(c *engine.Context, args [][]byte) error {
	n, err := integer(args[1])
	if err != nil {
		return err
	}
	return incr(c, args[0], n)
}

func decrBy(c *engine.Context, args [][]byte) error {
	n, err := integer(args[1])
	if err != nil {
		return err
	} else if n == math.MinInt64 {
		return engine.Failf("decrement would overflow")
	}
	return incr(c, args[0], -n)
}

func incrByFloat(c *engine.Context, args [][]byte) error {
	step, ok := crdt.ParseLongDouble(args[1])
	return c.Change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		if !ok {
			return errNotFloat
		}
		sum, err := o.IncrByFloat(change, crdt.String, nil, step)
		c.Out.Bulk(sum)
		return err
	})
}
