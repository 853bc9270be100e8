package command

import (
	"bytes"
	"math"

	"github.com/sluicedb/sluice/crdt"
)

func zsetGroup() group {
	const adds, removes, z = writes | grows | compound, writes | compound, crdt.ZSet
	const limit, anyRange = " [LIMIT offset count]", " [BYSCORE|BYLEX] [REV] [LIMIT offset count]"
	return group{"sorted-set", "Each score merges by itself: the latest of concurrent writes wins, and concurrent increments add up.", 0, []row{
		{"ZADD", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", adds, zadd(false), "Adds members or changes their scores, and returns how many were new."},
		{"ZINCRBY", "key increment member", adds, zadd(true), "Adds to a score, and returns the result on this node."},
		{"ZREM", "key member [member ...]", removes, removeNamed(z), "Removes members, and returns how many there were."},
		{"ZSCORE", "key member", reads, one(z, (*Client).score), "Returns a member's score, or null."},
		{"ZMSCORE", "key member [member ...]", reads, each(z, (*Client).score), "Returns several scores."},
		{"ZCARD", "key", reads, length(z), "Returns the number of members."},
		{"ZCOUNT", "key min max", reads, zcount(byScore), "Counts the members within two scores."},
		{"ZLEXCOUNT", "key min max", reads, zcount(byName), "Counts the members within two names, if all scores are equal."},
		{"ZRANK", "key member", reads, one(z, rank(false)), "Returns a member's place from the lowest, or null."},
		{"ZREVRANK", "key member", reads, one(z, rank(true)), "Returns a member's place from the highest, or null."},
		{"ZRANGE", "key start stop" + anyRange + " [WITHSCORES]", reads, zrange(rangeQuery{open: true}), "Returns members by rank, score or name."},
		{"ZRANGESTORE", "destination source min max" + anyRange, adds, zrangeStore, "Stores ZRANGE's result, and returns its size."},
		{"ZREVRANGE", "key start stop [WITHSCORES]", reads, zrange(rangeQuery{reverse: true}), "Is ZRANGE with REV."},
		{"ZRANGEBYSCORE", "key min max [WITHSCORES]" + limit, reads, zrange(rangeQuery{by: byScore}), "Is ZRANGE with BYSCORE."},
		{"ZREVRANGEBYSCORE", "key max min [WITHSCORES]" + limit, reads, zrange(rangeQuery{by: byScore, reverse: true}), "Is ZRANGE with BYSCORE and REV."},
		{"ZRANGEBYLEX", "key min max" + limit, reads, zrange(rangeQuery{by: byName}), "Is ZRANGE with BYLEX."},
		{"ZREVRANGEBYLEX", "key max min" + limit, reads, zrange(rangeQuery{by: byName, reverse: true}), "Is ZRANGE with BYLEX and REV."},
		{"ZREMRANGEBYRANK", "key start stop", removes, zremRange(byRank), "Removes the members within two ranks."},
		{"ZREMRANGEBYSCORE", "key min max", removes, zremRange(byScore), "Removes the members within two scores."},
		{"ZREMRANGEBYLEX", "key min max", removes, zremRange(byName), "Removes the members within two names."},
		{"ZPOPMIN", "key [count]", removes, zpop(false), "Removes and returns the lowest members. Two nodes can pop the same one."},
		{"ZPOPMAX", "key [count]", removes, zpop(true), "Removes and returns the highest members."},
		{"ZSCAN", "key cursor [MATCH pattern] [COUNT count]", reads, scanElements(z), "Returns some members and scores, and the next cursor."},
		{"ZRANDMEMBER", "key [count [WITHSCORES]]", reads, random(z, "WITHSCORES"), "Returns members at random. A negative count allows repeats."},
	}}
}

func (c *Client) score(o *crdt.Object, name []byte) { c.doubleOrNull(o.Score(name)) }

func (c *Client) doubleOrNull(f float64, present bool) {
	if present {
		c.out.Double(f)
	} else {
		c.out.Null()
	}
}

func rank(reverse bool) func(*Client, *crdt.Object, []byte) {
	return func(c *Client, o *crdt.Object, name []byte) {
		score, present := o.Score(name)
		if !present {
			c.out.Null()
			return
		}
		ranking, member := o.Ranking(), crdt.Scored{Name: name, Score: score}
		place := ranking.Search(func(s crdt.Scored) bool { return s.Compare(member) >= 0 })
		c.out.Int(int64(either(reverse, ranking.Len()-1-place, place)))
	}
}

// zaddition is one ZADD: its options, and what it has done so far.
type zaddition struct {
	conditions
	countChanged, increment bool

	counted int
	result  float64
	allowed bool
}

// parse returns the scores and members after the options, with the scores checked.
func (z *zaddition) parse(args [][]byte) (pairs [][]byte, err error) {
	for pairs = args; len(pairs) > 0; pairs = pairs[1:] {
		changed, increment := is(pairs[0], "CH"), is(pairs[0], "INCR")
		if !changed && !increment && !z.take(pairs[0]) {
			break
		}
		z.countChanged, z.increment = z.countChanged || changed, z.increment || increment
	}
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		err = errSyntax
	case z.nx && z.xx:
		err = failf("XX and NX options at the same time are not compatible")
	case z.nx && (z.gt || z.lt) || z.gt && z.lt:
		err = failf("GT, LT, and/or NX options at the same time are not compatible")
	case z.increment && len(pairs) > 2:
		err = failf("INCR option supports a single increment-element pair")
	}
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		_, err = double(pairs[i])
	}
	return pairs, err
}

