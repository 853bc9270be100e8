package crdt

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sluicedb/sluice/internal/codec"
)

// int128 keeps counter totals exact where 64 bits would not: one writer's
// share can pass the limit while the sum stays inside it.
type int128 struct {
	hi int64
	lo uint64
}

func fromInt64(n int64) int128 { return int128{n >> 63, uint64(n)} }

func (a int128) plus(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{a.hi + b.hi + int64(carry), lo}
}

func (a int128) minus(b int128) int128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return int128{a.hi - b.hi - int64(borrow), lo}
}

func (a int128) negative() bool { return a.hi < 0 }

func (a int128) fitsInt64() bool { return a.hi == int64(a.lo)>>63 }

func (a int128) clampInt64() int64 {
	switch {
	case a.fitsInt64():
		return int64(a.lo)
	case a.negative():
		return math.MinInt64
	}
	return math.MaxInt64
}

func (a int128) clampUint64() uint64 {
	switch {
	case a.hi == 0:
		return a.lo
	case a.negative():
		return 0
	}
	return math.MaxUint64
}

// append zigzags a, so that small numbers of either sign are short.
func (a int128) append(dst []byte) []byte {
	sign := uint64(a.hi >> 63)
	dst = binary.AppendUvarint(dst, a.lo<<1^sign)
	return binary.AppendUvarint(dst, (uint64(a.hi)<<1|a.lo>>63)^sign)
}

func readInt128(r *codec.Reader) int128 {
	lo, hi := r.Uvarint(), r.Uvarint()
	return unzigzag(lo, hi)
}

func unzigzag(lo, hi uint64) int128 {
	sign := -(lo & 1)
	return int128{int64(hi>>1 ^ sign), (lo>>1 | hi<<63) ^ sign}
}
