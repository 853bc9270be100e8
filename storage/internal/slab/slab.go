// Package slab hands out small byte buffers by number, so that the garbage
// collector has one pointer to trace for each page rather than for each key.
// It imports the standard library only, and is not safe for concurrent use.
package slab

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// MaxSize is the largest buffer that Alloc gives.
	MaxSize = 4096

	pageSize  = 64 << 10
	minSize   = 32
	minStep   = 4  // between two sizes
	indexBits = 11 // pageSize / minSize buffers in a page
	none      = 0xffff
)

// Ref names a buffer. It is never zero, and its top bit is never set.
type Ref uint32

// Size returns the length of the buffer that Alloc gives for n bytes: at most a sixteenth
// more, or three bytes. Coarser sizes would spare some copies as keys grow, and cost a tenth of the memory.
func Size(n int) int {
	step := 1 << max(bits.Len(uint(max(n, 1)-1))-5, 0)
	step = max(step, minStep)
	return max(minSize, (n+step-1)&^(step-1))
}

type page struct {
	bytes    []byte
	size     int    // of each buffer
	live     int    // buffers in use
	fresh    int    // index of the first buffer never used
	free     uint16 // index of the first freed buffer, whose first bytes hold the next
	at       int    // place in its size's open list, if it has room
	draining bool   // it is in no list, and is released once it is empty; see Drain
}

func (p *page) full() bool { return (p.live+1)*p.size > len(p.bytes) }

// Slab is the allocator. The zero value is empty.
type Slab struct {
	pages  []page     // page 0 is unused, so that no Ref is zero
	unused []uint32   // numbers of released pages
	open   [][]uint32 // numbers of the pages with room, by size in steps of minStep
	freed  int        // bytes, since Drain last looked
}

// Alloc returns a buffer of Size(n) bytes, with unspecified content.
func (s *Slab) Alloc(n int) Ref {
	size := Size(n)
	if size/minStep >= len(s.open) || len(s.open[size/minStep]) == 0 {
		s.list(s.newPage(size))
	}
	open := s.open[size/minStep]
	number := open[len(open)-1]
	p := &s.pages[number]
	index := int(p.free)
	if p.free == none {
		index = p.fresh
		p.fresh++
	} else {
		p.free = binary.LittleEndian.Uint16(p.bytes[index*size:])
	}
	p.live++
	if p.full() {
		s.unlist(number)
	}
	return Ref(number<<indexBits | uint32(index))
}

// Bytes returns a buffer.
func (s *Slab) Bytes(r Ref) []byte {
	p := &s.pages[r>>indexBits]
	start := int(r&(1<<indexBits-1)) * p.size
	return p.bytes[start : start+p.size : start+p.size]
}

// Free gives a buffer back. An empty page is released, unless it is the only
// one of its size with room.
func (s *Slab) Free(r Ref) {
	number := uint32(r >> indexBits)
	p := &s.pages[number]
	if p.full() {
		s.list(number)
	}
	binary.LittleEndian.PutUint16(s.Bytes(r), p.free)
	p.free = uint16(r & (1<<indexBits - 1))
	p.live--
	s.freed += p.size
	if p.live > 0 || !p.draining && len(s.open[p.size/minStep]) == 1 {
		return
	}
	if !p.draining {
		s.unlist(number)
	}
	*p, s.unused = page{}, append(s.unused, number)
}

func (s *Slab) newPage(size int) uint32 {
	if s.pages == nil {
		s.pages = make([]page, 1)
	}
	s.open = append(s.open, make([][]uint32, max(size/minStep+1-len(s.open), 0))...)
	number := uint32(len(s.pages))
	if last := len(s.unused) - 1; last >= 0 {
		number, s.unused = s.unused[last], s.unused[:last]
	} else {
		s.pages = append(s.pages, page{})
	}
	// The first pages are short, since a test suite makes a new Slab for every few keys.
	s.pages[number] = page{bytes: make([]byte, min(int(number)*MaxSize, pageSize)), size: size, free: none}
	return number
}

func (s *Slab) list(number uint32) {
	p := &s.pages[number]
	p.at = len(s.open[p.size/minStep])
	s.open[p.size/minStep] = append(s.open[p.size/minStep], number)
}

func (s *Slab) unlist(number uint32) {
	p := &s.pages[number]
	open := s.open[p.size/minStep]
	last := open[len(open)-1]
	open[p.at], s.pages[last].at = last, p.at
	s.open[p.size/minStep] = open[:len(open)-1]
}

// Clone returns a Slab with copies of the buffers, under the same Refs.
func (s *Slab) Clone() Slab {
	out := Slab{pages: slices.Clone(s.pages), unused: slices.Clone(s.unused), open: slices.Clone(s.open)}
	for i := range out.pages {
		out.pages[i].bytes = bytes.Clone(out.pages[i].bytes)
	}
	for i := range out.open {
		out.open[i] = slices.Clone(out.open[i])
	}
	return out
}
