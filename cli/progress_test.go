package cli

import (
	"os"
	"path/filepath"
	"testing"
)

// A new bar starts a new clock, and so would show no time spent and an absurd rate.
func TestProgressKeepsOneBarForAStage(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "terminal"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = out.Close() }()
	p := progress{out: out}
	for _, total := range []int64{0, 10} {
		before := p.bar
		p.show("copying", 1, total, true)
		first := p.bar
		p.show("copying", 2, total, true)
		if first == before || p.bar != first {
			t.Errorf("with a total of %d, the bars were %p, %p and %p", total, before, first, p.bar)
		}
	}
}
