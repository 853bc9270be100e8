package crdt

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"
)

// keptBuffer is the most scratch space of one kind that a large key keeps, since each has its own.
const keptBuffer = 256

// Key is the entries of one key, ordered by member. The zero Key is empty.
//
// It starts packed: its cells end to end in one buffer, which a cache can hold
// with no pointers and an edit rewrites whole. After Expand it is a B-tree of
// the same cells, where an edit costs the logarithm of its size, and of which
// only some pages need be in memory.
type Key struct {
	packed  []byte
	lone    lone       // of packed, once it has been looked at
	count   plainCount // likewise
	tree    *tree
	index   index // of tree
	crowded bool

	buffers [2][]byte // a packed key is rewritten from one into the other
	turn    int
	removes dotSet
	sought  []byte // see Object.find

	estimate atomic.Int64 // of a large HyperLogLog, or zero if that has yet to be computed
	original *Key         // nil unless this is what a Lens shows
}

// Load makes k the packed key b. It reads b in place and never writes to it.
func (k *Key) Load(b []byte) {
	k.packed, k.lone, k.count.looked, k.crowded = b, lone{}, false, false
	if k.tree != nil {
		k.tree, k.index, k.original = nil, index{}, nil
		k.estimate.Store(0)
	}
}

// Clone returns a copy that outlasts changes to k.
func (k *Key) Clone() *Key {
	if k.tree != nil {
		return k.Expand()
	}
	return &Key{packed: bytes.Clone(k.packed)}
}

// Packed returns the bytes of a key that has not been expanded.
func (k *Key) Packed() []byte { return k.packed }

// Large reports whether k is a tree, and not packed.
func (k *Key) Large() bool { return k.tree != nil }

// Expand returns a copy of k in tree form. If k is a tree already, the copy
// takes constant time, and may be read while k changes.
func (k *Key) Expand() *Key {
	if k.tree != nil {
		return k.copyTrees()
	}
	out := &Key{tree: newTree(new(paging))}
	k.ascend(nil, func(c cell) bool {
		out.adoptCell(c)
		return true
	})
	out.settle()
	return out
}

func (k *Key) copyTrees() *Key {
	k.tree.shared = k.tree.last
	p := *k.tree.paging
	out := &Key{tree: &tree{paging: &p, root: k.tree.root, height: k.tree.height}, index: k.index}
	out.index.tallies, out.index.bytes, out.index.dots = nil, 0, slices.Clone(k.index.dots)
	if ranks := k.index.ranks; ranks != nil {
		out.index.ranks = &tree{paging: &p, root: ranks.root, height: ranks.height}
	}
	return out
}

// Size estimates the memory that k's entries take.
func (k *Key) Size() int {
	if k.tree == nil || k.tree.size() == 0 {
		return len(k.packed)
	}
	return k.tree.resident + k.index.bytes + len(k.index.extents)
}

// Bytes is the length of all k's entries, in memory or not. It reads no page, and is an estimate once a
// range has been cut out of a large key.
func (k *Key) Bytes() int {
	if k.tree == nil {
		return len(k.packed)
	}
	return k.index.total
}

// LongestCell is at least the size of the longest value in a large key. That comes into memory whole, or not at all.
func (k *Key) LongestCell() int { return k.index.longest }

// Empty reports whether k holds no entry at all.
func (k *Key) Empty() bool { return len(k.packed) == 0 && (k.tree == nil || k.tree.size() == 0) }

// Exists reports whether k holds data, rather than only bookkeeping or nothing. It reads no page.
func (k *Key) Exists() bool {
	if k.tree != nil {
		return k.index.standing.Exists
	}
	return len(k.packed) > 0 && cell(k.packed).isData()
}

// Cells returns how many members k has entries for, without the baselines. It reads no page.
func (k *Key) Cells() int {
	if k.tree != nil {
		return k.tree.size() - k.index.baselines
	}
	return k.rankOf([]byte{baselineTag})
}

// Entries yields every entry, by member and then by dot.
func (k *Key) Entries(yield func(Entry) bool) {
	k.ascend(nil, func(c cell) bool {
		for e := range c.entries {
			if !yield(e) {
				return false
			}
		}
		return true
	})
}

// Lookup returns the entry of a member that has the given dot.
func (k *Key) Lookup(member []byte, d Dot) (Entry, bool) {
	for e := range k.cell(member).entries {
		if e.Dot == d {
			return e, true
		}
	}
	return Entry{}, false
}

// locate returns where in a packed key the cell of member is or would go.
func (k *Key) locate(member []byte) (offset int, found cell) {
	for rest := k.packed; len(rest) > 0; {
		c, m, after := cutCell(rest)
		if order := bytes.Compare(m, member); order == 0 {
			return offset, c
		} else if order > 0 {
			break
		}
		offset, rest = offset+len(c), after
	}
	return offset, nil
}

// lead is the number by which a tree orders a member: its first eight bytes.
func lead(member []byte) uint64 {
	var first [8]byte
	copy(first[:], member)
	return binary.BigEndian.Uint64(first[:])
}

// cell returns the cell of member, or nil.
func (k *Key) cell(member []byte) cell {
	if k.tree != nil {
		return k.tree.get(lead(member), member)
	}
	_, c := k.locate(member)
	return c
}

// ascend visits the cells from member from on.
func (k *Key) ascend(from []byte, visit func(cell) bool) {
	if k.tree != nil {
		k.tree.ascend(lead(from), from, func(_ uint64, c cell) bool { return visit(c) })
		return
	}
	offset, _ := k.locate(from)
	for rest := k.packed[offset:]; len(rest) > 0; {
		var c cell
		c, _, rest = cutCell(rest)
		if !visit(c) {
			return
		}
	}
}

// descend visits all cells, last first.
func (k *Key) descend(visit func(cell) bool) {
	if k.tree != nil {
		k.tree.walk(k.tree.size()-1, -1, func(_ uint64, c cell) bool { return visit(c) })
		return
	}
	var cells []cell
	k.ascend(nil, func(c cell) bool { cells = append(cells, c); return true })
	for _, c := range slices.Backward(cells) {
		if !visit(c) {
			return
		}
	}
}

// countFrom returns how many cells there are from member from on.
func (k *Key) countFrom(from []byte) int {
	if k.tree != nil && len(from) == 0 {
		return k.tree.size()
	}
	if k.tree == nil {
		n := 0
		k.ascend(from, func(cell) bool { n++; return true })
		return n
	}
	return k.tree.size() - k.tree.rankOf(lead(from), from)
}

// at returns the i-th cell, which must exist.
func (k *Key) at(i int) (found cell) {
	if k.tree != nil {
		return k.tree.at(i)
	}
	k.ascend(nil, func(c cell) bool { found, i = c, i-1; return i >= 0 })
	return found
}
