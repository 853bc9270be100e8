package redis

import (
	"bytes"
	"iter"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// rangeQuery is a ZRANGE, or one of the older commands that fix some of its options.
type rangeQuery struct {
	open    bool // BYSCORE, BYLEX and REV may be given
	stores  bool
	by      ordering
	reverse bool

	withScores    bool
	offset, limit int64
	bounds        bounds
}

// parse reads the two ends and the options.
func (q *rangeQuery) parse(args [][]byte) (err error) {
	q.limit = -1
	for options := args[2:]; len(options) > 0; options = options[1:] {
		word := options[0]
		switch {
		case engine.Is(word, "WITHSCORES") && !q.stores:
			q.withScores = true
		case engine.Is(word, "LIMIT") && len(options) > 2:
			q.offset, q.limit, err = integerPair(options[1], options[2])
			if err != nil {
				return err
			}
			options = options[2:]
		case engine.Is(word, "REV") && q.open && !q.reverse:
			q.reverse = true
		case engine.Is(word, "BYSCORE") && q.open && q.by == byRank:
			q.by = byScore
		case engine.Is(word, "BYLEX") && q.open && q.by == byRank:
			q.by = byName
		default:
			return engine.ErrSyntax
		}
	}
	switch {
	case q.by == byRank && q.limit != -1:
		return engine.Failf("syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byName && q.withScores:
		return engine.Failf("syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.by != byRank && q.reverse:
		q.bounds, err = parseBounds(q.by, args[1], args[0])
	default:
		q.bounds, err = parseBounds(q.by, args[0], args[1])
	}
	return err
}

func (q *rangeQuery) ranks(r crdt.Ranking) (from, to int) {
	from, to = q.bounds.ranks(r, q.reverse)
	if q.by == byRank {
		return from, to
	}
	size := int64(to - from)
	if q.offset < 0 || q.offset > size {
		return 0, 0
	}
	n := int(either(q.limit < 0, size-q.offset, min(q.limit, size-q.offset)))
	from = either(q.reverse, to-int(q.offset)-n, from+int(q.offset))
	return from, from + n
}

// runQuery runs a range on args, which start with the key.
func runQuery(c *engine.Context, q *rangeQuery, args [][]byte) (n int, found iter.Seq[crdt.Element], err error) {
	if err := q.parse(args[1:]); err != nil {
		return 0, nil, err
	}
	o, err := c.Lookup(args[0], crdt.ZSet)
	if err != nil {
		return 0, nil, err
	}
	if q.stores {
		*o = o.Detach()
	}
	ranking := o.Ranking()
	from, to := q.ranks(ranking)
	return to - from, func(yield func(crdt.Element) bool) {
		ranking.Range(from, to, q.reverse)(func(s crdt.Scored) bool { return yield(crdt.Element{Name: s.Name, Score: s.Score}) })
	}, nil
}

func zrange(form rangeQuery) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		q := form
		n, found, err := runQuery(c, &q, args)
		if err != nil {
			return err
		}
		openPairs(c, n, q.withScores)
		for e := range found {
			replyPair(c, crdt.ZSet, e, q.withScores)
		}
		return nil
	}
}

func zrangeStore(c *engine.Context, args [][]byte) error {
	n, found, err := runQuery(c, &rangeQuery{open: true, stores: true}, args[1:])
	if err != nil {
		return err
	}
	return replyCount(c, n, storeElements(c, args[0], crdt.ZSet, found))
}

func zcount(by ordering) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		b, err := parseBounds(by, args[1], args[2])
		if err != nil {
			return err
		}
		o, err := c.Lookup(args[0], crdt.ZSet)
		if err != nil {
			return err
		}
		from, to := b.ranks(o.Ranking(), false)
		return replyCount(c, to-from, nil)
	}
}

func zremRange(by ordering) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		b, err := parseBounds(by, args[1], args[2])
		if err != nil {
			return err
		}
		o, err := c.Open(args[0], crdt.ZSet)
		if err != nil {
			return err
		}
		ranking := o.Ranking()
		from, to := b.ranks(ranking, false)
		names := listOf[[]byte](c, to-from)
		for s := range ranking.Range(from, to, false) {
			names = append(names, bytes.Clone(s.Name))
		}
		return replyCount(c, len(names), discardElements(c, args[0], names, ranking.Len()))
	}
}
