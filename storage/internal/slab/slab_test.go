package slab

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBuffersDoNotOverlapAndPagesAreReleased(t *testing.T) {
	var s Slab
	rng, sizes := rand.New(rand.NewPCG(1, 1)), []int{1, 33, 700, MaxSize}
	var live []Ref
	pattern := func(r Ref) []byte { return bytes.Repeat([]byte{byte(r), byte(r >> indexBits)}, len(s.Bytes(r))/2) }
	for round := 0; round < 30_000 || len(live) > 0; round++ {
		if round < 30_000 && (len(live) == 0 || rng.IntN(3) > 0) {
			n := sizes[rng.IntN(len(sizes))]
			r := s.Alloc(n)
			live = append(live, r)
			if copy(s.Bytes(r), pattern(r)) < n || r == 0 {
				t.Fatalf("Alloc(%d) gave %d, of %d bytes", n, r, len(s.Bytes(r)))
			}
			continue
		}
		i := rng.IntN(len(live))
		if !bytes.Equal(s.Bytes(live[i]), pattern(live[i])) {
			t.Fatalf("buffer %d was overwritten", live[i])
		}
		s.Free(live[i])
		live[i], live = live[len(live)-1], live[:len(live)-1]
	}
	if held := len(s.pages) - 1 - len(s.unused); held > len(sizes) {
		t.Errorf("%d pages are held with nothing in them", held)
	}
}
