package feed

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

func at(epoch uint64, dots ...crdt.Dot) crdt.Frontier {
	return crdt.Frontier{Epoch: epoch, Vector: dots}
}

func said(name string, c crdt.Frontier, t crdt.Time) cluster.Answer[stamp] {
	return cluster.Answer[stamp]{Member: raftfsm.Member{Name: name}, Reply: stamp{c, t}}
}

func TestAMarkWaitsForTheSlowestMembersWrites(t *testing.T) {
	a, b := crdt.Dot{Origin: 1, Seq: 5}, crdt.Dot{Origin: 2, Seq: 7}
	both := cluster.Answers[stamp]{said("a", at(1, a), 20), said("b", at(1, b), 10)}
	down := cluster.Answer[stamp]{Member: raftfsm.Member{Name: "c"}, Err: errors.New("down")}
	long := time.Now().Add(-2 * markPatience)
	for name, test := range map[string]struct {
		round    round
		reader   crdt.Frontier
		caughtUp bool
		time     crdt.Time
		missing  []string
	}{
		"all read":            {round{both, time.Now()}, at(1, a, b), false, 10, nil},
		"writes on their way": {round{both, time.Now()}, at(1, a), true, 0, nil},
		"a slow reader":       {round{both, long}, at(1, a), false, 0, nil},
		"writes do not come":  {round{both, long}, at(1, a), true, 20, []string{"b"}},
		"a member is down":    {round{append(both[:2:2], down), time.Now()}, at(1, a, b), false, 10, []string{"c"}},
		"a flush comes first": {round{both, long}, at(0, a, b), true, 0, nil},
		"from an old epoch":   {round{both, long}, at(2), true, 0, nil},
	} {
		mark, _ := (&marks{test.round}).take(test.reader, test.caughtUp)
		if mark.Time != test.time || !slices.Equal(mark.Missing, test.missing) {
			t.Errorf("%s: time %d without %v, want %d without %v", name, mark.Time, mark.Missing, test.time, test.missing)
		}
	}
}

func TestAFlushIsTimedByTheMembersThatTookPart(t *testing.T) {
	now := time.Now()
	finished := func(d time.Duration) storage.Reading {
		return storage.Reading{Reach: storage.Finished, Time: crdt.TimeOf(now.Add(d))}
	}
	readings := []storage.Reading{finished(0), finished(time.Millisecond), finished(time.Hour), {Reach: storage.Finished}}
	if got := new(Feed).flushTime(readings, 7); got != readings[1].Time {
		t.Errorf("the flush is at %v, want %v", got.Wall(), readings[1].Time.Wall())
	}
	if got := (&Feed{floor: 5, latest: 9}).flushTime(readings[3:], 7); got != 10 {
		t.Errorf("a flush that nobody logged is at %d, want just after the last frame", got)
	}
	if got := new(Feed).flushTime(readings[3:], 7); got != 7 {
		t.Errorf("with no frame before it, it is at %d, want when it was asked for", got)
	}
}
