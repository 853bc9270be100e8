package slab

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// Some walks are cut short, and buffers come and go in between.
func TestDrainingKeepsEveryBufferAndReleasesThePages(t *testing.T) {
	var (
		s    Slab
		refs []Ref
		want [][]byte
	)
	random := rand.New(rand.NewPCG(1, 2))
	put := func(content []byte) Ref {
		r := s.Alloc(len(content))
		if s.Draining(r) {
			t.Fatal("a buffer came from a page that is being drained")
		}
		copy(s.Bytes(r), content)
		return r
	}
	for round := range 8 {
		for i := range 30_000 {
			want = append(want, bytes.Repeat([]byte{byte(i)}, 100*(1+random.IntN(4))))
			refs = append(refs, put(want[len(want)-1]))
		}
		for range len(refs) * 4 / 5 {
			i, last := random.IntN(len(refs)), len(refs)-1
			s.Free(refs[i])
			refs[i], want[i] = refs[last], want[last]
			refs, want = refs[:last], want[:last]
		}
		if !s.Drain() || s.Drain() {
			t.Fatalf("round %d: there is not exactly one reason to drain", round)
		}
		live, whole := 0, round%2 == 1
		for i, r := range refs {
			if s.Draining(r) && (whole || i%2 == 0) {
				refs[i] = put(s.Bytes(r))
				s.Free(r)
			}
			if !bytes.HasPrefix(s.Bytes(refs[i]), want[i]) {
				t.Fatalf("round %d: buffer %d has changed", round, i)
			}
			live += len(want[i])
		}
		if held := (len(s.pages) - len(s.unused)) * pageSize; whole && held > live*3/2 {
			t.Errorf("round %d: %d bytes of pages hold %d", round, held, live)
		}
	}
}
