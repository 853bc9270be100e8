package storage

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

const slowMembers = 20_000 // more than one command may look at under the lock

var source, copied = key(crdt.Redis, "source"), key(crdt.Redis, "copy")

func withLargeSource(t *testing.T, cache int64) *fixture {
	t.Helper()
	f := start(t, true, cache)
	f.opts.World.StepBytes = 64 << 10 // so that the frame is logged in parts
	f.check(errors.Join(f.addMembers("source", 0, slowMembers), f.session.Commit()))
	return f
}

// rename moves the source. Each time that it runs on a draft, it calls meanwhile between its two writes.
func (f *fixture) rename(meanwhile func()) error {
	s := f.NewSession()
	err := s.Atomically(Intent{Keys: []crdt.KeyID{source, copied}, Writes: true, Growth: 1}, func() error {
		k, err := s.Read(source)
		if err != nil || !k.Standing().Live(s.Now()) {
			return err
		}
		from := new(crdt.Open(k, s.Now())).Detach()
		err = s.Write(copied, func(k *crdt.Key, c *crdt.Change) error { new(crdt.Open(k, s.Now())).Replace(c, from); return nil })
		if err != nil {
			return err
		}
		if s.drafting != nil {
			meanwhile()
		}
		return s.Shrink(source, func(k *crdt.Key, c *crdt.Change) error { crdt.Delete(k, c, crdt.Redis); return nil })
	})
	return errors.Join(err, s.Commit())
}

func (f *fixture) expectSizes(ofSource, ofCopy int) {
	f.t.Helper()
	for i, id := range []crdt.KeyID{source, copied} {
		f.look(id, func(k *crdt.Key) {
			if got, want := new(crdt.Open(k, 1)).Len(), []int{ofSource, ofCopy}[i]; got != want {
				f.t.Errorf("%s has %d members, want %d", id.Name, got, want)
			}
		})
	}
}

func TestASlowCommandHoldsUpOnlyTheWritersOfItsKeys(t *testing.T) {
	t.Parallel()
	f, peer, drafts := withLargeSource(t, 1<<30), start(t, true, 1<<30), 0
	peer.opts.World.StepBytes = 64 << 10
	peer.accept(f)
	peer.merge(toTheEnd)
	tail, waited := f.DB().Tail(), make(chan error, 1)
	f.check(f.rename(func() {
		drafts++
		f.set("other", "written")
		f.expectSizes(slowMembers, 0)
		f.checkpoint()
		f.session.SetNoWait(true)
		if err := f.addMembers("copy", -1, 0); !errors.Is(err, ErrWouldWait) {
			t.Errorf("a write to one of its keys gave %v", err)
		}
		f.session.SetNoWait(false)
		f.session.Unlock()
		go func() {
			s := f.NewSession()
			err := runCommand(s, source, func(k *crdt.Key, c *crdt.Change) { new(crdt.Open(k, 1)).SetScore(c, []byte("late"), 1) })
			waited <- errors.Join(err, s.Commit())
		}()
	}))
	f.check(<-waited)
	if drafts != 1 {
		t.Errorf("it ran on %d drafts", drafts)
	}
	peer.relay(tail)
	want := f.contents()
	for _, node := range []*fixture{f, peer} {
		node.expectSizes(1, slowMembers)
		node.kill()
		node.check(node.open())
		node.expectContents(node.contents(), want)
	}
}

