package redis

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// These commands are the same for hashes, sets and sorted sets.

// maxDraws bounds the elements of a reply that may repeat them.
const maxDraws = 16 << 20

func length(kind crdt.Kind) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], kind)
		if err != nil {
			return err
		}
		return replyCount(c, o.Len(), nil)
	}
}

func contains(kind crdt.Kind) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], kind)
		if err != nil {
			return err
		}
		return replyCount(c, btoi(o.Has(args[1])), nil)
	}
}

func removeNamed(kind crdt.Kind) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		n, err := removeElements(c, args[0], kind, args[1:])
		return replyCount(c, n, err)
	}
}

// each replies with one answer for each name after the key.
func each(kind crdt.Kind, answer func(*engine.Context, *crdt.Object, []byte)) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], kind)
		c.Out.Array(len(args) - 1)
		for i := 1; i < len(args) && err == nil; i++ {
			answer(c, o, args[i])
			err = checkReply(c)
		}
		return err
	}
}

// one replies with the answer for the single name after the key.
func one(kind crdt.Kind, answer func(*engine.Context, *crdt.Object, []byte)) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], kind)
		if err == nil {
			answer(c, o, args[1])
		}
		return err
	}
}

// draw returns up to n distinct elements at random.
func draw(c *engine.Context, o *crdt.Object, n int) []crdt.Element {
	size := o.Len()
	if n >= size {
		return slices.AppendSeq(listOf[crdt.Element](c, size), o.Elements())
	}
	if n > size/3 {
		all := slices.AppendSeq(listOf[crdt.Element](c, size), o.Unordered())
		rand.Shuffle(size, func(i, j int) { all[i], all[j] = all[j], all[i] })
		return all[:n]
	}
	drawn, seen := listOf[crdt.Element](c, n), make(map[string]bool, n)
	for len(drawn) < n {
		if e := o.Sample(rand.IntN); !seen[string(e.Name)] {
			drawn, seen[string(e.Name)] = append(drawn, e), true
		}
	}
	return drawn
}

// openPairs opens a list of n elements, each with its value if withValues. RESP3 nests each pair.
func openPairs(c *engine.Context, n int, withValues bool) {
	c.Out.Array(either(withValues && !c.Out.NestsPairs(), 2*n, n))
}

func replyPair(c *engine.Context, kind crdt.Kind, e crdt.Element, withValues bool) {
	if withValues && c.Out.NestsPairs() {
		c.Out.Array(2)
	}
	c.Out.Bulk(e.Name)
	if withValues && kind == crdt.Hash {
		c.Out.Bulk(e.Text)
	} else if withValues {
		c.Out.Double(e.Score)
	}
}

// parseDraw reads "count [option]". A set has no option.
func parseDraw(args [][]byte, option string) (n int64, withValues bool, err error) {
	if option == "" && len(args) > 1 {
		return 0, false, engine.ErrSyntax
	}
	n, err = integerWithin(args[0], -math.MaxInt64, math.MaxInt64)
	switch {
	case err != nil:
	case len(args) > 2 || len(args) == 2 && !engine.Is(args[1], option):
		err = engine.ErrSyntax
	case len(args) == 2 && (n < -math.MaxInt64/2 || n > math.MaxInt64/2):
		err = engine.Failf("value is out of range")
	}
	return n, len(args) == 2, err
}

func random(kind crdt.Kind, option string) engine.Handler {
	return func(c *engine.Context, args [][]byte) (err error) {
		n, withValues := int64(1), false
		if len(args) > 1 {
			n, withValues, err = parseDraw(args[1:], option)
			if err != nil {
				return err
			}
		}
		switch o, err := c.Lookup(args[0], kind); {
		case err != nil:
			return err
		case len(args) == 1 && o.Kind == crdt.None:
			c.Out.Null()
		case len(args) == 1:
			c.Out.Bulk(o.Sample(rand.IntN).Name)
		case n >= 0 || o.Kind == crdt.None:
			drawn := draw(c, o, int(max(n, 0)))
			openPairs(c, len(drawn), withValues)
			for _, e := range drawn {
				replyPair(c, kind, e, withValues)
			}
		case -n > maxDraws:
			return engine.Limit(engine.Failf("at most %d elements can be drawn with repeats", maxDraws))
		default:
			c.Session.Spend(int(-n)) // a small key counts no work of its own
			openPairs(c, int(-n), withValues)
			for ; n < 0 && checkReply(c) == nil; n++ {
				replyPair(c, kind, o.Sample(rand.IntN), withValues)
			}
		}
		return checkReply(c)
	}
}
