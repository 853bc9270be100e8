package redis

import (
	"bytes"
	"math"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// The pops that span keys or wait are the same for lists and for sorted sets, whose left end is the lowest score.
type popSource struct {
	kind        crdt.Kind
	left, right string // the words for its ends
}

var (
	fromLists = popSource{crdt.List, "LEFT", "RIGHT"}
	fromZSets = popSource{crdt.ZSet, "MIN", "MAX"}
)

func (s popSource) parseEnd(word []byte) (crdt.End, error) {
	if !engine.Is(word, s.left) && !engine.Is(word, s.right) {
		return crdt.Left, engine.ErrSyntax
	}
	return crdt.End(engine.Is(word, s.right)), nil
}

// take removes n elements, which are there, and writes each. With nested, a member and its score get a list of their own.
func (s popSource) take(c *engine.Context, key []byte, end crdt.End, n int, nested bool) error {
	if s.kind == crdt.List {
		c.AsOwn(either(end == crdt.Left, "lpop", "rpop"))
		return c.Shrink(key, crdt.List, func(o *crdt.Object, change *crdt.Change) error {
			takeElements(c, o, change, end, n)
			return nil
		})
	}
	o, err := c.Open(key, crdt.ZSet)
	if err != nil {
		return err
	}
	ranking, names := o.Ranking(), listOf[[]byte](c, n)
	from := either(end == crdt.Right, ranking.Len()-n, 0)
	for member := range ranking.Range(from, from+n, end == crdt.Right) {
		names = append(names, bytes.Clone(member.Name))
		if nested {
			c.Out.Array(2)
		}
		c.Out.Bulk(member.Name)
		c.Out.Double(member.Score)
	}
	c.AsOwn(either(end == crdt.Left, "zpopmin", "zpopmax"))
	return discardElements(c, key, names, ranking.Len())
}

// firstFilled returns the first of some keys that has elements, with their number. That is zero if none has.
func (s popSource) firstFilled(c *engine.Context, keys [][]byte) (key []byte, size int, err error) {
	for _, key := range keys {
		o, err := c.Open(key, s.kind)
		if err != nil {
			return nil, 0, err
		}
		if o.Kind != crdt.None {
			return key, o.Len(), nil
		}
	}
	return nil, 0, nil
}

// popFirst is BLPOP and its kin, as they are when they do not wait.
func (s popSource) popFirst(end crdt.End) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		if _, err := parseTimeout(args[len(args)-1]); err != nil {
			return err
		}
		key, size, err := s.firstFilled(c, args[:len(args)-1])
		if size == 0 {
			c.Out.NullArray()
			return err
		}
		c.Out.Array(either(s.kind == crdt.List, 2, 3))
		c.Out.Bulk(key)
		return s.take(c, key, end, 1, false)
	}
}

// severalPops is the arguments of LMPOP or ZMPOP.
type severalPops struct {
	keys  [][]byte
	end   crdt.End
	count int
}

func (s popSource) parseSeveral(args [][]byte) (p severalPops, err error) {
	n, err := integerFrom(args[0], 1, engine.Failf("numkeys should be greater than 0"))
	if err != nil {
		return p, err
	} else if n >= len(args)-1 {
		return p, engine.ErrSyntax
	}
	p.keys, p.count = args[1:1+n], 1
	p.end, err = s.parseEnd(args[1+n])
	options := args[2+n:]
	if err == nil && len(options) >= 2 && engine.Is(options[0], "COUNT") {
		p.count, err = integerFrom(options[1], 1, engine.Failf("count should be greater than 0"))
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = engine.ErrSyntax
	}
	return p, err
}

func (s popSource) popSeveral(c *engine.Context, args [][]byte) error {
	p, err := s.parseSeveral(args)
	if err != nil {
		return err
	}
	key, size, err := s.firstFilled(c, p.keys)
	if size == 0 {
		c.Out.NullArray()
		return err
	}
	c.Out.Array(2)
	c.Out.Bulk(key)
	c.Out.Array(min(p.count, size))
	return s.take(c, key, p.end, min(p.count, size), true)
}

func (s popSource) parseSeveralTimed(args [][]byte) (p severalPops, timeout time.Duration, err error) {
	p, err = s.parseSeveral(args[1:])
	if err == nil {
		timeout, err = parseTimeout(args[0])
	}
	return p, timeout, err
}

func (s popSource) popSeveralTimed(c *engine.Context, args [][]byte) error {
	if _, _, err := s.parseSeveralTimed(args); err != nil {
		return err
	}
	return s.popSeveral(c, args[1:])
}

func (s popSource) await(keys [][]byte, timeout time.Duration, err error) *engine.Wait {
	if err != nil {
		return nil
	}
	available := func(c *engine.Context, i int, first bool) (int, error) {
		// A key that becomes something else later on is only one that has no elements.
		o, err := c.Open(keys[i], either(first, s.kind, engine.AnyKind))
		if err != nil || o.Kind != s.kind {
			return 0, err
		}
		return o.Len(), nil
	}
	return &engine.Wait{Keys: keys, Timeout: timeout, Takes: s.kind.String(), Available: available}
}

func (s popSource) awaitFirst(args [][]byte) *engine.Wait {
	timeout, err := parseTimeout(args[len(args)-1])
	return s.await(args[:len(args)-1], timeout, err)
}

func (s popSource) awaitSeveral(args [][]byte) *engine.Wait {
	p, timeout, err := s.parseSeveralTimed(args)
	return s.await(p.keys, timeout, err)
}

func awaitMove(args [][]byte) *engine.Wait {
	timeout, err := parseTimeout(args[len(args)-1])
	if err == nil && len(args) > 3 {
		_, _, err = parseSides(args[2:])
	}
	return fromLists.await(args[:1], timeout, err)
}

// parseTimeout reads seconds.
func parseTimeout(arg []byte) (time.Duration, error) {
	seconds, inRange, ok := strtod(arg)
	if ok && !inRange { // Redis reads it with a wider type
		_, ok = crdt.ParseLongDouble(arg)
	}
	if !ok {
		return 0, engine.Failf("timeout is not a float or out of range")
	}
	return timeoutOf(math.Ceil(seconds * 1000))
}

func timeoutOf(ms float64) (time.Duration, error) {
	const century = 100 * 365 * 24 * float64(time.Hour/time.Millisecond)
	switch {
	case ms < 0:
		return 0, engine.Failf("timeout is negative")
	case ms >= math.MaxInt64:
		return 0, engine.Failf("timeout is out of range")
	}
	return time.Duration(min(ms, century)) * time.Millisecond, nil
}
