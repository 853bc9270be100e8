package crdt

import (
	"encoding/binary"
	"errors"

	"github.com/sluicedb/sluice/internal/codec"
)

// ErrOverflow refuses a step that would take a PNCOUNT out of range.
var ErrOverflow = errors.New("increment or decrement would overflow")

// A counter holds one entry for each run: a stretch of steps by one origin,
// which alone may extend it. Extending a run replaces its entry, so a delete
// that races with an increment cannot remove the old total by its dot. The
// delete therefore leaves a baseline, and a run counts only beyond its latest.
var (
	runMember      []byte
	baselineMember = []byte{bookkeeping}
)

// run is a run as it stood at one step.
type run struct {
	id    Dot    // of its first step
	step  uint64 // the sequence number of the step
	total int128
}

// readRun decodes a run's entry, whose dot gives the origin and the step.
func readRun(e Entry) run {
	r := codec.NewReader(e.Payload)
	return run{Dot{e.Dot.Origin, r.Uvarint()}, e.Dot.Seq, readInt128(&r)}
}

func readBaseline(e Entry) run {
	r := codec.NewReader(e.Payload)
	return run{readDot(&r), r.Uvarint(), readInt128(&r)}
}

func counterSum(k *Key) (sum int128) {
	baselines := k.cell(baselineMember)
	for e := range k.cell(runMember).entries {
		now, deleted := readRun(e), run{}
		for b := range baselines.entries {
			if seen := readBaseline(b); seen.id == now.id && seen.step > deleted.step {
				deleted = seen
			}
		}
		sum = sum.plus(now.total.minus(deleted.total))
	}
	return sum
}

func counterAdd(k *Key, c *Change, n int128) {
	own := run{id: c.next()}
	for e := range k.cell(runMember).entries {
		if e.Dot.Origin == own.id.Origin {
			own, c.dots = readRun(e), append(c.dots, e.Dot)
			break
		}
	}
	c.scratch = own.total.plus(n).append(binary.AppendUvarint(c.scratch[:0], own.id.Seq))
	c.mutate(adds, runMember, c.scratch)
}

func resetCounter(k *Key, c *Change) {
	runs, baselines := k.cell(runMember), k.cell(baselineMember)
	c.remove(runs)
	for e := range runs.entries {
		seen := readRun(e)
		for b := range baselines.entries {
			// An origin begins a run only once its last is gone, so one baseline for each is enough.
			if readBaseline(b).id.Origin == seen.id.Origin {
				c.dots = append(c.dots, b.Dot)
			}
		}
		switch {
		case seen.id.Origin != c.first.Origin:
			c.scratch = seen.total.append(binary.AppendUvarint(seen.id.append(c.scratch[:0]), seen.step))
			c.mutate(adds, baselineMember, c.scratch)
		case len(c.dots) > 0: // our own run ends here, so nothing can need its baselines
			c.mutate(0, baselineMember, nil)
		}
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
