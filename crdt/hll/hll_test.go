package hll

import (
	"bytes"
	"fmt"
	"math"
	"testing"
)

func registersOf(elements int) *Registers {
	all := new(Registers)
	for i := range elements {
		r := Of(fmt.Append(nil, "element ", i))
		all[r.Index] = max(all[r.Index], r.Rank)
	}
	return all
}

func TestBothLayoutsHoldEveryRegister(t *testing.T) {
	for _, elements := range []int{0, 1, 100, 1000, 200_000} {
		want := registersOf(elements)
		if count := want.Count(); math.Abs(float64(count)-float64(elements)) > 0.02*float64(elements) {
			t.Errorf("%d elements count as %d", elements, count)
		}
		for _, dense := range []bool{false, true} {
			s, err := Open(want.Sketch(dense))
			if err != nil || s.Dense() != (dense || elements > 1000) {
				t.Fatalf("%d elements: %v, or the layout is wrong", elements, err)
			}
			var got Registers
			if err := got.Merge(s); err != nil || got != *want {
				t.Errorf("%d elements: other registers were read back, or %v", elements, err)
			}
		}
	}
}

func FuzzSketch(f *testing.F) {
	f.Add([]byte(Empty))
	f.Add([]byte(registersOf(30).Sketch(false)))
	f.Add([]byte(registersOf(30).Sketch(true)))
	f.Add(append(bytes.Clone(Empty), 0x80))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := Open(text)
		if err != nil {
			return
		}
		var all, again Registers
		whole := all.Merge(s)
		last, err := s.Rank(Size - 1)
		if (whole == nil) != (err == nil) {
			t.Fatalf("reading all gives %v, and reading one %v", whole, err)
		}
		if whole == nil && (again.Merge(all.Sketch(false)) != nil || again != all || last != all[Size-1] || all.Count() < 0) {
			t.Fatal("the registers do not read back")
		}
	})
}
