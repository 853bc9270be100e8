package command

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// These commands are the same for hashes, sets and sorted sets.

// maxDraws bounds the elements of a reply that may repeat them.
const maxDraws = 16 << 20

func length(kind crdt.Kind) handler {
	return func(c *Client, args [][]byte) error {
		o, err := c.lookup(args[0], kind)
		if err != nil {
			return err
		}
		return c.count(o.Len(), nil)
	}
}

func contains(kind crdt.Kind) handler {
	return func(c *Client, args [][]byte) error {
		o, err := c.lookup(args[0], kind)
		if err != nil {
			return err
		}
		return c.count(btoi(o.Has(args[1])), nil)
	}
}

func removeNamed(kind crdt.Kind) handler {
	return func(c *Client, args [][]byte) error { return c.count(c.removeElements(args[0], kind, args[1:])) }
}

// each replies with one answer for each name after the key.
func each(kind crdt.Kind, answer func(*Client, *crdt.Object, []byte)) handler {
	return func(c *Client, args [][]byte) error {
		o, err := c.lookup(args[0], kind)
		c.out.Array(len(args) - 1)
		for i := 1; i < len(args) && err == nil; i++ {
			answer(c, o, args[i])
			err = c.checkReply()
		}
		return err
	}
}

// one is each for a single name.
func one(kind crdt.Kind, answer func(*Client, *crdt.Object, []byte)) handler {
	return func(c *Client, args [][]byte) error {
		o, err := c.lookup(args[0], kind)
		if err == nil {
			answer(c, o, args[1])
		}
		return err
	}
}

// draw returns up to n distinct elements at random.
func draw(o *crdt.Object, n int) []crdt.Element {
	size := o.Len()
	if n >= size {
		return slices.Collect(o.Elements())
	}
	if n > size/3 {
		all := slices.Collect(o.Unordered())
		rand.Shuffle(size, func(i, j int) { all[i], all[j] = all[j], all[i] })
		return all[:n]
	}
	drawn, seen := make([]crdt.Element, 0, n), make(map[string]bool, n)
	for len(drawn) < n {
		if e := o.Sample(rand.IntN); !seen[string(e.Name)] {
			drawn, seen[string(e.Name)] = append(drawn, e), true
		}
	}
	return drawn
}

// pairs opens a list of n elements, each with its value if withValues. RESP3 nests each pair.
func (c *Client) pairs(n int, withValues bool) {
	c.out.Array(either(withValues && !c.out.RESP3, 2*n, n))
}

func (c *Client) pair(kind crdt.Kind, e crdt.Element, withValues bool) {
	if withValues && c.out.RESP3 {
		c.out.Array(2)
	}
	if c.out.Bulk(e.Name); withValues && kind == crdt.Hash {
		c.out.Bulk(e.Text)
	} else if withValues {
		c.out.Double(e.Score)
	}
}

// parseDraw reads "count [option]". A set has no option.
func parseDraw(args [][]byte, option string) (n int64, withValues bool, err error) {
	if option == "" && len(args) > 1 {
		return 0, false, errSyntax
	}
	switch n, err = integerWithin(args[0], -math.MaxInt64, math.MaxInt64); {
	case err != nil:
	case len(args) > 2 || len(args) == 2 && !is(args[1], option):
		err = errSyntax
	case len(args) == 2 && (n < -math.MaxInt64/2 || n > math.MaxInt64/2):
		err = failf("value is out of range")
	}
	return n, len(args) == 2, err
}

func random(kind crdt.Kind, option string) handler {
	return func(c *Client, args [][]byte) (err error) {
		n, withValues := int64(1), false
		if len(args) > 1 {
			if n, withValues, err = parseDraw(args[1:], option); err != nil {
				return err
			}
		}
		switch o, err := c.lookup(args[0], kind); {
		case err != nil:
			return err
		case len(args) == 1 && o.Kind == crdt.None:
			c.out.Null()
		case len(args) == 1:
			c.out.Bulk(o.Sample(rand.IntN).Name)
		case n >= 0 || o.Kind == crdt.None:
			if err := c.letGo(o, min(int(n), o.Len())); err != nil {
				return err
			}
			drawn := draw(o, int(max(n, 0)))
			c.pairs(len(drawn), withValues)
			for _, e := range drawn {
				c.pair(kind, e, withValues)
			}
		case -n > maxDraws:
			return limitError{failf("at most %d elements can be drawn with repeats", maxDraws)}
		default:
			if err := c.letGo(o, int(-n)); err != nil {
				return err
			}
			for c.pairs(int(-n), withValues); n < 0 && c.checkReply() == nil; n++ {
				c.pair(kind, o.Sample(rand.IntN), withValues)
			}
		}
		return c.checkReply()
	}
}
