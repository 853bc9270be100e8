package crdt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAFillGivesTheBytesOfItsPlainTwin(t *testing.T) {
	taken := 0
	for seed := range seeds() {
		rng := rand.New(rand.NewPCG(seed, 6))
		r := newReplica(1, seed%2 == 0)
		for step := range 20 {
			c := Change{Level2: true}
			c.Reset(Dot{r.origin, r.vector.Get(r.origin) + 1})
			o, size := Open(r.key, 1), rng.IntN(30)
			o.Fill(&c, pick(rng, Set, ZSet), func(yield func(Element) bool) {
				for range size {
					if !yield(Element{Name: fmt.Append(nil, rng.IntN(500)), Score: rng.Float64()}) {
						return
					}
				}
			})
			if rng.IntN(4) == 0 { // an entry that the edit has not seen
				r.key.Add(Entry{Member: appendSlot(nil, Set, []byte("late")), Dot: Dot{9, uint64(step + 1)}})
			}
			e, plain := c.Edit(KeyID{}), r.key.Clone()
			taken += count(r.key.Clone().applyFill(&e))
			r.key.Apply(e, nil)
			plain.applyAny(e, nil)
			r.vector.Advance(Dot{r.origin, e.First.Seq + e.Count - 1})
			if got, want := fmt.Sprint(slices.Collect(r.key.Entries), shown(t, r.key, 1)), fmt.Sprint(slices.Collect(plain.Entries), shown(t, plain, 1)); got != want {
				t.Fatalf("seed %d:\n%s\n%s", seed, got, want)
			}
		}
	}
	if taken == 0 {
		t.Error("no edit was a fill")
	}
}
