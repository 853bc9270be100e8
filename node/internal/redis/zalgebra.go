package redis

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// zoperation is a way to combine sorted sets. A plain set counts as one whose scores are all 1.
type zoperation int

const (
	zunion zoperation = iota
	zinter
	zdiff
)

// zresult is what becomes of a combination.
type zresult int

const (
	replied zresult = iota
	stored
	counted
)

func zalgebraGroup() engine.Group {
	const many, weighted, scores = "numkeys key [key ...]", " [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX]", " [WITHSCORES]"
	row := func(name, form string, operation zoperation, result zresult, summary string) engine.Row {
		run := zcombination{command: strings.ToLower(name), operation: operation, result: result}.run
		if result == stored {
			return engine.Row{Name: name, Form: "destination " + many + form, Keys: engine.StoredCountedKeys, Traits: adds | compound, Agreement: engine.InTurn, Run: run, Summary: summary}
		}
		return engine.Row{Name: name, Form: many + form, Keys: engine.CountedKeys, Traits: reads | compound, Run: run, Summary: summary}
	}
	return engine.Group{Name: "sorted-set", Route: engine.ToKeys, Events: pubsub.SortedSets, Level: raftfsm.Level2, Rows: []engine.Row{
		row("ZUNION", weighted+scores, zunion, replied, "Returns the members of any of the sets, with their scores combined."),
		row("ZINTER", weighted+scores, zinter, replied, "Returns the members of all of the sets, with their scores combined."),
		row("ZDIFF", scores, zdiff, replied, "Returns the members of the first set alone."),
		row("ZUNIONSTORE", weighted, zunion, stored, "Stores ZUNION's result, and returns its size."),
		row("ZINTERSTORE", weighted, zinter, stored, "Stores ZINTER's result, and returns its size."),
		row("ZDIFFSTORE", "", zdiff, stored, "Stores ZDIFF's result, and returns its size."),
		row("ZINTERCARD", " [LIMIT limit]", zinter, counted, "Returns the size of ZINTER's result, up to a limit."),
	}}
}

// zsource is one of the sets of a combination.
type zsource struct {
	crdt.Object
	size   int
	weight float64

	listed bool           // it is walked, and not searched
	ahead  []crdt.Element // the members that the walk has yet to pass
}

// weighted returns what a member with some score adds to the result.
func (s *zsource) weighted(score float64) float64 {
	return s.weight * either(s.Kind == crdt.Set, 1, score)
}

// members returns them all with their weighted scores, in the order of crdt.CompareNames.
func (s *zsource) members(c *engine.Context) []crdt.Element {
	all := listOf[crdt.Element](c, s.size)
	for e := range s.Unordered() {
		e.Score = s.weighted(e.Score)
		all = append(all, e)
	}
	return all
}

// find must be given names in the order of crdt.CompareNames.
func (s *zsource) find(name []byte) (weighted float64, present bool) {
	for ; len(s.ahead) > 0; s.ahead = s.ahead[1:] {
		if order := crdt.CompareNames(s.ahead[0].Name, name); order >= 0 {
			return s.ahead[0].Score, order == 0
		}
	}
	switch {
	case s.listed:
		return 0, false
	case s.Kind == crdt.Set:
		return s.weight, s.Has(name)
	}
	score, present := s.Score(name)
	return s.weighted(score), present
}

// asScore turns what is no number, such as infinity times zero, into 0. So it does with -0, as ZADD does.
func asScore(f float64) float64 { return either(math.IsNaN(f) || f == 0, 0, f) }

func sumOfScores(a, b float64) float64 { return asScore(a + b) }

func parseAggregate(word []byte) (func(a, b float64) float64, error) {
	switch {
	case engine.Is(word, "SUM"):
		return sumOfScores, nil
	case engine.Is(word, "MIN"):
		return func(a, b float64) float64 { return either(b < a, asScore(b), a) }, nil
	case engine.Is(word, "MAX"):
		return func(a, b float64) float64 { return either(b > a, asScore(b), a) }, nil
	}
	return nil, engine.ErrSyntax
}

// zcombination is one call of ZUNION or its kin.
type zcombination struct {
	command   string
	operation zoperation
	result    zresult

	sources    []zsource
	aggregate  func(a, b float64) float64
	withScores bool
	limit      int
}

// open reads `numkeys key ...`, and returns the options after that.
func (z *zcombination) open(c *engine.Context, args [][]byte) (options [][]byte, err error) {
	n, err := integer(args[0])
	switch {
	case err != nil:
		return nil, err
	case n < 1:
		return nil, engine.Failf("at least 1 input key is needed for '%s' command", z.command)
	case n >= int64(len(args)):
		return nil, engine.ErrSyntax
	}
	c.Session.Spend(int(n))
	z.sources = make([]zsource, n)
	for i := range z.sources {
		o, err := c.LookupAmong(args[1+i], crdt.ZSet, crdt.Set)
		if err != nil {
			return nil, err
		}
		z.sources[i] = zsource{Object: o.Detach(), size: o.Len(), weight: 1}
	}
	return args[1+n:], nil
}

