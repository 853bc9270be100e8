package table

import (
	"math/rand/v2"
	"testing"
)

func TestTableMatchesAMap(t *testing.T) {
	var table Table
	rng, model := rand.New(rand.NewPCG(1, 1)), map[uint32]bool{}
	hash := func(ref uint32) uint64 { return rand.NewPCG(uint64(ref/2), 0).Uint64() } // pairs collide
	for round := range 300_000 {
		ref := rng.Uint32N(20_000) + 1
		slot := table.Find(hash(ref), func(r uint32) bool { return r == ref })
		growing := round/50_000%2 == 0
		switch {
		case (slot != nil) != model[ref]:
			t.Fatalf("round %d: found %v, want %v", round, slot, model[ref])
		case slot == nil && growing:
			table.Insert(Slot{Hash: hash(ref), Ref: ref})
			model[ref] = true
		case slot != nil && (!growing || rng.IntN(4) == 0):
			table.Delete(slot)
			delete(model, ref)
		}
	}
	for from, first := uint64(0), true; first || from != 0; first = false {
		slots, next := table.Range(from)
		for _, s := range slots {
			if s.Ref != 0 && (!model[s.Ref] || s.Hash < from || next != 0 && s.Hash >= next) {
				t.Fatalf("the range from %x to %x holds %v", from, next, s)
			}
			delete(model, s.Ref)
		}
		from = next
	}
	if len(model) > 0 {
		t.Errorf("the walk missed %d slots", len(model))
	}
}
