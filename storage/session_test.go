package storage

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func TestASessionsTimeEndsWhenItLetsGoOfTheLock(t *testing.T) {
	f, now := start(t, true, 16<<10), time.Now()
	f.opts.World.Now = func() time.Time { return now }
	f.setMany(2000)
	f.checkpoint()
	defer f.session.Unlock()
	for i, cold := 0, false; !cold; i++ {
		before, reads := f.session.Now(), f.DB().loader.coldReads
		now = now.Add(time.Second)
		_, err := f.session.Read(key(crdt.MVReg, fmt.Sprint("key", 1999-i)))
		f.check(err)
		cold = f.DB().loader.coldReads > reads
		if cold != (f.session.Now() > before) {
			t.Fatalf("the key was cold: %v; the time went from %d to %d", cold, before, f.session.Now())
		}
	}
}

func TestAHurriedSessionLeavesSyncedWritesToOthersUnlessSyncsAreQuick(t *testing.T) {
	f, now, tick := start(t, true, 1<<20), time.Now(), 2*quickSync
	f.opts.World.Now = func() time.Time { now = now.Add(tick); return now }
	f.opts.FsyncAlways = true
	f.restart()
	hurry := func() error {
		f.session.SetNoWait(true)
		defer f.session.SetNoWait(false)
		return f.try(key(crdt.MVReg, "k"), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, []byte("new")) })
	}
	f.set("k", "old")
	if err := hurry(); !errors.Is(err, ErrWouldWait) {
		t.Errorf("got %v", err)
	}
	f.expect("k", "old")

	tick = time.Microsecond
	f.setMany(100)
	f.check(hurry())
	if log := f.DB().log; log.Synced() < log.Written() {
		t.Errorf("a write was acknowledged with %d of %d bytes synced", log.Synced(), log.Written())
	}
}
