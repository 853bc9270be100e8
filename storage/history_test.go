package storage

import (
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

func upTo(seq uint64) crdt.Vector { return crdt.Vector{{Origin: 1, Seq: seq}} }

func TestASeekNeverPassesAFrameThatIsLacked(t *testing.T) {
	h := history{spacing: 100, marks: marks{{}}}
	for seq := uint64(1); seq <= 6; seq++ {
		h.addMark(seq*50, upTo(seq))
	}
	for have, want := range map[uint64]uint64{1: 0, 2: 100, 3: 100, 9: 300} {
		if got, ok := h.marks.seek(upTo(have)); got != want || !ok {
			t.Errorf("with %d frames: position %d, %v; want %d", have, got, ok, want)
		}
	}
	h.forgetBefore(200)
	if _, ok := h.marks.seek(upTo(3)); ok {
		t.Error("a seek into the forgotten log succeeded")
	}
}

func TestWhoIsOwedTheLog(t *testing.T) {
	h := newHistory(&Options{LogRetention: 1000})
	expect := func(when string, logSize int64, want bool) {
		t.Helper()
		if got := h.wanted(upTo(5), logSize); got != want {
			t.Errorf("%s, a log of %d bytes is wanted: %v", when, logSize, got)
		}
	}
	expect("before the peers are known", 1000, true)
	h.peers, h.peersKnown = []crdt.Vector{upTo(5)}, true
	expect("when every peer has it", 1000, false)
	h.peers = append(h.peers, upTo(4))
	expect("when one lacks it", 1000, true)
	expect("when one lacks it", 1001, false)
	h.holds[new(Tail)] = upTo(4)
	expect("under a hold", 1001, true)
	expect("under a hold", 1000+maxHeld, false)
}
