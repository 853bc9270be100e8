// Package prefetch asks the processor to bring memory into its cache, and does not wait for it. A read
// in Go would do the first, but holds up all that follows. The package imports the standard library only.
package prefetch

import "unsafe"

// mostBytes is enough to start on a value. The processor sees for itself that the rest of a long one is being read.
const mostBytes = 512

// Slice prefetches the start of s. It changes nothing but speed.
func Slice[T any](s []T) {
	if len(s) > 0 {
		lines(unsafe.Pointer(&s[0]), min(uintptr(len(s))*unsafe.Sizeof(s[0]), mostBytes))
	}
}

// Value prefetches the start of what p points to.
func Value[T any](p *T) { Slice(unsafe.Slice(p, 1)) }
