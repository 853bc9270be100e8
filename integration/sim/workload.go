package sim

import (
	"math"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// newCommand draws from few values, times and paths, so that commands tie, repeat and overlap.
func (r *run) newCommand(t oracle.Type) oracle.Command {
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
