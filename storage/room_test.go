package storage

import (
	"errors"
	"testing"
	"time"
)

func TestALargeWriteThatWasRefusedCountsForAWhile(t *testing.T) {
	f, now := start(t, false, 1<<20), time.Now()
	f.opts.World.Now = func() time.Time { return now }
	f.set("k", string(make([]byte, 600<<10)))
	room := &f.DB().room
	if err := room.check(2<<20, true); !errors.Is(err, ErrOutOfMemory) || room.refusal() != nil {
		t.Errorf("a write that no cache could hold: %v, and then %v", err, room.refusal())
	}
	if err := room.check(600<<10, true); !errors.Is(err, ErrOutOfMemory) || room.refusal() == nil {
		t.Errorf("a write that an emptier cache could hold: %v, and then %v", err, room.refusal())
	}
	if err := room.check(600<<10, false); err != nil {
		t.Errorf("a write that takes data away: %v", err)
	}
	now = now.Add(refusalLife)
	if err := room.refusal(); err != nil {
		t.Errorf("a minute later: %v", err)
	}
}
