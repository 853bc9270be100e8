package command

import (
	"math"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// timeUnit is one of the four ways to give an expiry.
type timeUnit struct {
	ms       int64 // in one unit
	absolute bool
}

var (
	inSeconds, inMilliseconds = timeUnit{1000, false}, timeUnit{1, false}
	atSeconds, atMilliseconds = timeUnit{1000, true}, timeUnit{1, true}
)

func expiryGroup() group {
	const conditions = " [NX|XX|GT|LT]"
	return group{"expiry", "Each node hides a key once its own clock passes the deadline. Of concurrent changes, the longest life wins.", 0, []row{
		{"EXPIRE", "key seconds" + conditions, writes, expire("expire", inSeconds), "Sets the time that the key has left."},
		{"PEXPIRE", "key milliseconds" + conditions, writes, expire("pexpire", inMilliseconds), "Sets the time that the key has left."},
		{"EXPIREAT", "key unix-time-seconds" + conditions, writes, expire("expireat", atSeconds), "Sets the key's deadline."},
		{"PEXPIREAT", "key unix-time-milliseconds" + conditions, writes, expire("pexpireat", atMilliseconds), "Sets the key's deadline."},
		{"PERSIST", "key", writes, persist, "Takes the key's expiry away."},
		{"TTL", "key", reads, timeLeft(inSeconds), "Returns the seconds left; -1 with no expiry, and -2 with no key."},
		{"PTTL", "key", reads, timeLeft(inMilliseconds), "Is TTL in milliseconds."},
		{"EXPIRETIME", "key", reads, timeLeft(atSeconds), "Returns the deadline in Unix seconds, or as TTL does."},
		{"PEXPIRETIME", "key", reads, timeLeft(atMilliseconds), "Is EXPIRETIME in milliseconds."},
	}}
}

func unitNamed(word []byte) timeUnit {
	switch {
	case is(word, "EX"):
		return inSeconds
	case is(word, "PX"):
		return inMilliseconds
	case is(word, "EXAT"):
		return atSeconds
	case is(word, "PXAT"):
		return atMilliseconds
	}
	return timeUnit{}
}

func (u timeUnit) base(now int64) int64 { return either(u.absolute, 0, now) }

// deadline returns false if the Unix millisecond would overflow.
func (u timeUnit) deadline(n, now int64) (int64, bool) {
	return n*u.ms + u.base(now), n <= math.MaxInt64/u.ms && n >= math.MinInt64/u.ms && n*u.ms <= math.MaxInt64-u.base(now)
}

func errExpireTime(command string) error {
	return failf("invalid expire time in '%s' command", command)
}

// expireAt deletes a key whose new deadline has passed.
func (c *Client) expireAt(o *crdt.Object, change *crdt.Change, deadline int64) {
	if deadline <= c.nowMs() {
		o.Delete(change)
	} else {
		o.Expire(change, deadline)
	}
}

// conditions is the options that EXPIRE and ZADD share.
type conditions struct{ nx, xx, gt, lt bool }

// take reports whether word is one of them.
func (o *conditions) take(word []byte) bool {
	switch {
	case is(word, "NX"):
		o.nx = true
	case is(word, "XX"):
		o.xx = true
	case is(word, "GT"):
		o.gt = true
	case is(word, "LT"):
		o.lt = true
	default:
		return false
	}
	return true
}

func parseExpireOptions(args [][]byte) (o conditions, err error) {
	for _, word := range args {
		if !o.take(word) {
			return o, failf("Unsupported option %s", strings.TrimRight(resp.Excerpt(cString(word)), "\r\n"))
		}
	}
	switch {
	case o.nx && (o.xx || o.gt || o.lt):
		err = failf("NX and XX, GT or LT options at the same time are not compatible")
	case o.gt && o.lt:
		err = failf("GT and LT options at the same time are not compatible")
	}
	return o, err
}

func expire(command string, unit timeUnit) handler {
	return func(c *Client, args [][]byte) error {
		options, err := parseExpireOptions(args[2:])
		if err != nil {
			return err
		}
		n, err := integer(args[1])
		if err != nil {
			return err
		}
		deadline, ok := unit.deadline(n, c.nowMs())
		if !ok {
			return errExpireTime(command)
		}
		return c.shrink(args[0], anyKind, func(o *crdt.Object, change *crdt.Change) error {
			refused := options.xx || options.gt
			if o.Deadline != 0 {
				refused = options.nx || options.gt && deadline <= o.Deadline || options.lt && deadline >= o.Deadline
			}
			if o.Kind == crdt.None || refused {
				return c.count(0, nil)
			}
			c.expireAt(o, change, deadline)
			return c.count(1, nil)
		})
	}
}

func persist(c *Client, args [][]byte) error {
	return c.shrink(args[0], anyKind, func(o *crdt.Object, change *crdt.Change) error {
		if o.Deadline != 0 {
			o.Expire(change, 0)
		}
		return c.count(btoi(o.Deadline != 0), nil)
	})
}

func timeLeft(unit timeUnit) handler {
	return func(c *Client, args [][]byte) error {
		switch o, err := c.lookup(args[0], anyKind); {
		case err != nil:
			return err
		case o.Kind == crdt.None:
			c.out.Int(-2)
		case o.Deadline == 0:
			c.out.Int(-1)
		default:
			left := o.Deadline - unit.base(c.nowMs())
			c.out.Int(left/unit.ms + int64(btoi(left%unit.ms >= 500)))
		}
		return nil
	}
}
