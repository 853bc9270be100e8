package crdt

import (
	"bytes"
	"math"
	"slices"
)

const (
	// longCell is the length above which a cell gets an allocation of its own, since moving it
	// with its neighbours would cost more than that saves. It also keeps an arena's offsets in 16 bits.
	longCell = 512
	// A page's slices grow by this many cells at a time. Doubling would leave a third of them unused.
	pageStep = 8
)

// page is the cells of one node of a tree, in order, each with the number that orders it.
//
// The cells lie in one arena, so the collector has nothing to trace in a large key, and a
// cell costs little beyond its bytes. A new cell is appended to the arena. When that is full,
// the cells that are still in use move to a new one. So a cell that a page has returned
// stays valid, and copies of a page can share the arena. The one exception is overwrite.
type page struct {
	numbers []uint64
	places  []place
	arena   []byte
	long    []cell // nil where a slot is free
	bytes   int    // of all its cells

	borrowed bool // the arena is also that of the page of which this is a clone
}

// place is where a cell lies in the arena. If size is outside, at is an index into page.long.
type place struct{ at, size uint16 }

const outside = math.MaxUint16

func (p *page) len() int { return len(p.numbers) }

func (p *page) cell(i int) cell {
	where := p.places[i]
	if where.size == outside {
		return p.long[where.at]
	}
	end := where.at + where.size
	return p.arena[where.at:end:end]
}

// clone returns a page that can change while p is being read.
func (p *page) clone() page {
	return page{slices.Clone(p.numbers), slices.Clone(p.places), slices.Clip(p.arena), slices.Clone(p.long), p.bytes, true}
}

// insert puts a copy of c before the i-th cell.
func (p *page) insert(i int, number uint64, c cell) {
	where := p.store(c)
	p.numbers, p.places = insertInSteps(p.numbers, i, number), insertInSteps(p.places, i, where)
}

func insertInSteps[T uint64 | place](s []T, i int, value T) []T {
	if len(s) == cap(s) {
		s = append(make([]T, 0, len(s)+pageStep), s...)
	}
	return slices.Insert(s, i, value)
}

// replace puts a copy of c in the place of the i-th cell.
func (p *page) replace(i int, c cell) {
	p.release(i)
	p.places[i] = p.store(c)
}

func (p *page) canOverwrite(i int, c cell) bool {
	size := p.places[i].size
	return !p.borrowed && size != outside && len(c) <= int(size)
}

// overwrite is replace that writes over the bytes of the i-th cell.
func (p *page) overwrite(i int, c cell) {
	where := &p.places[i]
	p.bytes += len(c) - int(where.size)
	where.size = uint16(copy(p.arena[where.at:], c))
}

func (p *page) delete(i int) {
	p.release(i)
	p.numbers, p.places = slices.Delete(p.numbers, i, i+1), slices.Delete(p.places, i, i+1)
}

func (p *page) release(i int) {
	p.bytes -= len(p.cell(i))
	if where := p.places[i]; where.size == outside {
		p.long[where.at] = nil
	}
	p.places[i] = place{}
}

func (p *page) store(c cell) place {
	if len(c) > longCell {
		c = bytes.Clone(c)
	} else if cap(p.arena)-len(p.arena) < len(c) {
		p.repack(len(c))
	}
	return p.share(c)
}

// share takes a cell that will never change. If that goes in the arena, there is room for it.
func (p *page) share(c cell) place {
	p.bytes += len(c)
	if len(c) > longCell {
		return p.keepOutside(c)
	}
	return p.appendToArena(c)
}

func (p *page) keepOutside(c cell) place {
	at := slices.IndexFunc(p.long, func(held cell) bool { return held == nil })
	if at < 0 {
		at, p.long = len(p.long), append(p.long, nil)
	}
	p.long[at] = c
	return place{uint16(at), outside}
}

func (p *page) appendToArena(c cell) place {
	where := place{uint16(len(p.arena)), uint16(len(c))}
	p.arena = append(p.arena, c...)
	return where
}

// repack moves the cells to a new arena that has room for extra bytes more.
func (p *page) repack(extra int) {
	old := p.arena
	p.arena, p.borrowed = newArena(p.arenaBytes(0, p.len())+extra), false
	for i, where := range p.places {
		if where.size != outside {
			p.places[i] = p.appendToArena(old[where.at:][:where.size])
		}
	}
}

// newArena leaves a fifth spare, so that a write pays for moving about five cells.
func newArena(size int) []byte { return slices.Grow([]byte(nil), size+size/5) }

// arenaBytes is how much of the arena the cells in [from, to) use.
func (p *page) arenaBytes(from, to int) (size int) {
	for _, where := range p.places[from:to] {
		if where.size != outside {
			size += int(where.size)
		}
	}
	return size
}

// slice returns a new page of the cells in [from, to).
func (p *page) slice(from, to int) page {
	out := page{
		numbers: slices.Clone(p.numbers[from:to]),
		places:  make([]place, 0, to-from),
		arena:   newArena(p.arenaBytes(from, to)),
	}
	for i := from; i < to; i++ {
		out.places = append(out.places, out.share(p.cell(i)))
	}
	return out
}

// roomyPage returns a page of one cell, with room for a whole leaf of such cells.
func roomyPage(number uint64, c cell) page {
	cells := min(maxLeafBytes/len(c)+1, fanout)
	p := page{numbers: make([]uint64, 0, cells), places: make([]place, 0, cells)}
	if len(c) <= longCell {
		p.arena = slices.Grow(p.arena, cells*len(c))
	}
	p.numbers, p.places = append(p.numbers, number), append(p.places, p.share(c))
	return p
}

// extend adds the cells of a page that follows p.
func (p *page) extend(next *page) {
	p.repack(next.arenaBytes(0, next.len()))
	for i, number := range next.numbers {
		p.numbers, p.places = append(p.numbers, number), append(p.places, p.share(next.cell(i)))
	}
}
