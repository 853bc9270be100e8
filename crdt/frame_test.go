package crdt

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

func fullLog(t testing.TB, pairs int) *replica {
	r := newReplica(1, true)
	for i := range pairs {
		r.write(t, func(k *Key, c *Change) { TLogInsert(k, c, Stamped{[]byte("value"), uint64(i)}) })
	}
	return r
}

func TestManyRemovedDotsEncodeShort(t *testing.T) {
	r := fullLog(t, 10_000)
	r.write(t, TLogClear)
	if size := len(r.log[len(r.log)-1]); size > 100 || TLogSize(r.key) != 0 {
		t.Errorf("clearing 10,000 pairs took a frame of %d bytes and left %d", size, TLogSize(r.key))
	}
}

func TestAFewRemovedDotsNameTheirCells(t *testing.T) {
	var c Change
	c.Reset(Dot{2, 1})
	TLogTrimAt(fullLog(t, 10_000).key, &c, 3)
	if e := c.Edit(KeyID{}); e.Count != 4 || e.body[0]&anywhere != 0 {
		t.Errorf("trimming 3 pairs made %d mutations, the first with flags %b", e.Count, e.body[0])
	}
}

func TestClearAtTheGreatestTime(t *testing.T) {
	r := newReplica(1, false)
	r.write(t, func(k *Key, c *Change) { TLogInsert(k, c, Stamped{nil, math.MaxUint64}) })
	r.write(t, TLogClear)
	if TLogSize(r.key) != 0 || TLogCutoff(r.key) != math.MaxUint64 {
		t.Errorf("got %d pairs and cutoff %d", TLogSize(r.key), TLogCutoff(r.key))
	}
}

func TestIncrementSurvivesAConcurrentDeleteAlone(t *testing.T) {
	a, b := newReplica(1, false), newReplica(2, false)
	b.write(t, func(k *Key, c *Change) { GCountInc(k, c, 10) })
	a.pull(t, b)
	a.write(t, func(k *Key, c *Change) { Delete(k, c, GCount) })
	b.write(t, func(k *Key, c *Change) { GCountInc(k, c, 1) })
	a.pull(t, b)
	b.pull(t, a)
	if GCountGet(a.key) != 1 || GCountGet(b.key) != 1 {
		t.Errorf("got %d and %d, want 1", GCountGet(a.key), GCountGet(b.key))
	}
}

func TestRepeatedDeletesLeaveOneBaseline(t *testing.T) {
	a, b := newReplica(1, false), newReplica(2, false)
	for range 50 {
		b.write(t, func(k *Key, c *Change) { GCountInc(k, c, 1) })
		a.pull(t, b)
		a.write(t, func(k *Key, c *Change) { Delete(k, c, GCount) })
		b.pull(t, a)
	}
	if entries := slices.Collect(b.key.Entries); len(entries) != 1 || b.key.Exists() {
		t.Errorf("%d entries are left", len(entries))
	}
}

func TestCounterStepDoesNotAllocate(t *testing.T) {
	var (
		k   Key
		c   Change
		seq uint64
	)
	allocations := testing.AllocsPerRun(1000, func() {
		seq++
		c.Reset(Dot{1, seq})
		GCountInc(&k, &c, 1)
		k.Apply(c.Edit(KeyID{}), nil)
	})
	if allocations != 0 || GCountGet(&k) != seq {
		t.Errorf("%v allocations a step, and a sum of %d after %d", allocations, GCountGet(&k), seq)
	}
}

// FuzzFrame checks that whatever decodes can be applied to either form of a key,
// and then read as any type.
func FuzzFrame(f *testing.F) {
	r := fullLog(f, 3)
	r.write(f, func(k *Key, c *Change) { GCountInc(k, c, 5) })
	r.write(f, func(k *Key, c *Change) { UJSONSet(k, c, must(ParseDocument(Path{}, []byte(`{"a":[1,2]}`)))) })
	for _, encoded := range r.log {
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		frame, err := DecodeFrame(encoded)
		if err != nil {
			return
		}
		if last, err := FrameEnd(encoded); last != frame.Last() || err != nil {
			t.Fatalf("FrameEnd gave %v, %v; want %v", last, err, frame.Last())
		}
		var views []string
		for _, k := range []*Key{new(Key), new(Key).Expand()} {
			for e := range frame.Edits {
				k.Apply(e, nil)
			}
			views = append(views, fmt.Sprint(GCountGet(k), PNCountGet(k), TRegGet(k), MVRegGet(k),
				slices.Collect(TLogGet(k, TLogSize(k))), string(UJSONGet(nil, k, Path{})), slices.Collect(k.Entries)))
		}
		if views[0] != views[1] {
			t.Fatalf("packed: %s\ntree: %s", views[0], views[1])
		}
	})
}

func TestATimeSurvivesBeingPrinted(t *testing.T) {
	start := TimeOf(time.Date(2026, 1, 2, 3, 4, 5, 999_000_000, time.UTC))
	for at := start; at < start+2*timeFraction; at++ {
		if TimeOf(at.Wall()) != at || TimeOf(at.Wall().Add(-1)) != at-1 {
			t.Fatalf("%d is %v, which is %d", at, at.Wall(), TimeOf(at.Wall()))
		}
	}
}
