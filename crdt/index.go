package crdt

import (
	"bytes"
	"math"
)

const (
	// tallyFrom is how many runs a slot has before its sum is worth remembering.
	tallyFrom = 8
	// crowdedFrom is how many a packed key takes before it asks to become a tree.
	crowdedFrom = 16

	tallyOverhead = 128
)

// index is what a tree knows of its slots, so that counting, ranking and summing
// read next to nothing. It follows from the cells, and is stored with the root.
type index struct {
	cells         [kindLimit]int // of values and runs, by kind
	slots         [kindLimit]int
	runs          int
	baselines     int
	spent         int // of the baselines' cells
	expiry        cell
	extents       cell
	base          base // of a string
	marks         []markCount
	fieldExpiries int // their cells
	strayExpiries int // of those, the ones whose field has gone
	expiring      int // the fields that have a deadline

	total int // the bytes of the cells; see Key.Bytes

	standing Standing // see settle

	// These speak of all that the tree has held, so removing one entry leaves them as they are.
	dots        dotSet // one span for each origin, which has the dots of all its entries
	longest     int    // of the cells
	runWriter   Origin // whose runs they are, unless manyWriters is set
	manyWriters bool

	ranks   *tree            // of a sorted set, and of a hash's expiring fields; nil if it would be empty
	tallies map[string]tally // by slot; one that is missing can be computed, so they are not stored
	counter tally            // of the string, likewise; it is missing if its count is zero
	bytes   int              // of tallies
}

// indexed reports whether the index must hear of the cells with members in [from, to).
func indexed(from, to []byte) bool {
	return bytes.Compare(to, stringMember) > 0 && (bytes.Compare(from, firstBlock) < 0 || bytes.Compare(to, endOfBlocks) > 0)
}

// replace swaps a cell of the tree for a copy of edited, and keeps the index in step. Either may be empty.
func (k *Key) replace(old, edited cell) {
	if len(edited) == 0 {
		edited = nil
	}
	member := edited.member()
	if edited == nil {
		member = old.member()
	}
	switch {
	case isBaseline(member) && kindOf(member[1:]) != None:
		k.replaceInSlot(member[1:], old, edited)
	case kindOf(member).isSequence():
		k.index.cells[kindOf(member)] += count(edited != nil) - count(old != nil)
		k.put(old, edited)
	case kindOf(member) != None:
		k.replaceInSlot(member, old, edited)
	case isMark(member):
		k.index.countMark(member, count(edited != nil)-count(old != nil))
		k.put(old, edited)
	case isFieldExpiry(member):
		k.replaceFieldExpiry(member[1:], old, edited)
	case bytes.Equal(member, expiryMember):
		k.put(old, edited)
		k.index.expiry = bytes.Clone(edited)
	case bytes.Equal(member, extentMember):
		k.put(old, edited)
		k.index.extents = k.cell(member)
	default:
		k.put(old, edited)
	}
}

// replaceInSlot takes a cell of a slot's values or runs, or a baseline with the member of its run.
func (k *Key) replaceInSlot(member []byte, old, edited cell) {
	x, v, kind := &k.index, view{key: k}, kindOf(member)
	slotMember, name, _ := splitSlot(member)
	before := slot{member: slotMember, values: old}
	if x.runs > 0 || len(slotMember) < len(member) {
		before = v.slot(slotMember)
	}
	after, grew := before, count(edited != nil)-count(old != nil)
	switch {
	case len(slotMember) == len(member):
		x.cells[kind] += grew
		after.values = edited
		if kind == String {
			x.base = baseOf(edited)
		}
	case old != nil && isBaseline(old.member()) || edited != nil && isBaseline(edited.member()):
		x.baselines += grew
		runCell := k.cell(member)
		x.spent += count(spent(edited, runCell)) - count(spent(old, runCell))
		after.runs = before.runs.minus(share(runCell, old)).plus(share(runCell, edited))
	default:
		x.cells[kind] += grew
		x.runs += grew
		if grew > 0 {
			x.noteWriter(runOrigin(member))
		}
		baselines := v.baselines(member)
		x.spent += count(spent(baselines, edited)) - count(spent(baselines, old))
		after.runs = before.runs.minus(share(old, baselines)).plus(share(edited, baselines))
	}
	x.slots[kind] += count(after.present()) - count(before.present())
	x.remember(after)
	if kind == ZSet {
		k.rerank(name, before, after)
	} else if kind == Hash && x.fieldExpiries > 0 {
		k.noteField(before, after)
	}
	k.put(old, edited)
}

func (x *index) noteWriter(writer Origin) {
	x.manyWriters = x.manyWriters || x.runWriter != 0 && x.runWriter != writer
	x.runWriter = writer
}

// needsBaselines reports whether a delete by writer may have baselines to leave or to keep.
func (x *index) needsBaselines(writer Origin) bool {
	return x.baselines > 0 || x.runs > 0 && (x.manyWriters || x.runWriter != writer)
}

// recall returns the tally of a slot, if that is remembered.
func (x *index) recall(slotMember []byte) (t tally, known bool) {
	if len(slotMember) == len(stringMember) {
		return x.counter, x.counter.count > 0
	}
	t, known = x.tallies[string(slotMember)]
	return t, known
}

func (x *index) remember(s slot) {
	if len(s.member) == len(stringMember) {
		x.counter = s.runs
		return
	}
	known := len(x.tallies)
	if s.runs.count >= tallyFrom {
		if x.tallies == nil {
			x.tallies = map[string]tally{}
		}
		x.tallies[string(s.member)] = s.runs
	} else if known > 0 {
		delete(x.tallies, string(s.member))
	}
	x.bytes += (len(x.tallies) - known) * (tallyOverhead + len(s.member))
}

func (k *Key) rerank(name []byte, before, after slot) {
	was, is := before.score(), after.score()
	if before.present() == after.present() && math.Float64bits(was) == math.Float64bits(is) {
		return
	}
	if before.present() {
		k.unrank(scoreOrder(was), name)
	}
	if after.present() {
		var buffer [64]byte
		k.rank(scoreOrder(is), appendRankCell(buffer[:0], name, is))
	}
}

func (k *Key) rank(number uint64, c cell) {
	if k.index.ranks == nil {
		k.index.ranks = newTree(k.tree.paging)
	}
	k.index.ranks.set(number, c)
}

func (k *Key) unrank(number uint64, name []byte) {
	ranks := k.index.ranks
	ranks.delete(number, name)
	if ranks.size() == 0 { // an empty key has no rows, so it must not need a stored page
		ranks.discard(ranks.root)
		k.index.ranks = nil
	}
}

// noteRun follows the adding of a cell to a packed key. If that is a run, and its slot now has many, the key is Crowded.
func (k *Key) noteRun(member []byte) {
	if len(k.packed) < crowdedFrom*2*originSize || kindOf(member) == None {
		return
	}
	if slotMember, _, _ := splitSlot(member); len(slotMember) < len(member) {
		v := view{key: k}
		k.crowded = k.crowded || v.slot(slotMember).runs.count >= crowdedFrom
	}
}

// Crowded reports whether the last edits have left a packed key with a counter
// that has so many runs that it would be quicker as a tree.
func (k *Key) Crowded() bool { return k.crowded }

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
