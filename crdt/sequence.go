package crdt

import "bytes"

// A list and a stream are sequences: kinds whose members put their cells in the order that clients
// see. Each cell stands by itself. It has no runs, and of concurrent entries the greatest payload shows.

func (k Kind) isSequence() bool { return k == List || k == Stream }

// section is the cells of a sequence whose members lie in [from, to). Its methods count places from its own start.
type section struct {
	key      *Key
	first, n int // as ranks in the key
}

func (k *Key) section(from, to []byte) section {
	first := k.rankOf(from)
	return section{k, first, max(k.rankOf(to)-first, 0)}
}

// rankOf returns how many cells come before a member.
func (k *Key) rankOf(member []byte) (rank int) {
	if k.tree != nil {
		return k.countFrom(nil) - k.countFrom(member)
	}
	for rest := k.packed; len(rest) > 0; rank++ {
		var next []byte
		if _, next, rest = cutCell(rest); bytes.Compare(next, member) >= 0 {
			break
		}
	}
	return rank
}

func (s section) at(i int) cell { return s.key.at(s.first + i) }

// part returns the cells with places in [from, to).
func (s section) part(from, to int) section { return section{s.key, s.first + from, to - from} }

// walk visits the cells, last first if reverse is set.
func (s section) walk(reverse bool, visit func(cell) bool) {
	left := s.n
	if left <= 0 {
		return
	}
	step := func(_ uint64, c cell) bool { left--; return visit(c) && left > 0 }
	switch t := s.key.tree; {
	case t != nil && reverse:
		t.walk(s.first+s.n-1, -1, step)
	case t != nil:
		t.walk(s.first, 1, step)
	default:
		s.walkPacked(reverse, visit)
	}
}

func (s section) walkPacked(reverse bool, visit func(cell) bool) {
	var room [16]cell
	cells, rest := room[:0], s.key.packed
	for rank := range s.first + s.n {
		var c cell
		c, _, rest = cutCell(rest)
		if rank >= s.first {
			cells = append(cells, c)
		}
	}
	for i := range cells {
		if reverse {
			i = len(cells) - 1 - i
		}
		if !visit(cells[i]) {
			return
		}
	}
}

// removeSection empties its cells. More than a few take one short mutation.
func (c *Change) removeSection(s section) {
	const few = 4
	if s.n > few {
		c.removeRange(s.key, s.at(0).member(), justAfter(s.at(s.n-1).member()))
		return
	}
	s.walk(false, func(seen cell) bool { c.remove(seen); return true })
}

// justAfter returns the least member that follows one.
func justAfter(member []byte) []byte { return append(member[:len(member):len(member)], 0) }

// sequenceItems yields the cells of the key's kind as they are.
func (o *Object) sequenceItems(yield func(Item) bool) {
	o.key.ascend([]byte{o.Kind.tag()}, func(c cell) bool {
		return kindOf(c.member()) == o.Kind && yield(Item{c.member(), greatest(c)})
	})
}
