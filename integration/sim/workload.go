package sim

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// newCommand draws from few values, times and paths, so that commands tie, repeat and overlap.
func (n *node) newCommand(key oracle.Key) oracle.Command {
	if key.Type == oracle.Redis {
		return n.newRedisCommand(key)
	}
	return n.newJylisCommand(key.Type)
}

func (r *run) newKind() oracle.Kind {
	return oneOf(r, oracle.String, oracle.String, oracle.Hash, oracle.Hash, oracle.Members, oracle.Ranked, oracle.Listed, oracle.Entries)
}

// newRedisCommand counts in quarters, which the oracle adds up exactly.
func (n *node) newRedisCommand(key oracle.Key) oracle.Command {
	r, p := n.run, &n.plan
	c := oracle.Command{Kind: p.kinds[slices.Index(p.keys, key)%len(p.kinds)], Amount: oneOf(r, 1, 1, 7, -3, 0.25, -1.5)}
	if r.chance(p.conflictRate) {
		c.Kind = r.newKind()
	}
	deadline := crdt.TimeOf(n.opts.World.Now()).UnixMilli() + 1 + r.duration(oneOf(r, 3*p.pace, 30*p.pace, 300*p.pace)).Milliseconds()
	field := oneOf(r, "a", "a", "b", "c", "")
	switch {
	case c.Kind == oracle.String && r.atLevel2() && r.chance(p.markRate):
		return r.newMarkCommand(key)
	case c.Kind == oracle.Hash && r.atLevel2() && r.chance(2*p.expiryRate):
		r.tally[fieldExpiries]++
		return oracle.Command{Verb: oneOf(r, oracle.ExpireField, oracle.ExpireField, oracle.Set), Kind: c.Kind, Path: field, Value: "1",
			Deadline: oneOf(r, 0, deadline, deadline, deadline)}
	case c.Kind == oracle.String && r.chance(p.pieceRate):
		r.tally[partialWrites]++
		part := strings.Repeat(string(rune('o'+len(r.writes)%12)), oneOf(r, 1, 700, 1500, 4500))
		return oracle.Command{Verb: oneOf(r, oracle.Append, oracle.Append, oracle.SetRange), Kind: c.Kind, Value: part, Number: oneOf[uint64](r, 0, 1000, 3072, 9000)}
	case c.Kind != oracle.Members && c.Kind < oracle.Listed && r.chance(p.countRate):
		c.Verb, field = oracle.Inc, "a"
	case r.chance(0.1):
		return oracle.Command{Verb: oracle.Del}
	case r.chance(p.expiryRate):
		return oracle.Command{Verb: oracle.Expire, Deadline: oneOf(r, 0, deadline, deadline, deadline)}
	case c.Kind >= oracle.Listed:
		return r.newSequenceCommand(c.Kind)
	case c.Kind == oracle.String:
		c.Verb = oneOf(r, oracle.Set, oracle.Set, oracle.Inc, oracle.Inc, oracle.Inc, oracle.Append)
		if r.chance(2 * p.expiryRate) {
			c.Deadline = deadline
		}
	case c.Kind == oracle.Members:
		c.Verb = oneOf(r, oracle.Set, oracle.Set, oracle.Rm)
	default:
		c.Verb = oneOf(r, oracle.Set, oracle.Set, oracle.Inc, oracle.Inc, oracle.Rm)
	}
	if c.Kind != oracle.String {
		c.Path = field
		if field != "a" && r.chance(3*p.largeRate) { // which makes the key a tree
			c.Path = strings.Repeat("f", oneOf(r, 4200, 4200, 9000, 9001, 17_000)) // and then one of several pages
		}
	}
	switch {
	case c.Verb == oracle.Append:
		c.Value = "z"
	case c.Verb != oracle.Set || c.Kind == oracle.Members:
	case c.Kind == oracle.Ranked || r.chance(0.6):
		c.Value = oneOf(r, "0", "1", "10", "-2.5")
	default:
		c.Value = "v" + r.newValue()
	}
	return c
}

// newMarkCommand mostly keeps a key to bits or to registers. No bit turns one number into another.
func (r *run) newMarkCommand(key oracle.Key) oracle.Command {
	r.tally[markWrites]++
	if slices.Index(r.plan.keys, key)%2 == 0 != r.chance(0.05) {
		return oracle.Command{Verb: oracle.SetBit, Kind: oracle.String, Value: oneOf(r, "1", "1", "0"),
			Number: oneOf[uint64](r, 0, 0, 96, 97, 104, 1023, 1024, 1030, 40_000)}
	}
	return oracle.Command{Verb: oracle.PFAdd, Kind: oracle.String, Amount: float64(1 + r.random.IntN(6)),
		Number: oneOf[uint64](r, 0, 1, 2, 255, 256, 9000, 16383)}
}

func (r *run) newJylisCommand(t oracle.Type) oracle.Command {
	if r.chance(0.12) {
		return oracle.Command{Verb: oracle.Del}
	}
	recent := uint64(len(r.writes)/16 + r.random.IntN(6))
	switch t {
	case oracle.GCount:
		if r.chance(0.03) {
			return oracle.Command{Verb: oracle.Inc, Number: math.MaxUint64 / 2}
		}
		return oracle.Command{Verb: oracle.Inc, Number: r.random.Uint64N(100)}
	case oracle.PNCount:
		return oracle.Command{Verb: oneOf(r, oracle.Inc, oracle.Dec), Number: r.random.Uint64N(100)}
	case oracle.TReg:
		return oracle.Command{Verb: oracle.Set, Number: recent, Value: r.newValue()}
	case oracle.MVReg:
		return oracle.Command{Verb: oracle.Set, Value: r.newValue()}
	case oracle.TLog:
		if r.chance(0.8) {
			return oracle.Command{Verb: oracle.Ins, Number: recent, Value: r.newValue()}
		}
		return oneOf(r, oracle.Command{Verb: oracle.Clr}, oracle.Command{Verb: oracle.TrimAt, Number: recent / 2},
			oracle.Command{Verb: oracle.Trim, Number: r.random.Uint64N(6)})
	}
	return r.newDocumentCommand()
}

func (r *run) newDocumentCommand() oracle.Command {
	c := oracle.Command{Verb: oneOf(r, oracle.Ins, oracle.Ins, oracle.Ins, oracle.Set, oracle.Set, oracle.Rm, oracle.Rm, oracle.Clr), Path: r.newPath()}
	switch c.Verb {
	case oracle.Ins, oracle.Rm:
		c.Value = r.newPrimitive()
	case oracle.Set:
		for range oneOf(r, 0, 1, 3, 12) {
			c.Leaves = append(c.Leaves, oracle.Leaf{Path: r.newPath(), JSON: r.newPrimitive()})
		}
	default:
	}
	return c
}

func (r *run) newPath() string { return oneOf(r, "", "a", "a", "b", "c", "ab", "ba") }

func (r *run) newPrimitive() string {
	if r.chance(0.5) {
		return oneOf(r, "1", "2.50", "null")
	}
	return `"` + r.newValue() + `"`
}

func (r *run) newValue() string {
	value := strconv.Itoa(r.random.IntN(4))
	switch {
	case r.chance(r.plan.hugeRate):
		r.tally[hugeValues]++
		return strings.Repeat(value, 260<<10)
	case r.chance(r.plan.largeRate):
		r.tally[largeValues]++
		return strings.Repeat(value, oneOf(r, 2000, 4200))
	}
	return value
}
