package crdt

import (
	"bytes"
	"math"
)

const (
	// tallyFrom is how many runs a slot has before its sum is worth remembering.
	tallyFrom = 8
	// crowdedFrom is how many a packed key takes before it asks to become a tree.
	crowdedFrom = 32

	tallyOverhead = 128
)

// index is what a tree knows of its slots, so that counting, ranking and summing
// read next to nothing. It follows from the cells, and is never stored.
type index struct {
	cells     [kindLimit]int // of values and runs, by kind
	slots     [kindLimit]int
	runs      int
	baselines int
	spent     int // of the baselines' cells
	expiry    cell

	// These two speak of all that the tree has ever held, so a removal leaves them as they are.
	latest      Vector // covers the dot of every entry
	runWriter   Origin // whose runs they are, unless manyWriters is set
	manyWriters bool

	ranks   *tree            // of a sorted set; nil until it has a member
	tallies map[string]tally // by slot; one that is missing can be computed
	bytes   int
}

// copy takes a time that does not grow with the cells.
func (x index) copy() index {
	x.tallies, x.latest = nil, x.latest.Clone()
	if x.ranks != nil {
		x.ranks = x.ranks.copy()
	}
	return x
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
	case len(member) > 1 && member[0] == baselineTag && kindOf(member[1:]) != None:
		k.replaceInSlot(member[1:], old, edited)
	case kindOf(member) != None:
		k.replaceInSlot(member, old, edited)
	case bytes.Equal(member, expiryMember):
		k.put(old, edited)
		k.index.expiry = bytes.Clone(edited)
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
	case old != nil && old.member()[0] == baselineTag || edited != nil && edited.member()[0] == baselineTag:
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
		x.rerank(name, before, after)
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

func (x *index) remember(s slot) {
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

func (x *index) rerank(name []byte, before, after slot) {
	was, is := before.score(), after.score()
	if before.present() == after.present() && math.Float64bits(was) == math.Float64bits(is) {
		return
	}
	if x.ranks == nil {
		x.ranks = newTree()
	}
	if before.present() {
		x.bytes -= x.ranks.delete(scoreOrder(was), name).footprint()
	}
	if after.present() {
		var buffer [64]byte
		ranked := appendRankCell(buffer[:0], name, is)
		x.ranks.set(scoreOrder(is), ranked)
		x.bytes += ranked.footprint()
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
