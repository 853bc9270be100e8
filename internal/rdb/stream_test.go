package rdb

import "testing"

func TestWhatAGroupOfAnOldStreamHasRead(t *testing.T) {
	entries, last := entryCount{n: 3, first: StreamID{Ms: 5}, top: StreamID{Ms: 7}}, StreamID{Ms: 8}
	for delivered, want := range map[uint64]int64{0: 0, 4: 0, 5: 1, 6: -1, 7: -1, 8: 3, 9: -1} {
		if got := entries.readUpTo(StreamID{Ms: delivered}, last); got != want {
			t.Errorf("up to %d-0 it has read %d entries, want %d", delivered, got, want)
		}
	}
	if got := (entryCount{}).readUpTo(StreamID{Ms: 9}, last); got != 0 {
		t.Errorf("of no entries it has read %d", got)
	}
}
