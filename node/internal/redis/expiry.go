package redis

import (
	"math"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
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

var gotExpiry = pubsub.Event{Class: pubsub.Generic, Name: "expire"}

func expiryGroup() engine.Group {
	const conditions = " [NX|XX|GT|LT]"
	return engine.Group{Name: "expiry", Summary: "Each node hides a key once its own clock passes the deadline. Of concurrent changes, the longest life wins.", Route: engine.ToKeys, Events: pubsub.Generic, Rows: []engine.Row{
		{Name: "EXPIRE", Form: "key seconds" + conditions, Keys: engine.OneKey, Traits: writes, Agreement: engine.OneWinner, Options: expireAgreement, Run: expire("expire", inSeconds),
			Summary: "Sets the time that the key has left."},
		{Name: "PEXPIRE", Form: "key milliseconds" + conditions, Keys: engine.OneKey, Traits: writes, Agreement: engine.OneWinner, Options: expireAgreement, Run: expire("pexpire", inMilliseconds),
			Summary: "Sets the time that the key has left."},
		{Name: "EXPIREAT", Form: "key unix-time-seconds" + conditions, Keys: engine.OneKey, Traits: writes, Agreement: engine.OneWinner, Options: expireAgreement, Run: expire("expireat", atSeconds),
			Summary: "Sets the key's deadline."},
		{Name: "PEXPIREAT", Form: "key unix-time-milliseconds" + conditions, Keys: engine.OneKey, Traits: writes, Agreement: engine.OneWinner, Options: expireAgreement, Run: expire("pexpireat", atMilliseconds),
			Summary: "Sets the key's deadline."},
		{Name: "PERSIST", Form: "key", Keys: engine.OneKey, Traits: writes, Run: persist,
			Summary: "Takes the key's expiry away."},
		{Name: "TTL", Form: "key", Keys: engine.OneKey, Traits: reads | engine.Peeks, Run: timeLeft(inSeconds),
			Summary: "Returns the seconds left; -1 with no expiry, and -2 with no key."},
		{Name: "PTTL", Form: "key", Keys: engine.OneKey, Traits: reads | engine.Peeks, Run: timeLeft(inMilliseconds),
			Summary: "Is TTL in milliseconds."},
		{Name: "EXPIRETIME", Form: "key", Keys: engine.OneKey, Traits: reads | engine.Peeks, Run: timeLeft(atSeconds),
			Summary: "Returns the deadline in Unix seconds, or as TTL does."},
		{Name: "PEXPIRETIME", Form: "key", Keys: engine.OneKey, Traits: reads | engine.Peeks, Run: timeLeft(atMilliseconds),
			Summary: "Is EXPIRETIME in milliseconds."},
	}}
}

func unitNamed(word []byte) timeUnit {
	switch {
	case engine.Is(word, "EX"):
		return inSeconds
	case engine.Is(word, "PX"):
		return inMilliseconds
	case engine.Is(word, "EXAT"):
		return atSeconds
	case engine.Is(word, "PXAT"):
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
	return engine.Failf("invalid expire time in '%s' command", command)
}

// expireAt deletes a key whose new deadline has passed.
func expireAt(c *engine.Context, o *crdt.Object, change *crdt.Change, deadline int64) {
	if deadline <= c.NowMs() {
		c.As(engine.Deleted)
		o.Delete(change)
	} else {
		c.As(gotExpiry)
		o.Expire(change, deadline)
	}
}

// conditions is the options that EXPIRE and ZADD share.
type conditions struct{ nx, xx, gt, lt bool }

// take reports whether word is one of them.
func (o *conditions) take(word []byte) bool {
	switch {
	case engine.Is(word, "NX"):
		o.nx = true
	case engine.Is(word, "XX"):
		o.xx = true
	case engine.Is(word, "GT"):
		o.gt = true
	case engine.Is(word, "LT"):
		o.lt = true
	default:
		return false
	}
	return true
}

// allowDeadline reports whether a deadline may replace an old one, of which zero is none.
func (o *conditions) allowDeadline(old, deadline int64) bool {
	if old == 0 {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || deadline > old) && (!o.lt || deadline < old)
}

func parseExpireOptions(args [][]byte) (o conditions, err error) {
	for _, word := range args {
		if !o.take(word) {
			return o, engine.Failf("Unsupported option %s", strings.TrimRight(engine.Excerpt(engine.CString(word)), "\r\n"))
		}
	}
	switch {
	case o.nx && (o.xx || o.gt || o.lt):
		err = engine.Failf("NX and XX, GT or LT options at the same time are not compatible")
	case o.gt && o.lt:
		err = engine.Failf("GT and LT options at the same time are not compatible")
	}
	return o, err
}

func expire(command string, unit timeUnit) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		options, err := parseExpireOptions(args[2:])
		if err != nil {
			return err
		}
		n, err := integer(args[1])
		if err != nil {
			return err
		}
		deadline, ok := unit.deadline(n, c.NowMs())
		if !ok {
			return errExpireTime(command)
		}
		return c.Shrink(args[0], engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
			if o.Kind == crdt.None || !options.allowDeadline(o.Deadline, deadline) {
				return replyCount(c, 0, nil)
			}
			expireAt(c, o, change, deadline)
			return replyCount(c, 1, nil)
		})
	}
}

func persist(c *engine.Context, args [][]byte) error {
	return c.Shrink(args[0], engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		if o.Deadline != 0 {
			o.Expire(change, 0)
		}
		return replyCount(c, btoi(o.Deadline != 0), nil)
	})
}

func timeLeft(unit timeUnit) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], engine.AnyKind)
		switch {
		case err != nil:
			return err
		case o.Kind == crdt.None:
			c.Out.Int(-2)
		case o.Deadline == 0:
			c.Out.Int(-1)
		default:
			left := o.Deadline - unit.base(c.NowMs())
			c.Out.Int(left/unit.ms + int64(btoi(left%unit.ms >= 500)))
		}
		return nil
	}
}
