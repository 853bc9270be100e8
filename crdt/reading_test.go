package crdt

import (
	"reflect"
	"testing"
	"time"

	"github.com/sluicedb/sluice/internal/codec"
)

func TestReadingsSurviveTheWire(t *testing.T) {
	readings := []Reading{{Dot{1, 5}, Hidden, 300, 1, "7"}, {Dot{1, 6}, Emptied, 0, -300, ""}, {Dot{2, 1}, 0, 0, 0, "-0.5"}}
	r := codec.NewReader(AppendReadings(nil, readings))
	if got := ReadReadings(&r); r.Err() != nil || !reflect.DeepEqual(got, readings) {
		t.Fatalf("read %v, %v", got, r.Err())
	}
}

func TestReadingsLastForOneLifeButNotForThree(t *testing.T) {
	var all Readings
	now := time.Unix(1_700_000_000, 0)
	pass := func(d time.Duration) {
		now = now.Add(d)
		all.Age(TimeOf(now), ReadingLife)
	}
	pass(0)
	all.Add([]Reading{{Dot: Dot{1, 1}}, {Dot: Dot{1, 2}}, {Dot: Dot{1, 4}}})
	pass(ReadingLife)
	all.Add([]Reading{{Dot: Dot{1, 5}}})
	pass(ReadingLife / 2)
	if len(all.Of(Dot{1, 2}, 2)) != 2 || all.Of(Dot{1, 4}, 2) != nil {
		t.Fatal("a run of readings must be found whole, or not at all")
	}
	pass(ReadingLife / 2)
	if all.Of(Dot{1, 4}, 1) != nil || all.Of(Dot{1, 5}, 1) == nil {
		t.Fatal("only the older readings should have gone")
	}
}
