package storage

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/sluicedb/sluice/storage/internal/cache"
)

// hashOrder sorts keys by their hashes. Those are spread evenly, so it deals the keys
// into about as many buckets as there are keys, after which little is left to compare.
type hashOrder struct{ order, ends []int32 }

// of returns the indexes of some keys in order. They last until the next call.
func (h *hashOrder) of(keys []cache.Taken) []int32 {
	low, high := uint64(math.MaxUint64), uint64(0)
	for i := range keys {
		low, high = min(low, keys[i].Hash), max(high, keys[i].Hash)
	}
	bucketBits := bits.Len(uint(len(keys)))
	shift := max(bits.Len64(high-low)-bucketBits, 0)
	h.order = append(h.order[:0], make([]int32, len(keys))...)
	h.ends = append(h.ends[:0], make([]int32, 1<<bucketBits)...)
	for i := range keys {
		h.ends[(keys[i].Hash-low)>>shift]++
	}
	var start int32
	for bucket, count := range h.ends { // each bucket is empty so far, and ends where it starts
		h.ends[bucket], start = start, start+count
	}
	for i := range keys {
		end := &h.ends[(keys[i].Hash-low)>>shift]
		h.order[*end] = int32(i)
		*end++
	}
	start = 0
	for _, end := range h.ends {
		if end-start > 1 {
			slices.SortFunc(h.order[start:end], func(a, b int32) int { return cmp.Compare(keys[a].Hash, keys[b].Hash) })
		}
		start = end
	}
	return h.order
}
