package redis

import (
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

func zsetGroup() engine.Group {
	const adds, removes, z = adds | compound, writes | compound, crdt.ZSet
	const limit, anyRange = " [LIMIT offset count]", " [BYSCORE|BYLEX] [REV] [LIMIT offset count]"
	const several = "numkeys key [key ...] MIN|MAX [COUNT count]"
	return engine.Group{Name: "sorted-set", Summary: "Each score merges by itself: the latest of concurrent writes wins, and concurrent increments add up.", Route: engine.ToKeys, Events: pubsub.SortedSets, Rows: []engine.Row{
		{Name: "ZADD", Form: "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", Keys: engine.OneKey, Traits: adds | forEach, Agreement: engine.OneWinner, Options: zaddAgreement, Run: zadd(false), Element: zaddElement,
			Summary: "Adds members or changes their scores, and returns how many were new."},
		{Name: "ZINCRBY", Form: "key increment member", Keys: engine.OneKey, Traits: adds | forEach, Agreement: engine.SumScore, Event: "zincr", Run: zadd(true),
			Summary: "Adds to a score, and returns the result."},
		{Name: "ZREM", Form: "key member [member ...]", Keys: engine.OneKey, Traits: writes | forEach, Agreement: engine.CountRemoved, Run: removeNamed(z),
			Summary: "Removes members, and returns how many there were."},
		{Name: "ZSCORE", Form: "key member", Keys: engine.OneKey, Traits: reads, Run: one(z, replyScore),
			Summary: "Returns a member's score, or null."},
		{Name: "ZMSCORE", Form: "key member [member ...]", Keys: engine.OneKey, Traits: reads, Run: each(z, replyScore),
			Summary: "Returns several scores."},
		{Name: "ZCARD", Form: "key", Keys: engine.OneKey, Traits: reads, Run: length(z),
			Summary: "Returns the number of members."},
		{Name: "ZCOUNT", Form: "key min max", Keys: engine.OneKey, Traits: reads, Run: zcount(byScore),
			Summary: "Counts the members within two scores."},
		{Name: "ZLEXCOUNT", Form: "key min max", Keys: engine.OneKey, Traits: reads, Run: zcount(byName),
			Summary: "Counts the members within two names, if all scores are equal."},
		{Name: "ZRANK", Form: "key member [WITHSCORE]", Keys: engine.OneKey, Traits: reads, Run: rank(false),
			Summary: "Returns a member's place from the lowest, or null."},
		{Name: "ZREVRANK", Form: "key member [WITHSCORE]", Keys: engine.OneKey, Traits: reads, Run: rank(true),
			Summary: "Returns a member's place from the highest, or null."},
		{Name: "ZRANGE", Form: "key start stop" + anyRange + " [WITHSCORES]", Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{open: true}),
			Summary: "Returns members by rank, score or name."},
		{Name: "ZRANGESTORE", Form: "destination source min max" + anyRange, Keys: engine.TwoKeys, Traits: adds, Agreement: engine.InTurn, Run: zrangeStore,
			Summary: "Stores ZRANGE's result, and returns its size."},
		{Name: "ZREVRANGE", Form: "key start stop [WITHSCORES]", Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{reverse: true}),
			Summary: "Is ZRANGE with REV."},
		{Name: "ZRANGEBYSCORE", Form: "key min max [WITHSCORES]" + limit, Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{by: byScore}),
			Summary: "Is ZRANGE with BYSCORE."},
		{Name: "ZREVRANGEBYSCORE", Form: "key max min [WITHSCORES]" + limit, Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{by: byScore, reverse: true}),
			Summary: "Is ZRANGE with BYSCORE and REV."},
		{Name: "ZRANGEBYLEX", Form: "key min max" + limit, Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{by: byName}),
			Summary: "Is ZRANGE with BYLEX."},
		{Name: "ZREVRANGEBYLEX", Form: "key max min" + limit, Keys: engine.OneKey, Traits: reads, Run: zrange(rangeQuery{by: byName, reverse: true}),
			Summary: "Is ZRANGE with BYLEX and REV."},
		{Name: "ZREMRANGEBYRANK", Form: "key start stop", Keys: engine.OneKey, Traits: removes, Agreement: engine.InTurn, Run: zremRange(byRank),
			Summary: "Removes the members within two ranks."},
		{Name: "ZREMRANGEBYSCORE", Form: "key min max", Keys: engine.OneKey, Traits: removes, Agreement: engine.CountRemoved, Run: zremRange(byScore),
			Summary: "Removes the members within two scores."},
		{Name: "ZREMRANGEBYLEX", Form: "key min max", Keys: engine.OneKey, Traits: removes, Agreement: engine.CountRemoved, Run: zremRange(byName),
			Summary: "Removes the members within two names."},
		{Name: "ZPOPMIN", Form: "key [count]", Keys: engine.OneKey, Traits: removes, Agreement: engine.OneWinner, Run: zpop(crdt.Left),
			Summary: "Removes and returns the lowest members."},
		{Name: "ZPOPMAX", Form: "key [count]", Keys: engine.OneKey, Traits: removes, Agreement: engine.OneWinner, Run: zpop(crdt.Right),
			Summary: "Removes and returns the highest members."},
		{Name: "ZMPOP", Form: several, Keys: engine.CountedKeys, Level: raftfsm.Level2, Traits: removes, Agreement: engine.OneWinner, Run: fromZSets.popSeveral,
			Summary: "Pops from the first of the sets that exists."},
		{Name: "BZPOPMIN", Form: "key [key ...] timeout", Keys: engine.AllButLast, Level: raftfsm.Level2, Traits: removes, Agreement: engine.OneWinner, Run: fromZSets.popFirst(crdt.Left), Wait: fromZSets.awaitFirst,
			Summary: "Is ZPOPMIN from the first of the sets that exists, and waits for one."},
		{Name: "BZPOPMAX", Form: "key [key ...] timeout", Keys: engine.AllButLast, Level: raftfsm.Level2, Traits: removes, Agreement: engine.OneWinner, Run: fromZSets.popFirst(crdt.Right), Wait: fromZSets.awaitFirst,
			Summary: "Is ZPOPMAX from the first of the sets that exists, and waits for one."},
		{Name: "BZMPOP", Form: "timeout " + several, Keys: engine.LaterCountedKeys, Level: raftfsm.Level2, Traits: removes, Agreement: engine.OneWinner, Run: fromZSets.popSeveralTimed, Wait: fromZSets.awaitSeveral,
			Summary: "Is ZMPOP, and waits for a member."},
		{Name: "ZSCAN", Form: "key cursor [MATCH pattern] [COUNT count] [NOSCORES]", Keys: engine.OneKey, Traits: reads, Run: scanElements(z),
			Summary: "Returns some members and scores, and the next cursor."},
		{Name: "ZRANDMEMBER", Form: "key [count [WITHSCORES]]", Keys: engine.OneKey, Traits: reads, Run: random(z, "WITHSCORES"),
			Summary: "Returns members at random. A negative count allows repeats."},
	}}
}

