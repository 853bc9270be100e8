package workload

import (
	"slices"
	"testing"
)

func TestCountersJoinAChoiceThatCannotShowAFlush(t *testing.T) {
	sufficient := []string{"counter", "set", "causal", "transaction"}
	for _, w := range All() {
		want := []string{"counter", w.Name}
		if slices.Contains(sufficient, w.Name) {
			want = []string{w.Name}
		}
		var got []string
		for _, run := range WithWitness([]Workload{w}) {
			got = append(got, run.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the choice of %s runs %v, want %v", w.Name, got, want)
		}
	}
}
