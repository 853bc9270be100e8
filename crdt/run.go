package crdt

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// A slot is counted up in runs: stretches of steps by one origin, which alone may
// extend its own. Extending a run replaces its entry, so a delete that races with
// an increment cannot remove the old total by its dot. The delete therefore
// leaves a baseline, and a run counts only beyond its latest.
//
//	run:      id, total, deadline, born, and unless it is the first, what the latest step added
//	baseline: id, step, total, and one more byte if it is rough
type run struct {
	id       uint64 // the sequence number of its first step
	step     uint64 // and of its latest
	total    number
	deadline int64 // of the string, as its writer saw it
	born     Time  // of a hash's field
	rough    bool  // of a baseline: its total may include steps beyond its own; see Guard
}

func (r run) append(dst []byte) []byte {
	dst = r.total.append(binary.AppendUvarint(dst, r.id))
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(r.deadline)), uint64(r.born))
}

// runIn decodes a run's cell. That holds one entry, since it has one writer, unless a repair
// has copied the entry and a peer still held the original. The later step then counts.
func runIn(c cell) (latest run) {
	r := codec.NewReader(c)
	r.Bytes()   // the member
	r.Uvarint() // the length of the entries
	for r.More() {
		step := readDot(&r).Seq
		payload := codec.NewReader(r.Bytes())
		next := run{id: payload.Uvarint(), step: step, total: readNumber(&payload), deadline: int64(payload.Uvarint()), born: Time(payload.Uvarint())}
		if next.step > latest.step {
			latest = next
		}
	}
	return latest
}

// plainRun is runIn for the commonest run: a short cell with one entry, whose total is whole. A counter
// has one for each origin that has written it, and each step of a small key reads them all.
func plainRun(c cell) (total int128, deadline uint64, ok bool) {
	_, payload, sole := c.soleEntry()
	if !sole {
		return total, 0, false
	}
	lo, b := cutUvarint(skipUvarint(payload))
	hi, b := cutUvarint(b)
	if len(b) == 0 || b[0] != 0 {
		return total, 0, false
	}
	deadline, _ = cutUvarint(b[1:])
	return unzigzag(lo, hi), deadline, true
}

// beforeLastStep decodes the payload of a run, and returns its id and the total without what the latest
// step added. The first release did not write that, and its step then counts as zero.
func beforeLastStep(payload []byte) run {
	r := codec.NewReader(payload)
	before := run{id: r.Uvarint(), total: readNumber(&r)}
	r.Uvarint() // the deadline
	r.Uvarint() // born
	if r.More() {
		before.total = before.total.minus(readNumber(&r))
	}
	return before
}

func (r run) appendBaseline(dst []byte) []byte {
	dst = r.total.append(binary.AppendUvarint(binary.AppendUvarint(dst, r.id), r.step))
	if r.rough {
		dst = append(dst, 1)
	}
	return dst
}

func readBaseline(payload []byte) run {
	r := codec.NewReader(payload)
	return run{id: r.Uvarint(), step: r.Uvarint(), total: readNumber(&r), rough: r.More()}
}

// isDoubt reports whether a baseline only says that the others of its run may be out of date.
func (r run) isDoubt() bool { return r.step == 0 }

// compareRank orders the baselines of one run. The highest counts.
func (r run) compareRank(other run) int {
	return cmp.Or(cmp.Compare(r.step, other.step), count(other.rough)-count(r.rough))
}

// deleted returns the latest step of a run that the baselines have seen, or the zero run.
func deleted(baselines cell, id uint64) (latest run) {
	for e := range baselines.entries {
		if seen := readBaseline(e.Payload); seen.id == id && seen.compareRank(latest) > 0 {
			latest = seen
		}
	}
	return latest
}

// spent reports whether there are baselines, and none of them is of the run in c.
func spent(baselines, c cell) bool {
	return baselines != nil && deleted(baselines, runIn(c).id).id == 0
}

// tally sums up runs.
type tally struct {
	sum     number
	count   int
	endless int // of them, those whose writers saw no deadline
}

func (t tally) plus(o tally) tally {
	return tally{t.sum.plus(o.sum), t.count + o.count, t.endless + o.endless}
}

// add is plus in place, which is quicker in a loop.
func (t *tally) add(o tally) {
	if o.sum.rest != nil {
		*t = t.plus(o)
		return
	}
	t.sum.whole, t.count, t.endless = t.sum.whole.plus(o.sum.whole), t.count+o.count, t.endless+o.endless
}

func (t tally) minus(o tally) tally {
	return tally{t.sum.minus(o.sum), t.count - o.count, t.endless - o.endless}
}

// share returns what the run in a cell counts for.
func share(c, baselines cell) (t tally) {
	if c == nil {
		return t
	}
	if total, deadline, plain := plainRun(c); plain && baselines == nil {
		return tally{sum: number{whole: total}, count: 1, endless: count(deadline == 0)}
	}
	r := runIn(c)
	t.sum, t.count = r.total, 1
	if baselines != nil {
		t.sum = t.sum.minus(deleted(baselines, r.id).total)
	}
	if r.deadline == 0 {
		t.endless = 1
	}
	return t
}