func (z *zaddition) add(o *crdt.Object, change *crdt.Change, name []byte, score float64) error {
	old, present := o.Score(name)
	if either(present, z.nx, z.xx) {
		return nil
	}
	if present && z.increment {
		if score += old; math.IsNaN(score) {
			return failf("resulting score is not a number (NaN)")
		}
	}
	if present && (z.gt && score <= old || z.lt && score >= old) {
		return nil
	}
	z.result, z.allowed = score, true
	if score == 0 {
		score = 0 // not -0, as in Redis's small sorted sets
	}
	if z.increment {
		o.RaiseScore(change, name, score)
	} else {
		o.SetScore(change, name, score)
	}
	z.counted += btoi(!present || z.countChanged && score != old)
	return nil
}

func zadd(increment bool) handler {
	return func(c *Client, args [][]byte) error {
		z := zaddition{increment: increment}
		pairs, err := z.parse(args[1:])
		for ; len(pairs) > 0 && err == nil; pairs = pairs[2:] {
			score, _ := double(pairs[0])
			err = c.change(args[0], crdt.ZSet, func(o *crdt.Object, change *crdt.Change) error { return z.add(o, change, pairs[1], score) })
		}
		if !z.increment {
			return c.count(z.counted, err)
		}
		c.doubleOrNull(z.result, z.allowed)
		return err
	}
}

func zpop(highest bool) handler {
	return func(c *Client, args [][]byte) (err error) {
		n := 1
		if len(args) > 2 {
			return errSyntax
		} else if len(args) == 2 {
			if n, err = integerFrom(args[1], 0, errNotPositive); err != nil {
				return err
			}
		}
		o, err := c.open(args[0], crdt.ZSet)
		if err != nil {
			return err
		}
		ranking, nested := o.Ranking(), len(args) == 2 && c.out.RESP3
		n = min(n, ranking.Len())
		from := either(highest, ranking.Len()-n, 0)
		c.out.Array(either(nested, n, 2*n))
		var names [][]byte
		for s := range ranking.Range(from, from+n, highest) {
			if names = append(names, bytes.Clone(s.Name)); nested {
				c.out.Array(2)
			}
			c.out.Bulk(s.Name)
			c.out.Double(s.Score)
		}
		return c.discard(args[0], names, ranking.Len())
	}
}
