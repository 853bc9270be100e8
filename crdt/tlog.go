package crdt

import (
	"bytes"
	"iter"
	"math"
)

// A TLOG has a cell for its cutoff, then one for each pair, oldest first. A
// pair inserted while another replica raised the cutoff can lie below it. Reads
// skip such pairs, and the next trim removes them.
var (
	cutoffMember = []byte{0}
	firstPair    = []byte{1}
)

var tLogSpec = typeSpec{name: "TLOG", items: tLogItems, valid: isTLogItem, revive: reviveTLog}

// tLogItems yields the cutoff, and then the pairs that are not below it.
func tLogItems(k *Key) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		cutoff := k.cell(cutoffMember)
		if cutoff == nil || yield(Item{cutoffMember, greatest(cutoff)}) {
			cellItems(k, pairMember(nil, Stamped{Time: TLogCutoff(k)}))(yield)
		}
	}
}

func isTLogItem(item Item) bool {
	if bytes.Equal(item.Member, cutoffMember) {
		return len(item.Payload) == stampSize
	}
	return bytes.HasPrefix(item.Member, firstPair) && len(item.Member) > stampSize && len(item.Payload) == 0
}

func pairMember(dst []byte, s Stamped) []byte { return s.append(append(dst, firstPair...)) }

func readPair(c cell) Stamped {
	member := c.member()
	return readStamped(member[min(1, len(member)):])
}

// TLogCutoff returns the time below which the log keeps nothing.
func TLogCutoff(k *Key) uint64 { return readStamped(greatest(k.cell(cutoffMember))).Time }

// TLogSize returns the number of pairs.
func TLogSize(k *Key) int { return k.countFrom(pairMember(nil, Stamped{Time: TLogCutoff(k)})) }

// TLogGet yields the n newest pairs, newest first. There must be that many.
func TLogGet(k *Key, n int) iter.Seq[Stamped] {
	return func(yield func(Stamped) bool) {
		left := n
		k.descend(func(c cell) bool { left--; return left >= 0 && yield(readPair(c)) })
	}
}

// TLogInsert adds a pair, unless it is there or lies below the cutoff.
func TLogInsert(k *Key, c *Change, s Stamped) {
	c.scratch = pairMember(c.scratch[:0], s)
	if s.Time >= TLogCutoff(k) && k.cell(c.scratch) == nil {
		c.mutate(adds, c.scratch, nil)
	}
}

// TLogTrimAt raises the cutoff to ts and removes the pairs below it.
func TLogTrimAt(k *Key, c *Change, ts uint64) {
	if ts > TLogCutoff(k) {
		c.removeRange(k, firstPair, pairMember(nil, Stamped{Time: ts}))
		c.set(k, cutoffMember, Stamped{Time: ts}.append(nil))
	}
}

// TLogTrim raises the cutoff to the time of the n-th newest pair, if there is one.
func TLogTrim(k *Key, c *Change, n uint64) {
	if n == 0 {
		TLogClear(k, c)
	} else if n <= uint64(TLogSize(k)) {
		TLogTrimAt(k, c, readPair(k.at(k.countFrom(nil)-int(n))).Time)
	}
}

// TLogClear raises the cutoff past the newest pair. No cutoff lies past the
// greatest time, so pairs there go by their dots alone.
func TLogClear(k *Key, c *Change) {
	if TLogSize(k) == 0 {
		return
	}
	newest := readPair(k.at(k.countFrom(nil) - 1)).Time
	c.removeAll(k)
	c.mutate(adds, cutoffMember, Stamped{Time: min(newest, math.MaxUint64-1) + 1}.append(nil))
}
