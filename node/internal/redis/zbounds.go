package redis

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// ordering is what the two ends of a range are given in.
type ordering int

const (
	byRank ordering = iota
	byScore
	byName
)

// bounds is a range of a sorted set.
type bounds struct {
	start, stop int64                  // by rank
	from, past  func(crdt.Scored) bool // otherwise: true from the first member in it, and from the first after it
}

func parseBounds(by ordering, low, high []byte) (b bounds, err error) {
	switch by {
	case byRank:
		b.start, b.stop, err = integerPair(low, high)
	case byScore:
		b.from, b.past = scoreEdge(low, false), scoreEdge(high, true)
		if b.from == nil || b.past == nil {
			err = engine.Failf("min or max is not a float")
		}
	case byName:
		b.from, b.past = nameEdge(low, false), nameEdge(high, true)
		if b.from == nil || b.past == nil {
			err = engine.Failf("min or max not valid string range item")
		}
	}
	return b, err
}

// scoreEdge returns whether a member lies past one end of a range, or nil if that end is malformed.
func scoreEdge(arg []byte, upper bool) func(crdt.Scored) bool {
	text, exclusive := bytes.CutPrefix(engine.CString(arg), []byte("("))
	edge, _, ok := strtod(bytes.TrimLeft(text, cSpace))
	if !ok && len(text) > 0 {
		return nil
	}
	return func(s crdt.Scored) bool { return s.Score > edge || s.Score == edge && exclusive == upper }
}

func nameEdge(arg []byte, upper bool) func(crdt.Scored) bool {
	switch {
	case string(engine.CString(arg)) == "-" || string(engine.CString(arg)) == "+":
		return func(crdt.Scored) bool { return arg[0] == '-' }
	case len(arg) == 0 || arg[0] != '(' && arg[0] != '[':
		return nil
	}
	return func(s crdt.Scored) bool {
		order := bytes.Compare(s.Name, arg[1:])
		return order > 0 || order == 0 && (arg[0] == '(') == upper
	}
}

// ranks returns the range as [from, to). If reverse is set, bounds by rank count from the highest.
func (b bounds) ranks(r crdt.Ranking, reverse bool) (from, to int) {
	if b.from != nil {
		from = r.Search(b.from)
		return from, max(from, r.Search(b.past))
	}
	size := int64(r.Len())
	start, stop := max(either(b.start < 0, size+b.start, b.start), 0), min(either(b.stop < 0, size+b.stop, b.stop), size-1)
	switch {
	case start > stop:
		return 0, 0
	case reverse:
		return int(size - 1 - stop), int(size - start)
	}
	return int(start), int(stop + 1)
}
