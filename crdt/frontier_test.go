package crdt

import "testing"

func TestALaterEpochCoversAllOfAnEarlierOne(t *testing.T) {
	early, late, beside := Frontier{1, Vector{{1, 9}}}, Frontier{2, Vector{{1, 1}}}, Frontier{2, Vector{{2, 1}}}
	if !late.Covers(early) || early.Covers(late) || late.Covers(beside) {
		t.Error("Covers does not go by the epoch first, and then by the vector")
	}
	joined := early.Clone()
	for _, f := range []Frontier{late, early, beside} {
		joined.Join(f)
	}
	if want := (Frontier{2, Vector{{1, 1}, {2, 1}}}); !joined.Covers(want) || !want.Covers(joined) {
		t.Errorf("the join is %v", joined)
	}
}
