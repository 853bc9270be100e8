package command

import (
	"math"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// maxString is what one argument may hold, so that a value that was read can be written back.
const maxString = 64 << 20

// redisMaxString is Redis's own limit.
const redisMaxString = 512 << 20

var (
	// errBadOffset is an ordinary error, as in Redis. No server could run that command.
	errBadOffset  = failf("string exceeds maximum allowed size (proto-max-bulk-len)")
	errLongString = limitError{errBadOffset}
)

func stringGroup() group {
	const adds = writes | grows
	return group{"string", "Strings and counters. The latest of concurrent writes wins, and concurrent increments add up.", 0, []row{
		{"GET", "key", reads, get, "Returns the value, or null."},
		{"SET", "key value [NX|XX] [GET] [EX seconds] [PX milliseconds] [EXAT unix-time-seconds] [PXAT unix-time-milliseconds] [KEEPTTL]", adds, set, "Stores the value, whatever the key held."},
		{"SETNX", "key value", adds, setNX, "Stores the value if the key is unset on this node."},
		{"SETEX", "key seconds value", adds, setExpiring("setex", inSeconds), "Stores the value with an expiry."},
		{"PSETEX", "key milliseconds value", adds, setExpiring("psetex", inMilliseconds), "Stores the value with an expiry."},
		{"GETSET", "key value", adds, getSet, "Stores the value, and returns the old one."},
		{"GETDEL", "key", writes, getDel, "Returns the value, and deletes the key."},
		{"GETEX", "key [EX seconds] [PX milliseconds] [EXAT unix-time-seconds] [PXAT unix-time-milliseconds] [PERSIST]", writes, getEx, "Returns the value, and changes its expiry."},
		{"MGET", "key [key ...]", reads | compound, mget, "Returns several values."},
		{"MSET", "key value [key value ...]", adds | compound, mset, "Stores several values as one write."},
		{"MSETNX", "key value [key value ...]", adds | compound, msetNX, "Is MSET if none of the keys is set on this node."},
		{"APPEND", "key value", adds, appendText, "Adds to the end of the value, and returns its length. It logs the whole value."},
		{"STRLEN", "key", reads, strlen, "Returns the length of the value."},
		{"GETRANGE", "key start end", reads, getRange, "Returns part of the value."},
		{"SETRANGE", "key offset value", adds, setRange, "Overwrites part of the value, and returns its length. It logs the whole value."},
		{"INCR", "key", adds, stepBy(1), "Adds 1, and returns the result on this node."},
		{"DECR", "key", adds, stepBy(-1), "Subtracts 1."},
		{"INCRBY", "key increment", adds, incrBy, "Adds an integer."},
		{"DECRBY", "key decrement", adds, decrBy, "Subtracts an integer."},
		{"INCRBYFLOAT", "key increment", adds, incrByFloat, "Adds a floating-point number."},
	}}
}

func (c *Client) text(o *crdt.Object) { c.bulkOrNull(o.Text(), o.Kind == crdt.String) }

func get(c *Client, args [][]byte) error {
	o, err := c.lookup(args[0], crdt.String)
	if err == nil {
		c.text(o)
	}
	return err
}

func mget(c *Client, names [][]byte) error {
	c.out.Array(len(names))
	for _, name := range names {
		o, err := c.lookup(name, anyKind)
		if err != nil {
			return err
		}
		if c.text(o); c.checkReply() != nil {
			return errLongReply
		}
	}
	return nil
}

func getDel(c *Client, args [][]byte) error {
	return c.shrink(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		if c.text(o); o.Kind != crdt.None {
			o.Delete(change)
		}
		return nil
	})
}

func strlen(c *Client, args [][]byte) error {
	o, err := c.lookup(args[0], crdt.String)
	if err != nil {
		return err
	}
	return c.count(len(o.Text()), nil)
}

func getRange(c *Client, args [][]byte) error {
	start, end, err := integerPair(args[1], args[2])
	if err != nil {
		return err
	}
	o, err := c.lookup(args[0], crdt.String)
	if err != nil {
		return err
	}
	text := o.Text()
	size := int64(len(text))
	from, to := max(either(start < 0, size+start, start), 0), min(max(either(end < 0, size+end, end), 0), size-1)
	if start < 0 && end < 0 && start > end || from > to {
		from, to = 0, -1
	}
	c.out.Bulk(text[from : to+1])
	return nil
}

func integerPair(first, second []byte) (a, b int64, err error) {
	if a, err = integer(first); err == nil {
		b, err = integer(second)
	}
	return a, b, err
}

func appendText(c *Client, args [][]byte) error {
	return c.change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		old := o.Text()
		if len(old)+len(args[1]) > maxString {
			return errLongString
		}
		o.Rewrite(change, slices.Concat(old, args[1]))
		return c.count(len(old)+len(args[1]), nil)
	})
}

func setRange(c *Client, args [][]byte) error {
	offset, err := integer(args[1])
	if err != nil {
		return err
	} else if offset < 0 {
		return failf("offset is out of range")
	}
	return c.change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		old, part := o.Text(), args[2]
		switch {
		case len(part) == 0:
			return c.count(len(old), nil)
		case offset > int64(redisMaxString-len(part)):
			return errBadOffset
		case offset > int64(maxString-len(part)):
			return errLongString
		}
		text := make([]byte, max(len(old), int(offset)+len(part)))
		copy(text, old)
		copy(text[offset:], part)
		o.Rewrite(change, text)
		return c.count(len(text), nil)
	})
}

func (c *Client) incr(name []byte, n int64) error {
	return c.change(name, crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		sum, err := o.IncrBy(change, crdt.String, nil, n)
		c.out.Int(sum)
		return err
	})
}

func stepBy(n int64) handler {
	return func(c *Client, args [][]byte) error { return c.incr(args[0], n) }
}

func incrBy(c *Client, args [][]byte) error {
	n, err := integer(args[1])
	if err != nil {
		return err
	}
	return c.incr(args[0], n)
}

func decrBy(c *Client, args [][]byte) error {
	n, err := integer(args[1])
	if err != nil {
		return err
	} else if n == math.MinInt64 {
		return failf("decrement would overflow")
	}
	return c.incr(args[0], -n)
}

func incrByFloat(c *Client, args [][]byte) error {
	step, ok := crdt.ParseLongDouble(args[1])
	return c.change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		if !ok {
			return errNotFloat
		}
		sum, err := o.IncrByFloat(change, crdt.String, nil, step)
		c.out.Bulk(sum)
		return err
	})
}