func TestASlowCommandStartsOverIfItIsOvertaken(t *testing.T) {
	t.Parallel()
	for name, overtake := range map[string]func(f *fixture, now *time.Time){
		"by the key's deadline": func(_ *fixture, now *time.Time) { *now = now.Add(2 * time.Hour) },
		"by a flush":            func(f *fixture, _ *time.Time) { f.flush() },
		"by a wipe":             func(f *fixture, _ *time.Time) { f.wipeDatabase() },
		"by a transfer": func(f *fixture, _ *time.Time) {
			deleter := start(t, false, 1<<30)
			deleter.accept(f)
			deleter.merge(toTheEnd)
			deleter.remove(source)
			f.accept(deleter)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, now := withLargeSource(t, 1<<30), time.Now()
			f.opts.World.Now = func() time.Time { return now }
			f.check(errors.Join(f.object("source", func(o *crdt.Object, c *crdt.Change) { o.Expire(c, now.Add(time.Hour).UnixMilli()) }), f.session.Commit()))
			f.check(f.rename(func() { overtake(f, &now) }))
			f.look(copied, func(k *crdt.Key) {
				if !k.Empty() {
					t.Error("it copied a key that had gone")
				}
			})
		})
	}
}

func TestASlowCommandIsRefusedIfTheNodeIsLockedMeanwhile(t *testing.T) {
	t.Parallel()
	f, locked := withLargeSource(t, 1<<30), errors.New("locked")
	var refusal error
	f.Guard(func() error { return refusal })
	if err := f.rename(func() { refusal = locked }); !errors.Is(err, locked) {
		t.Errorf("got %v", err)
	}
	f.expectSizes(slowMembers, 0)
	f.restart() // the log holds its parts, and no end
	f.expectSizes(slowMembers, 0)
}

func TestASlowReadSeesOneInstantWhileItsPagesAreReplaced(t *testing.T) {
	t.Parallel()
	f, seen := withLargeSource(t, 64<<10), 0
	f.checkpoint()
	s := f.NewSession()
	f.check(errors.Join(s.Slowly(Intent{Keys: []crdt.KeyID{source}}, func() error {
		k, err := s.Read(source)
		if err != nil {
			return err
		}
		f.remove(source)
		f.checkpoint()
		for range new(crdt.Open(k, 1)).Unordered() {
			seen++
		}
		return nil
	}), s.Commit()))
	if seen != slowMembers || len(f.contents()) > 0 {
		t.Errorf("it saw %d members", seen)
	}
}

func TestAStepMayMakeAKeyLargeDuringATransfer(t *testing.T) {
	t.Parallel()
	sender, f := start(t, false, 1<<30), start(t, true, 1<<30)
	f.check(errors.Join(f.addMembers("source", 0, 1), f.session.Commit()))
	sender.accept(f)
	sender.merge(toTheEnd)
	sender.set("other", "value")
	f.accept(sender)
	err := f.session.Atomically(Intent{Keys: []crdt.KeyID{source}, Writes: true, Growth: 1}, func() error { return f.addMembers("source", 1, 1000) })
	f.check(errors.Join(err, f.session.Commit()))
	f.merge(toTheEnd)
	f.expectSizes(1000, 0)
}

func TestAPeersFrameGoesBeforeTheNextSlowWriteOfItsKey(t *testing.T) {
	t.Parallel()
	f, peer := withLargeSource(t, 1<<30), start(t, false, 1<<30)
	tail, applied := peer.DB().Tail(), make(chan error, 1)
	peer.check(errors.Join(peer.addMembers("source", -1, 0), peer.session.Commit()))
	encoded, _, err := tail.Next()
	f.check(err)
	frame, err := crdt.DecodeFrame(encoded)
	f.check(err)
	f.check(f.rename(func() {
		go func() {
			_, err := f.DB().Apply(&frame, encoded)
			applied <- err
		}()
		for deadline, waiting := time.Now().Add(time.Minute), false; !waiting && time.Now().Before(deadline); runtime.Gosched() {
			f.DB().mu.Lock()
			waiting = len(f.DB().claims.wanted) > 0
			f.DB().mu.Unlock()
		}
	}))
	f.check(errors.Join(f.session.Slowly(Intent{Keys: []crdt.KeyID{source}, Writes: true}, func() error { return f.deleteObject("source") }), f.session.Commit(), <-applied))
	f.expectSizes(0, slowMembers)
}
