package crdt

import (
	"bytes"
	"math"
)

const (
	// A tree is rebuilt from its survivors if they are at most one in this many of its cells,
	// and no more than maxSurvivors, since the rebuilt part is all in memory.
	fewSurvivors = 8
	maxSurvivors = 1 << 16

	// dropBatch is the bytes of cells that a drop looks at before it removes those that it has found.
	dropBatch = 256 << 10
)

// Drop removes every entry whose dot is doomed. It reads the whole key.
func (k *Key) Drop(doomed func(Dot) bool) {
	k.dropRange(nil, nil, doomed)
	k.settle()
}

// DropCovered removes every entry whose dot a vector covers. If that is all of a large
// key, it takes constant time. Afterwards, MayHold is false for the vector.
func (k *Key) DropCovered(v Vector) {
	k.dropSet(nil, nil, covered(v))
	k.settle()
}

// Holds reports whether k has an entry whose dot is doomed.
func (k *Key) Holds(doomed func(Dot) bool) bool {
	for e := range k.Entries {
		if doomed(e.Dot) {
			return true
		}
	}
	return false
}

// MayHold reports whether k may have an entry whose dot a vector covers. It reads no page.
func (k *Key) MayHold(v Vector) bool {
	if k.tree == nil {
		return k.Holds(v.Has)
	}
	return k.index.dots.meets(v)
}

// Within reports whether a vector is known to cover every entry of k. It reads no page.
func (k *Key) Within(v Vector) bool {
	if k.tree == nil {
		return !k.Holds(func(d Dot) bool { return !v.Has(d) })
	}
	return v.Covers(k.index.dots.latest())
}

// dropSet removes some dots from the cells with members in [from, to); a nil to is the end.
// Where the dots cover all that a tree holds, it need not read the cells.
func (k *Key) dropSet(from, to []byte, doomed dotSet) {
	if k.tree == nil {
		if from == nil && to == nil && !k.Holds(func(d Dot) bool { return !doomed.has(d) }) { // as in nearly every delete
			k.adopt(k.spare())
		} else {
			k.dropRange(from, to, doomed.has)
		}
		return
	}
	seen := doomed.vector()
	switch all := k.Within(seen); {
	case all && to == nil:
		k.cutTo(nil)
	case all && !indexed(from, to):
		k.deleteRanks(k.rankOf(from), k.rankOf(to))
	case all && bytes.Equal(from, firstMark) && bytes.Equal(to, endOfMarks):
		k.deleteRanks(k.rankOf(from), k.rankOf(to))
		k.index.marks = nil
	case all && kindOf(from).isSequence() && kindOf(from) == kindOf(to): // the index only counts these
		first, end := k.rankOf(from), k.rankOf(to)
		k.deleteRanks(first, end)
		k.index.cells[kindOf(from)] -= end - first
	case to == nil:
		k.dropRange(from, to, doomed.has)
		k.index.dots = k.index.dots.beyond(seen)
	default:
		k.dropRange(from, to, doomed.has)
	}
}

// deleteRanks takes out the cells with ranks in [from, to). It does not read them, so it takes them to be of average length.
func (k *Key) deleteRanks(from, to int) {
	if from < to {
		k.index.total -= int(float64(k.index.total) * float64(to-from) / float64(k.tree.size()))
		k.tree.deleteRanks(from, to)
	}
}

func (k *Key) dropRange(from, to []byte, doomed func(Dot) bool) {
	for more := true; more; more = from != nil {
		from = k.dropSome(from, to, dropBatch, doomed, func(cell) {})
	}
}

// dropSome looks at about size bytes of the cells in [from, to), and returns the member at which to go on,
// or nil. It shows hit at least the baselines that lose an entry.
func (k *Key) dropSome(from, to []byte, size int, doomed func(Dot) bool, hit func(cell)) (next []byte) {
	if k.tree == nil {
		size = math.MaxInt
	} else if from == nil && to == nil {
		if survivors, few := k.survivors(doomed); few {
			k.baselineCells(hit)
			k.cutTo(survivors)
			return nil
		}
	}
	var cells []cell
	k.ascend(from, func(c cell) bool {
		switch {
		case to != nil && bytes.Compare(c.member(), to) >= 0:
			return false
		case size < 0:
			next = bytes.Clone(c.member())
			return false
		}
		if gone, _ := c.tally(doomed); gone > 0 {
			hit(c)
			cells = append(cells, c)
		}
		size -= len(c)
		return true
	})
	k.dropFrom(cells, doomed)
	return next
}

// dropFrom removes the doomed entries of some of k's cells, which are in order.
func (k *Key) dropFrom(cells []cell, doomed func(Dot) bool) {
	if k.tree != nil {
		for _, c := range cells {
			k.rewrite(c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed})
		}
		return
	}
	out := k.spare()
	k.ascend(nil, func(c cell) bool {
		if len(cells) > 0 && bytes.Equal(c.member(), cells[0].member()) {
			out, cells = appendEdited(out, c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed}), cells[1:]
		} else {
			out = append(out, c...)
		}
		return true
	})
	k.adopt(out)
}

// tally counts the entries of a cell that are doomed, and those that are not.
func (c cell) tally(doomed func(Dot) bool) (gone, kept int) {
	for e := range c.entries {
		if doomed(e.Dot) {
			gone++
		} else {
			kept++
		}
	}
	return gone, kept
}

// survivors returns what is left of the cells that keep an entry. It gives up once they are more than a few.
func (k *Key) survivors(doomed func(Dot) bool) (cells []cell, few bool) {
	most := min(k.tree.size()/fewSurvivors, maxSurvivors)
	k.ascend(nil, func(c cell) bool {
		if _, kept := c.tally(doomed); kept > 0 {
			cells = append(cells, appendEdited(nil, c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed}))
		}
		return len(cells) <= most
	})
	return cells, len(cells) <= most
}

// cutTo gives k a new tree of some cells. The old tree is not touched: the collector
// frees its memory in the background, and a checkpoint its pages.
func (k *Key) cutTo(cells []cell) {
	old := k.tree.paging
	k.tree, k.index = newTree(&paging{pager: old.pager, last: old.last, shared: old.last, sealed: old.sealed}), index{}
	for _, c := range cells {
		k.adoptCell(c)
	}
}
