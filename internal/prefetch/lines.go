//go:build amd64 || arm64

package prefetch

import "unsafe"

// lines prefetches each line of 64 bytes that holds some of size bytes, which are at least one.
//
//go:noescape
func lines(start unsafe.Pointer, size uintptr)
