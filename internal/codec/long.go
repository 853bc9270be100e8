package codec

import "encoding/binary"

// copyStep is the most that is copied in one go. Go cannot interrupt a copy, so a collection that
// begins during one of many megabytes keeps every other goroutine stopped until it ends.
const copyStep = 256 << 10

// Grow is slices.Grow for a buffer that may become very long.
func Grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return regrow(b, n)
}

func regrow(b []byte, n int) []byte {
	return AppendLong(make([]byte, 0, len(b)+max(n, len(b)/2, 64)), b)
}

// AppendLong is append for buffers that may be very long.
func AppendLong(dst, b []byte) []byte {
	dst = Grow(dst, len(b))
	for ; len(b) > copyStep; b = b[copyStep:] {
		dst = appendStep(dst, b[:copyStep])
	}
	return append(dst, b...)
}

// appendStep is a real call, because that is where Go looks whether it should stop a goroutine.
//
//go:noinline
func appendStep(dst, b []byte) []byte { return append(dst, b...) }

// AppendLongBytes is AppendBytes for buffers that may be very long.
func AppendLongBytes(dst, b []byte) []byte {
	return AppendLong(binary.AppendUvarint(Grow(dst, binary.MaxVarintLen64+len(b)), uint64(len(b))), b)
}