func replyScore(c *engine.Context, o *crdt.Object, name []byte) {
	score, present := o.Score(name)
	replyDoubleOrNull(c, score, present)
}

func replyDoubleOrNull(c *engine.Context, f float64, present bool) {
	if present {
		c.Out.Double(f)
	} else {
		c.Out.Null()
	}
}

func rank(reverse bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		withScore := len(args) == 3
		if len(args) > 3 {
			return engine.ErrArity
		} else if withScore && !engine.Is(args[2], "WITHSCORE") {
			return engine.ErrSyntax
		}
		o, err := c.Lookup(args[0], crdt.ZSet)
		if err != nil {
			return err
		}
		score, present := o.Score(args[1])
		if !present {
			either(withScore, engine.Reply.NullArray, engine.Reply.Null)(c.Out)
			return nil
		}
		ranking, member := o.Ranking(), crdt.Scored{Name: args[1], Score: score}
		place := ranking.Search(func(s crdt.Scored) bool { return s.Compare(member) >= 0 })
		if withScore {
			c.Out.Array(2)
		}
		c.Out.Int(int64(either(reverse, ranking.Len()-1-place, place)))
		if withScore {
			c.Out.Double(score)
		}
		return nil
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

// takeOptions returns the scores and members after the options.
func (z *zaddition) takeOptions(args [][]byte) (pairs [][]byte) {
	for pairs = args; len(pairs) > 0; pairs = pairs[1:] {
		changed, increment := engine.Is(pairs[0], "CH"), engine.Is(pairs[0], "INCR")
		if !changed && !increment && !z.take(pairs[0]) {
			break
		}
		z.countChanged, z.increment = z.countChanged || changed, z.increment || increment
	}
	return pairs
}

// parse is takeOptions, with the options and the scores checked.
func (z *zaddition) parse(args [][]byte) (pairs [][]byte, err error) {
	pairs = z.takeOptions(args)
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		err = engine.ErrSyntax
	case z.nx && z.xx:
		err = engine.Failf("XX and NX options at the same time are not compatible")
	case z.nx && (z.gt || z.lt) || z.gt && z.lt:
		err = engine.Failf("GT, LT, and/or NX options at the same time are not compatible")
	case z.increment && len(pairs) > 2:
		err = engine.Failf("INCR option supports a single increment-element pair")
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
		score += old
		if math.IsNaN(score) {
			return engine.Failf("resulting score is not a number (NaN)")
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

// zaddElement reads the plainest form of ZADD.
func zaddElement(args [][]byte) (name []byte, score float64, ok bool) {
	if len(args) != 2 {
		return nil, 0, false
	}
	score, _ = double(args[0])
	return args[1], score, true
}

func zadd(increment bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		z := zaddition{increment: increment}
		pairs, err := z.parse(args[1:])
		if z.increment {
			c.AsOwn("zincr")
		}
		for ; len(pairs) > 0 && err == nil; pairs = pairs[2:] {
			score, _ := double(pairs[0])
			err = c.Change(args[0], crdt.ZSet, func(o *crdt.Object, change *crdt.Change) error { return z.add(o, change, pairs[1], score) })
		}
		if !z.increment {
			return replyCount(c, z.counted, err)
		}
		replyDoubleOrNull(c, z.result, z.allowed)
		return err
	}
}

func zpop(end crdt.End) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		n, err := popCount(args)
		if err != nil {
			return err
		}
		o, err := c.Open(args[0], crdt.ZSet)
		if err != nil {
			return err
		}
		nested := len(args) == 2 && c.Out.NestsPairs()
		n = min(n, o.Len())
		c.Out.Array(either(nested, n, 2*n))
		return fromZSets.take(c, args[0], end, n, nested)
	}
}
