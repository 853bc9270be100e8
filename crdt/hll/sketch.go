package hll

import (
	"encoding/binary"
	"errors"
	"slices"
)

// A sketch in a string is a header and the registers:
//
//	header: "HYLL", the layout, three unused bytes, a count that was reckoned earlier (8, little-endian)
//	dense:  six bits for each register, the lowest bits first
//	sparse: runs of equal registers, each one of
//	        00nnnnnn            n+1 zeros
//	        01nnnnnn nnnnnnnn   the same
//	        1rrrrrnn            n+1 registers of the rank r+1
const (
	magic      = "HYLL"
	dense      = 0
	sparse     = 1
	headerSize = 16
	denseSize  = headerSize + Size*6/8

	staleCount = 1 << 63 // in the header's count

	longZeros, ranked = 0x40, 0x80 // the kinds of run, beside short runs of zeros

	// Beyond these a sketch is dense. The size is Redis's default.
	maxSparseRank = 32
	maxSparseSize = 3000
)

// The ways in which a string is no sketch.
var (
	ErrNotSketch = errors.New("the string is not a HyperLogLog")
	ErrCorrupt   = errors.New("the HyperLogLog's registers are damaged")
)

// Sketch is a string whose header is in order.
type Sketch []byte

// Empty is the sketch of no element.
var Empty = new(Registers).Sketch(false)

// Open checks a string's header.
func Open(text []byte) (Sketch, error) {
	if len(text) < headerSize || string(text[:len(magic)]) != magic {
		return nil, ErrNotSketch
	}
	if s := Sketch(text); s.Dense() && len(s) == denseSize || s[len(magic)] == sparse {
		return s, nil
	}
	return nil, ErrNotSketch
}

// Dense reports which layout s has.
func (s Sketch) Dense() bool { return s[len(magic)] == dense }

// KnownCount returns the count in the header, if that is still true.
func (s Sketch) KnownCount() (int64, bool) {
	count := binary.LittleEndian.Uint64(s[headerSize-8:])
	return int64(count), count&staleCount == 0
}

// Rank returns one register.
func (s Sketch) Rank(index int) (rank uint8, err error) {
	if s.Dense() {
		return s.denseRank(index), nil
	}
	err = s.runs(func(from, to int, ofRun uint8) {
		if from <= index && index < to {
			rank = ofRun
		}
	})
	return rank, err
}

// ForLookups returns s in the layout in which so many calls of Rank take least time.
func (s Sketch) ForLookups(calls int) (Sketch, error) {
	if s.Dense() || calls*len(s) < 4*Size {
		return s, nil
	}
	var all Registers
	err := all.Merge(s)
	return all.Sketch(true), err
}

func (s Sketch) denseRank(index int) uint8 {
	at, shift := headerSize+index*6/8, index*6%8
	rank := s[at] >> shift
	if shift > 2 {
		rank |= s[at+1] << (8 - shift)
	}
	return rank % 64
}

// runs visits the runs of a sparse sketch, and fails unless they cover the registers exactly.
func (s Sketch) runs(visit func(from, to int, rank uint8)) error {
	from := 0
	for rest := s[headerSize:]; len(rest) > 0; rest = rest[1:] {
		code := rest[0]
		length, rank := int(code%64), uint8(0)
		switch {
		case code >= ranked:
			length, rank = int(code%4), (code-ranked)/4+1
		case code >= longZeros && len(rest) == 1:
			return ErrCorrupt
		case code >= longZeros:
			rest = rest[1:]
			length = length<<8 | int(rest[0])
		}
		to := from + length + 1
		if to > Size {
			return ErrCorrupt
		}
		visit(from, to, rank)
		from = to
	}
	if from < Size {
		return ErrCorrupt
	}
	return nil
}

// Merge raises the registers to those of a sketch.
func (all *Registers) Merge(s Sketch) error {
	if s.Dense() {
		for index := range all {
			all[index] = max(all[index], s.denseRank(index))
		}
		return nil
	}
	return s.runs(func(from, to int, rank uint8) {
		for index := from; index < to && rank > 0; index++ {
			all[index] = max(all[index], rank)
		}
	})
}

// Sketch lays the registers out. Unless it is asked to be dense, the result is sparse if it can be.
func (all *Registers) Sketch(mustBeDense bool) Sketch {
	s := binary.LittleEndian.AppendUint64(append([]byte(magic), sparse, 0, 0, 0), staleCount)
	if !mustBeDense && slices.Max(all[:]) <= maxSparseRank {
		if s := all.appendRuns(s); len(s) <= maxSparseSize {
			return s
		}
	}
	s[len(magic)] = dense
	for four := range slices.Chunk(all[:], 4) {
		s = append(s, four[0]|four[1]<<6, four[1]>>2|four[2]<<4, four[2]>>4|four[3]<<2)
	}
	return s
}

func (all *Registers) appendRuns(s []byte) []byte {
	for rest := all[:]; len(rest) > 0; {
		rank, length := rest[0], 1
		for length < len(rest) && rest[length] == rank && (rank == 0 || length < 4) {
			length++
		}
		switch n := length - 1; {
		case rank > 0:
			s = append(s, ranked|(rank-1)<<2|byte(n))
		case n < 64:
			s = append(s, byte(n))
		default:
			s = append(s, longZeros|byte(n>>8), byte(n))
		}
		rest = rest[length:]
	}
	return s
}
