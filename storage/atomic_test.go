package storage

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func (f *fixture) object(name string, write func(*crdt.Object, *crdt.Change)) error {
	return f.session.Write(key(crdt.Redis, name), func(k *crdt.Key, c *crdt.Change) error {
		write(new(crdt.Open(k, f.session.Now())), c)
		return nil
	})
}

func (f *fixture) setString(name, text string, deadline int64) {
	f.t.Helper()
	f.check(errors.Join(f.object(name, func(o *crdt.Object, c *crdt.Change) { o.Set(c, []byte(text), deadline) }), f.session.Commit()))
}

func TestAnAtomicStepIsOneFrameWhateverItsSizeAndCache(t *testing.T) {
	f, long := start(t, true, 32<<10), strings.Repeat("n", 2000)
	for i := range 2000 {
		f.setString(fmt.Sprint(i), "old", 0)
	}
	f.checkpoint()
	tail := f.DB().Tail()
	f.check(f.session.Atomically(Intent{Keys: []crdt.KeyID{key(crdt.Redis, "0")}, Writes: true, Growth: 1}, func() (err error) {
		for i := range 2000 { // most are cold, and none but the first was announced
			err = errors.Join(err, f.object(fmt.Sprint(i), func(o *crdt.Object, c *crdt.Change) {
				o.Rewrite(c, []byte(string(o.Text())+strings.Repeat("x", 300)))
			}))
			f.session.Unlock()
		}
		for i := range 1000 {
			err = errors.Join(err, f.object(long, func(o *crdt.Object, c *crdt.Change) { o.AddMember(c, fmt.Append(nil, i)) }))
		}
		return err
	}))
	f.check(f.session.Commit())
	encoded, _, err := tail.Next()
	f.check(err)
	if frame, _ := crdt.DecodeFrame(encoded); frame.Count != 3000 || len(encoded) > 800_000 || strings.Count(string(encoded), "oldxx") != 2000 {
		t.Errorf("the first frame has %d mutations in %d bytes", frame.Count, len(encoded))
	}
	before := f.contents()
	f.kill()
	f.check(f.open())
	f.expectContents(f.contents(), before)
}

func TestAnAtomicStepIsRefusedBeforeItBegins(t *testing.T) {
	f := start(t, false, 1<<20)
	never := func() error { t.Error("it ran"); return nil }
	if err := f.session.Atomically(Intent{Writes: true, Growth: 2 << 20}, never); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
	locked := errors.New("read-only")
	f.Guard(func() error { return locked })
	if err := f.session.Atomically(Intent{Writes: true}, never); !errors.Is(err, locked) {
		t.Errorf("got %v", err)
	}
	f.check(f.session.Commit())
}

func TestWhatChangesAWatchedKey(t *testing.T) {
	for name, test := range map[string]struct {
		watched string
		then    func(f *fixture, later func())
		want    bool
	}{
		"another key":        {"k", func(f *fixture, _ func()) { f.setString("other", "v", 0) }, false},
		"the same value":     {"k", func(f *fixture, _ func()) { f.setString("k", "v", 0) }, true},
		"its expiry":         {"k", func(_ *fixture, later func()) { later() }, true},
		"a flush":            {"k", func(f *fixture, _ func()) { f.flush(); f.setString("k", "v", 0) }, true},
		"a flush, if absent": {"absent", func(f *fixture, _ func()) { f.flush() }, false},
		"come and gone":      {"absent", func(f *fixture, _ func()) { f.setString("absent", "v", 0); f.remove(key(crdt.Redis, "absent")) }, true},
		"a transfer": {"k", func(f *fixture, _ func()) {
			peer := start(t, false, 1<<20)
			peer.setString("k", "theirs", 0)
			f.accept(peer)
			f.merge(toTheEnd)
		}, true},
	} {
		f, now := start(t, false, 1<<20), time.Now()
		f.opts.World.Now = func() time.Time { return now }
		f.setString("k", "v", now.UnixMilli()+10)
		watcher := f.NewSession()
		f.check(errors.Join(watcher.Watch(key(crdt.Redis, test.watched)), watcher.Commit()))
		test.then(f, func() { now = now.Add(time.Second) })
		changed, err := watcher.Changed()
		f.check(errors.Join(err, watcher.Commit()))
		watcher.Unwatch()
		if changed != test.want || f.watched.Load() != 0 || len(f.byKey) != 0 {
			t.Errorf("%s: changed is %v, and %d watches are left", name, changed, f.watched.Load())
		}
	}
}

func TestExpiredKeysAreSweptFromDiskWithWorkInProportion(t *testing.T) {
	const keys = 5000
	f, now := start(t, true, 32<<10), time.Now()
	f.opts.World.Now = func() time.Time { return now }
	for i := range keys {
		f.setString(fmt.Sprint(i), strings.Repeat("v", 1+i%50/49*5000), now.UnixMilli()+1000+int64(min(i/10, 1))*1000)
	}
	f.checkpoint()
	f.restart()
	sweep := func(at time.Time) (steps int) {
		all := f.DB().Vector()
		for cursor := uint64(0); steps == 0 || cursor != 0; steps++ {
			var err error
			cursor, err = f.session.Sweep(cursor, Horizon{Settled: crdt.Settled{Stable: all, Time: crdt.TimeOf(at)}, Known: all})
			f.check(errors.Join(err, f.session.Commit()))
		}
		return steps
	}
	if f.DB().SweepDue() || f.DB().Stats().ByDB[0].Expiring != keys {
		t.Fatalf("before any deadline: %+v", f.DB().Stats().ByDB[0])
	}
	slowest := now.Add(1500 * time.Millisecond)
	now = now.Add(time.Hour)
	if steps := sweep(slowest); steps > 11 || f.DB().Keys() != keys-10 {
		t.Errorf("sweeping 10 keys took %d steps, and left %d", steps, f.DB().Keys())
	}
	sweep(now)
	f.checkpoint()
	f.restart()
	if st := f.DB().Stats(); st.ByDB[0] != (Count{}) || len(f.contents()) != 0 || f.DB().SweepDue() {
		t.Errorf("after the sweep: %+v", st.ByDB[0])
	}
}
