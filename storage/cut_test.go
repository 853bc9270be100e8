package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// relay applies all that a tail has yet to give.
func (f *fixture) relay(tail *Tail) {
	f.t.Helper()
	for {
		encoded, _, err := tail.Next()
		f.check(err)
		if encoded == nil {
			return
		}
		frame, err := crdt.DecodeFrame(encoded)
		f.check(err)
		_, err = f.DB().Apply(&frame, encoded)
		f.check(errors.Join(err, f.DB().WriteLog()))
	}
}

// The key has entries in its head, in rows of their own and in no row yet, and so have the additions that survive.
func TestTheRowsFollowACutThroughAKillAtAnyStep(t *testing.T) {
	for steps := 0; steps < 60; steps += 5 {
		deleter, f := start(t, false, 1<<30), start(t, true, 1<<30)
		f.opts.World.StepBytes = 1000
		toDeleter, fromDeleter := f.DB().Tail(), deleter.DB().Tail()
		add := func(from, to int) { f.check(errors.Join(f.addMembers("large", from, to), f.session.Commit())) }
		add(0, 400)
		f.checkpoint()
		add(400, 500)
		deleter.relay(toDeleter)
		deleter.check(errors.Join(deleter.deleteObject("large"), deleter.session.Commit()))
		if steps%2 == 0 {
			add(500, 510)
		}
		f.relay(fromDeleter)
		deleter.relay(toDeleter)
		for range steps {
			_, err := f.DB().StepCheckpoint()
			f.check(err)
		}
		f.kill()
		f.check(f.open())
		f.checkpoint()
		f.restart() // which checks the sum over all rows
		f.expectContents(f.contents(), deleter.contents())
	}
}

func TestACheckpointQueuesALargeKeyAFewRowsAtATime(t *testing.T) {
	const step = 2000
	f := start(t, true, 1<<30)
	f.opts.World.StepBytes = step
	for name, change := range []func() error{
		func() error { return f.addMembers("large", 0, 5000) },
		func() error { return f.deleteObject("large") },
	} {
		f.check(errors.Join(change(), f.session.Commit()))
		for done := false; !done; {
			var err error
			done, err = f.DB().StepCheckpoint()
			f.check(err)
			if job := f.DB().checkpoints.job; job != nil && job.queue.Bytes() > 2*stepsPerFill*step {
				t.Fatalf("change %d: %d bytes of rows wait in memory", name, job.queue.Bytes())
			}
		}
	}
	if stats := f.DB().Stats(); stats.CacheBytes != 0 || stats.Keys != 0 {
		t.Errorf("%d keys and %d bytes of cache are left", stats.Keys, stats.CacheBytes)
	}
}

// The delete names a span of dots, within which lie the dots of the other keys.
func TestARepairConfinesTheDeleteOfALargeKeyToThatKey(t *testing.T) {
	f := start(t, true, 1<<30)
	for i := range 10 {
		f.check(errors.Join(f.addMembers("large", 50*i, 50*i+50), f.session.Commit()))
		f.set(fmt.Sprint("key", i), "value")
	}
	f.checkpoint()
	f.check(errors.Join(f.deleteObject("large"), f.addMembers("large", 0, 1), f.session.Commit()))
	want := f.contents()
	tables, err := filepath.Glob(filepath.Join(f.DB().path("rows"), "*.sst"))
	f.check(errors.Join(err, f.Close(), os.Truncate(tables[0], 100)))

	report, err := Repair(f.opts, false)
	f.check(errors.Join(err, f.open()))
	if report.Keys != 11 || report.Lost {
		t.Errorf("the repair reports %+v", report)
	}
	f.expectContents(f.contents(), want)
}
