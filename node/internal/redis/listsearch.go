package redis

import (
	"bytes"
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// search is a look for the elements that are equal to one.
type search struct {
	text   []byte
	start  crdt.End
	skip   int // matches
	most   int // matches after those
	within int // elements
}

func searchFor(text []byte) search {
	return search{text: text, most: math.MaxInt, within: math.MaxInt}
}

func (s search) places(o *crdt.Object) (found []int) {
	size, looked := o.Len(), 0
	for text := range o.Texts(0, size, s.start) {
		if bytes.Equal(text, s.text) && s.skip > 0 {
			s.skip--
		} else if bytes.Equal(text, s.text) {
			found = append(found, either(s.start == crdt.Left, looked, size-1-looked))
		}
		looked++
		if len(found) == s.most || looked == s.within {
			break
		}
	}
	return found
}

// orAll reads a limit of which zero means none.
func orAll(n int) int { return either(n == 0, math.MaxInt, n) }

func parseSearch(args [][]byte) (s search, counted bool, err error) {
	s = searchFor(args[0])
	s.most = 1
	for options := args[1:]; len(options) > 0 && err == nil; options = options[2:] {
		switch {
		case len(options) == 1:
			return s, false, engine.ErrSyntax
		case engine.Is(options[0], "RANK"):
			var rank int64
			rank, err = integerWithin(options[1], -math.MaxInt64, math.MaxInt64)
			if err == nil && rank == 0 {
				err = engine.Failf("RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list")
			}
			s.start, s.skip = rank < 0, int(max(rank, -rank))-1
		case engine.Is(options[0], "COUNT"):
			s.most, err = integerFrom(options[1], 0, engine.Failf("COUNT can't be negative"))
			s.most, counted = orAll(s.most), true
		case engine.Is(options[0], "MAXLEN"):
			s.within, err = integerFrom(options[1], 0, engine.Failf("MAXLEN can't be negative"))
			s.within = orAll(s.within)
		default:
			err = engine.ErrSyntax
		}
	}
	return s, counted, err
}

func lpos(c *engine.Context, args [][]byte) error {
	s, counted, err := parseSearch(args[1:])
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.List)
	if err != nil {
		return err
	}
	found := s.places(o)
	if counted {
		c.Out.Array(len(found))
	} else if len(found) == 0 {
		c.Out.Null()
	}
	for _, place := range found {
		c.Out.Int(int64(place))
	}
	return nil
}

func lrem(c *engine.Context, args [][]byte) error {
	n, err := integerWithin(args[1], -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	s := searchFor(args[2])
	s.start, s.most = n < 0, orAll(int(max(n, -n)))
	return c.Shrink(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
		found := s.places(o)
		o.RemoveAt(change, found)
		return replyCount(c, len(found), nil)
	})
}

func linsert(c *engine.Context, args [][]byte) error {
	after := engine.Is(args[1], "AFTER")
	if !after && !engine.Is(args[1], "BEFORE") {
		return engine.ErrSyntax
	}
	s := searchFor(args[2])
	s.most = 1
	return c.Change(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
		found := s.places(o)
		if found == nil {
			return replyCount(c, -btoi(o.Kind != crdt.None), nil)
		}
		o.Insert(change, found[0]+btoi(after), args[3])
		return replyCount(c, o.Len()+1, nil)
	})
}
