package crdt

import (
	"errors"
	"iter"

	"github.com/sluicedb/sluice/internal/codec"
)

// ErrOverflow refuses a step that would take a signed counter out of range.
var ErrOverflow = errors.New("increment or decrement would overflow")

var (
	gCountSpec  = counterSpec("GCOUNT", false)
	pnCountSpec = counterSpec("PNCOUNT", true)
)

// counterSpec describes a counter, whose one item is its sum.
func counterSpec(name string, signed bool) typeSpec {
	return typeSpec{
		name: name, hasRuns: true, single: true, revive: reviveCounter,
		items: func(k *Key) iter.Seq[Item] {
			return func(yield func(Item) bool) { yield(Item{Payload: counterSum(k).append(nil)}) }
		},
		valid: func(item Item) bool {
			r := codec.NewReader(item.Payload)
			total := readInt128(&r)
			return len(item.Member) == 0 && r.End() == nil && (signed || !total.negative())
		},
		put: func(k *Key, c *Change, items []Item) {
			for _, item := range items { // the sum becomes a run of its own
				r := codec.NewReader(item.Payload)
				c.step(k, stringMember, true, run{total: number{whole: readInt128(&r)}})
			}
		},
	}
}

// GCOUNT and PNCOUNT are a string's slot with nothing but runs.
func counterSum(k *Key) int128 {
	if sum, plain := k.plainSum(); plain {
		return sum
	}
	v := k.view()
	return v.slot(stringMember).runs.sum.whole
}

func counterAdd(k *Key, c *Change, n int128) {
	if _, ok := c.stepLone(k, n, false); !ok {
		c.step(k, stringMember, false, run{total: number{whole: n}})
	}
}

// GCountInc adds n to a grow-only counter.
func GCountInc(k *Key, c *Change, n uint64) { counterAdd(k, c, int128{lo: n}) }

// GCountGet returns the sum of all increments, saturating at 2^64-1.
func GCountGet(k *Key) uint64 { return counterSum(k).clampUint64() }

// PNCountInc adds n to a signed counter.
func PNCountInc(k *Key, c *Change, n int64) error { return pnCountAdd(k, c, fromInt64(n)) }

// PNCountDec subtracts n from a signed counter.
func PNCountDec(k *Key, c *Change, n int64) error {
	return pnCountAdd(k, c, int128{}.minus(fromInt64(n)))
}

// pnCountAdd lets a sum that merges have pushed out of range move back towards it.
func pnCountAdd(k *Key, c *Change, n int128) error {
	sum := counterSum(k).plus(n)
	if !sum.fitsInt64() && n != (int128{}) && sum.negative() == n.negative() {
		return ErrOverflow
	}
	counterAdd(k, c, n)
	return nil
}

// PNCountGet returns the signed sum, saturating at either end.
func PNCountGet(k *Key) int64 { return counterSum(k).clampInt64() }
