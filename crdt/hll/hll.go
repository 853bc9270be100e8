// Package hll is the arithmetic of Redis's HyperLogLog: which register an element raises, how many
// elements some registers stand for, and how they are laid out in a string. All three agree with Redis
// to the bit, so that a sketch can move between the two and still count each element once.
package hll

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const (
	indexBits = 14
	// Size is the number of registers.
	Size = 1 << indexBits
	// rankBits is how much of an element's hash is left once its register has been chosen.
	rankBits = 64 - indexBits
)

// Registers is a whole sketch. Each holds the highest rank of the elements that fell to it.
type Registers [Size]uint8

// Register is one of them.
type Register struct {
	Index uint16
	Rank  uint8
}

// Of returns the register that an element raises, with the rank that it raises it to.
func Of(element []byte) Register {
	hash := murmur(element)
	return Register{uint16(hash % Size), uint8(1 + bits.TrailingZeros64(hash>>indexBits|1<<rankBits))}
}

// murmur is Austin Appleby's MurmurHash64A, with Redis's seed.
func murmur(text []byte) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(text))*multiplier
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(text) > 0 {
		var last [8]byte
		copy(last[:], text)
		hash = (hash ^ binary.LittleEndian.Uint64(last[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}

// Raised returns the registers that are not zero, in order.
func (all *Registers) Raised() (raised []Register) {
	for index, rank := range all {
		if rank > 0 {
			raised = append(raised, Register{uint16(index), rank})
		}
	}
	return raised
}

// Count estimates the number of distinct elements, by Otmar Ertl's method (arXiv:1702.01284).
func (all *Registers) Count() int64 {
	var withRank [256]int
	for eight := range slices.Chunk(all[:], 8) {
		if binary.LittleEndian.Uint64(eight) == 0 { // as most are in a small sketch
			withRank[0] += len(eight)
			continue
		}
		for _, rank := range eight {
			withRank[rank]++
		}
	}
	// Each product is rounded by itself, since a processor that fuses it with the sum would count otherwise.
	sum := Size * tau(float64(Size-withRank[rankBits+1])/Size)
	for rank := rankBits; rank > 0; rank-- {
		sum = (float64(sum) + float64(withRank[rank])) / 2
	}
	sum += float64(Size * sigma(float64(withRank[0])/Size))
	estimate := math.Round(Size * Size / (2 * math.Ln2) / sum)
	if estimate >= math.MaxInt64 { // only a sketch that was made by hand gets here
		return math.MaxInt64
	}
	return int64(estimate)
}

// sigma corrects for the share of registers that are still zero.
func sigma(share float64) float64 {
	if share == 1 {
		return math.Inf(1)
	}
	sum := share
	for weight, before := 1.0, -1.0; sum != before; weight *= 2 {
		share, before = share*share, sum
		sum += float64(share * weight)
	}
	return sum
}

// tau corrects for the registers that are full. It takes the share of those that are not.
func tau(share float64) float64 {
	if share == 0 || share == 1 {
		return 0
	}
	sum := 1 - share
	for weight, before := 0.5, -1.0; sum != before; weight /= 2 {
		share, before = math.Sqrt(share), sum
		sum -= float64((1 - share) * (1 - share) * weight)
	}
	return sum / 3
}
