package prefetch

import (
	"os"
	"runtime/debug"
	"syscall"
	"testing"
)

func TestPrefetchingReadsAndWritesNothing(t *testing.T) {
	size := os.Getpagesize()
	forbidden, err := syscall.Mmap(-1, 0, size, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			t.Errorf("a prefetch touched its memory: %v", fault)
		}
		if err := syscall.Munmap(forbidden); err != nil {
			t.Error(err)
		}
	}()
	for _, part := range [][]byte{nil, forbidden[:1], forbidden[63:65], forbidden, forbidden[size-1:]} {
		Slice(part)
	}
}