// takeOption returns the words after the first option.
func (z *zcombination) takeOption(word []byte, rest [][]byte) (_ [][]byte, err error) {
	switch weighs := z.operation != zdiff && z.result != counted; {
	case weighs && engine.Is(word, "WEIGHTS") && len(rest) >= len(z.sources):
		for i := range z.sources {
			if z.sources[i].weight, err = double(rest[i]); err != nil {
				return nil, engine.Failf("weight value is not a float")
			}
		}
		return rest[len(z.sources):], nil
	case weighs && engine.Is(word, "AGGREGATE") && len(rest) > 0:
		z.aggregate, err = parseAggregate(rest[0])
		return rest[1:], err
	case z.result == replied && engine.Is(word, "WITHSCORES"):
		z.withScores = true
		return rest, nil
	case z.result == counted && engine.Is(word, "LIMIT") && len(rest) > 0:
		z.limit, err = integerFrom(rest[0], 0, engine.Failf("LIMIT can't be negative"))
		return rest[1:], err
	}
	return nil, engine.ErrSyntax
}

// union sorts all members by name, so that those of one name stand together, in the order of their sets.
func (z *zcombination) union(c *engine.Context) []crdt.Element {
	all := mergeMembers(c, z.sources)
	members := all[:0]
	for _, e := range all {
		e.Score = asScore(e.Score)
		if last := len(members) - 1; last >= 0 && bytes.Equal(members[last].Name, e.Name) {
			members[last].Score = z.aggregate(members[last].Score, e.Score)
		} else {
			members = append(members, e)
		}
	}
	return members
}

// mergeMembers is a merge sort, in which each set is a run that is in order already.
func mergeMembers(c *engine.Context, sources []zsource) []crdt.Element {
	if len(sources) == 1 {
		return sources[0].members(c)
	}
	left, right := mergeMembers(c, sources[:len(sources)/2]), mergeMembers(c, sources[len(sources)/2:])
	all := listOf[crdt.Element](c, len(left)+len(right))
	for len(left) > 0 && len(right) > 0 {
		if crdt.CompareNames(left[0].Name, right[0].Name) <= 0 {
			all, left = append(all, left[0]), left[1:]
		} else {
			all, right = append(all, right[0]), right[1:]
		}
	}
	return append(append(all, left...), right...)
}

// sift returns the members of the first set that are in all of the others, or for a difference in none.
func (z *zcombination) sift(c *engine.Context) []crdt.Element {
	first := &z.sources[0]
	members := listOf[crdt.Element](c, min(first.size, orAll(z.limit)))
	const searchCost = 3                                                    // about how many members a walk passes in the time of one search
	if len(z.sources) > 1 && z.sources[1].size <= searchCost*cap(members) { // the later sets may be asked for far fewer
		z.sources[1].listed, z.sources[1].ahead = true, z.sources[1].members(c)
	}
	for e := range first.Unordered() {
		kept := true
		e.Score = asScore(first.weighted(e.Score))
		c.Session.Spend(len(z.sources))
		for i := 1; i < len(z.sources) && kept; i++ {
			score, present := z.sources[i].find(e.Name)
			kept = present == (z.operation == zinter)
			if present {
				e.Score = z.aggregate(e.Score, score)
			}
		}
		if kept {
			members = append(members, e)
		}
		if len(members) == orAll(z.limit) {
			break
		}
	}
	return members
}

// run works on a copy of the combination, which has only what its row says.
func (z zcombination) run(c *engine.Context, args [][]byte) error {
	z.aggregate = sumOfScores
	options, err := z.open(c, args[btoi(z.result == stored):])
	for len(options) > 0 && err == nil {
		options, err = z.takeOption(options[0], options[1:])
	}
	if err != nil {
		return err
	}
	if z.operation != zdiff { // this is also the order in which Redis adds scores up, on which their rounding depends
		sortStably(z.sources, func(a, b *zsource) int { return cmp.Compare(a.size, b.size) })
	}
	members := either(z.operation == zunion, z.union, z.sift)(c)
	switch z.result {
	case counted:
		return replyCount(c, len(members), nil)
	case stored:
		return replyCount(c, len(members), storeElements(c, args[0], crdt.ZSet, slices.Values(members)))
	default:
		slices.SortFunc(members, func(a, b crdt.Element) int {
			return crdt.Scored{Name: a.Name, Score: a.Score}.Compare(crdt.Scored{Name: b.Name, Score: b.Score})
		})
		openPairs(c, len(members), z.withScores)
		for _, e := range members {
			replyPair(c, crdt.ZSet, e, z.withScores)
		}
		return checkReply(c)
	}
}