func isBaseline(member []byte) bool { return len(member) > 0 && member[0] == baselineTag }

func baselineMember(runMember []byte) []byte { return append([]byte{baselineTag}, runMember...) }

// baselines returns the baselines for a run's member, or nil.
func (v *view) baselines(runMember []byte) cell {
	if k := v.key; k.tree != nil && k.index.baselines > 0 {
		return k.cell(baselineMember(runMember))
	}
	for rest := v.books; len(rest) > 0; {
		c, member, after := cutCell(rest)
		rest = after
		if bytes.Equal(member[1:], runMember) {
			return c
		}
	}
	return nil
}

// runs visits the cells of a slot's runs.
func (v *view) runs(s slot, visit func(cell)) {
	if s.runs.count == 0 {
		return
	}
	v.key.ascend(s.member, func(c cell) bool {
		member := c.member()
		inside := bytes.HasPrefix(member, s.member)
		if inside && len(member) > len(s.member) {
			visit(c)
		}
		return inside
	})
}

// runMember appends the member of the run that c's steps extend in a slot. A wipe leaves no baselines, so a
// step must never extend a run that a wipe removes. A writer that cannot rule that out moves on to another
// generation, and its steps then begin runs beside the earlier ones.
func (c *Change) runMember(dst, slot []byte) []byte {
	dst = append(dst, slot...)
	if c.Generation > 0 {
		dst = binary.AppendUvarint(dst, c.Generation)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(c.first.Origin))
}

// step adds next.total to this origin's run in a slot. It begins a new run if
// there is none, or if fresh says that an earlier mutation of c has ended it.
func (c *Change) step(k *Key, slot []byte, fresh bool, next run) {
	c.member = c.runMember(c.member[:0], slot)
	var own cell
	if !fresh {
		own = k.cell(c.member)
	}
	if own == nil {
		next.id = c.next().Seq
		c.scratch = next.append(c.scratch[:0])
	} else {
		before, added := runIn(own), next.total
		next.id, next.total, next.born = before.id, before.total.plus(added), before.born
		c.scratch = added.append(next.append(c.scratch[:0]))
		c.doom(own)
	}
	c.mutate(adds, c.member, c.scratch)
}

// cap leaves the baseline for a run that is being removed. An origin begins a run
// only once its last is gone, so one baseline for each is enough.
func (c *Change) cap(v *view, runCell cell) {
	member, seen := runCell.member(), runIn(runCell)
	if old := v.baselines(member); runOrigin(member) == c.first.Origin {
		c.remove(old) // our own run ends here, so nothing can need its baselines
	} else {
		c.doom(old)
		c.mutate(adds, baselineMember(member), seen.appendBaseline(nil))
	}
}

// endRuns removes what this replica has seen of a slot's runs.
func (c *Change) endRuns(v *view, s slot) {
	v.runs(s, func(runCell cell) {
		c.cap(v, runCell)
		c.remove(runCell)
	})
}

// clear removes the slots of a kind and all later kinds. From String on, that is the whole key, with its expiry.
func (c *Change) clear(v *view, from Kind) {
	if from == String && v.key.tree != nil {
		c.clearTree(v)
		return
	}
	cells := make([]cell, 0, 32)
	v.key.ascend([]byte{from.tag()}, func(seen cell) bool {
		member := seen.member()
		if kindOf(member) == None {
			return false
		}
		if slot, _, _ := splitSlot(member); len(slot) < len(member) {
			c.cap(v, seen)
		}
		cells = append(cells, seen)
		return true
	})
	if from == String && (v.expiry != nil || v.extents != nil || v.marked || v.expiring) {
		v.key.ascend(extentMember, func(seen cell) bool {
			if !isBaseline(seen.member()) {
				cells = append(cells, seen)
			}
			return true
		})
	}
	c.removeCells(v.key, cells)
}

// clearTree removes a large key by vector, and then writes the baselines that must outlast it.
func (c *Change) clearTree(v *view) {
	k := v.key
	if !k.Exists() && v.expiry == nil && !v.expiring {
		return
	}
	c.removeAll(k)
	if !k.index.needsBaselines(c.first.Origin) {
		return
	}
	k.ascend(nil, func(seen cell) bool {
		switch member := seen.member(); {
		case isRun(member) && runOrigin(member) != c.first.Origin:
			c.mutate(adds, baselineMember(member), runIn(seen).appendBaseline(nil))
		case isBaseline(member) && k.cell(member[1:]) == nil:
			var kept []Guard
			for e := range seen.entries {
				kept = append(kept, Guard{member[1:], readBaseline(e.Payload)})
			}
			c.addBest(kept)
		}
		return true
	})
}
