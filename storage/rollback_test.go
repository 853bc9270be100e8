package storage

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

var errAbandoned = errors.New("abandoned")

func (f *fixture) addMembers(name string, from, to int) (err error) {
	for i := from; i < to; i++ {
		err = errors.Join(err, f.object(name, func(o *crdt.Object, c *crdt.Change) { o.SetScore(c, fmt.Append(nil, i), float64(i)) }))
	}
	return err
}

func (f *fixture) deleteObject(name string) error {
	return f.session.Shrink(key(crdt.Redis, name), func(k *crdt.Key, c *crdt.Change) error {
		crdt.Delete(k, c, crdt.Redis)
		return nil
	})
}

func (f *fixture) putString(name, text string) error {
	return f.object(name, func(o *crdt.Object, c *crdt.Change) { o.Set(c, []byte(text), 0) })
}

// changeEveryShape turns small, large and absent keys into each other.
func (f *fixture) changeEveryShape() error {
	return errors.Join(
		f.putString("small", "new"), f.putString("small", "newer"), f.putString("absent", "new"), f.deleteObject("deleted"),
		f.putString("come and gone", "v"), f.deleteObject("come and gone"), f.putString(strings.Repeat("n", 5000), "v"),
		f.addMembers("grows", 0, 500), f.addMembers("large", 400, 600), f.deleteObject("large, deleted"),
		f.deleteObject("large, replaced"), f.putString("large, replaced", "v"),
	)
}

func TestAFailedStepLeavesNoTrace(t *testing.T) {
	for name, setting := range map[string]struct {
		disk, stored bool
		cacheSize    int64
	}{
		"in memory": {false, false, 8 << 20}, "dirty": {true, false, 8 << 20}, "stored": {true, true, 8 << 20}, "cold": {true, true, 1 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, setting.disk, setting.cacheSize)
			f.setString("small", "old", 1<<50)
			f.check(errors.Join(f.putString("deleted", "old"), f.addMembers("grows", 0, 3), f.addMembers("large", 0, 500),
				f.addMembers("large, deleted", 0, 500), f.addMembers("large, replaced", 0, 500), f.session.Commit()))
			if setting.stored {
				f.checkpoint()
			}
			watcher := f.NewSession()
			f.check(errors.Join(watcher.Watch(key(crdt.Redis, "small")), watcher.Commit()))
			defer watcher.Unwatch()
			before, counts, vector := f.contents(), f.DB().Stats().ByDB, f.DB().Vector()

			err := f.session.Atomically(Intent{Writes: true, Growth: 1}, func() error {
				f.check(f.changeEveryShape())
				return errAbandoned
			})
			f.check(f.session.Commit())
			changed, watchErr := watcher.Changed()
			f.check(errors.Join(watchErr, watcher.Commit()))
			if !errors.Is(err, errAbandoned) || changed || f.DB().Stats().ByDB != counts {
				t.Errorf("the step gave %v, the watch says %v, and the counts are %+v", err, changed, f.DB().Stats().ByDB[0])
			}
			if !vector.Covers(f.DB().Vector()) || !vector.Covers(f.session.Written().Vector) {
				t.Errorf("the vector went from %v to %v, and the mark is %v", vector, f.DB().Vector(), f.session.Written())
			}
			f.expectContents(f.contents(), before)

			// The next writes take the same dots, for other members.
			f.check(f.session.Atomically(Intent{Writes: true, Growth: 1}, func() error {
				return errors.Join(f.addMembers("large", 700, 1500), f.changeEveryShape())
			}))
			f.check(f.session.Commit())
			if after := f.contents(); setting.disk {
				f.checkpoint()
				f.restart()
				f.expectContents(f.contents(), after)
			}
		})
	}
}

func TestARollbackGivesTheMemoryBackAndKeepsEarlierWritesOfTheBatch(t *testing.T) {
	f := start(t, false, 1<<20)
	f.check(errors.Join(f.addMembers("large", 0, 500), f.putString("kept", "v"), f.session.Commit()))
	used, tail := f.DB().Stats().CacheBytes, f.DB().Tail()
	f.check(f.putString("kept", "w"))
	err := f.session.Atomically(Intent{Writes: true, Growth: 1}, func() error {
		for i := range 100 { // each fits by itself, and the refusals are ignored
			_ = f.putString(fmt.Sprint(i), strings.Repeat("v", 20<<10))
		}
		return f.deleteObject("large")
	})
	f.check(f.session.Commit())
	if st := f.DB().Stats(); !errors.Is(err, ErrOutOfMemory) || st.CacheBytes != used || st.Keys != 2 {
		t.Errorf("the step gave %v, and left %d keys in %d bytes, where there were %d bytes", err, st.Keys, st.CacheBytes, used)
	}
	encoded, _, err := tail.Next()
	f.check(err)
	if frame, err := crdt.DecodeFrame(encoded); err != nil || frame.Count != 1 {
		t.Errorf("the batch logged %d mutations: %v", frame.Count, err)
	}
}

// unreadableRows fails every lookup while *broken is set.
type unreadableRows struct {
	kv.Store
	broken *bool
}

func (u unreadableRows) Get(key []byte) ([]byte, error) {
	if *u.broken {
		return nil, errors.New("bad sector")
	}
	return u.Store.Get(key)
}

func TestAFailedReadOfAColdKeyRollsTheStepBack(t *testing.T) {
	f, broken := start(t, true, 1<<10), false
	open := f.opts.World.OpenRows
	f.opts.World.OpenRows = func(dir string) (kv.Store, error) {
		store, err := open(dir)
		return unreadableRows{store, &broken}, err
	}
	for i := range 200 {
		f.check(f.putString(fmt.Sprint(i), "old"))
	}
	f.check(f.session.Commit())
	f.checkpoint()
	before := f.contents()
	err := f.session.Atomically(Intent{Keys: []crdt.KeyID{key(crdt.Redis, "0")}, Writes: true}, func() error {
		f.check(f.deleteObject("0"))
		broken = true
		for i := range 200 {
			_, _ = f.session.Read(key(crdt.Redis, fmt.Sprint(i)))
		}
		broken = false
		return nil
	})
	f.check(f.session.Commit())
	if err == nil {
		t.Error("the step succeeded")
	}
	f.restart()
	f.expectContents(f.contents(), before)
}
