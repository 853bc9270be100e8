package storage

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// spoolFrom receives a transfer computed against base, and returns its size.
func (f *fixture) spoolFrom(from *fixture, base crdt.Vector) (im *Import, size int) {
	f.t.Helper()
	x, err := from.DB().Export(base)
	f.check(err)
	defer x.Close()
	im, err = f.DB().Import(x.Transfer)
	f.check(err)
	return im, f.spool(x, im)
}

func (f *fixture) spool(x *Export, im *Import) (size int) {
	f.t.Helper()
	for {
		chunk, _, err := x.Next()
		f.check(err)
		if chunk == nil {
			return size
		}
		size += len(chunk)
		f.check(im.Add(chunk))
	}
}

func (f *fixture) accept(from *fixture) (size int) {
	f.t.Helper()
	im, size := f.spoolFrom(from, f.DB().Vector())
	f.check(im.Accept())
	return size
}

func (f *fixture) merge(steps int) {
	f.t.Helper()
	for done := false; !done && steps != 0; steps-- {
		var err error
		done, err = f.DB().StepMerge()
		f.check(err)
	}
}

const toTheEnd = -1

func TestTransferCostsTheDifference(t *testing.T) {
	const keys = 20_000
	a, b := start(t, false, 1<<30), start(t, true, 256<<10)
	a.setMany(keys)
	a.set("large", strings.Repeat("x", 3<<20))
	b.accept(a)
	b.merge(toTheEnd)
	for i := 0; i < keys; i += 200 {
		a.set(fmt.Sprint("key", i), "changed")
		a.remove(key(crdt.MVReg, fmt.Sprint("key", i+1)))
	}
	if size := b.accept(a); size > 2*keys {
		t.Errorf("200 changes among %d keys took %d bytes", keys, size)
	}
	b.merge(toTheEnd)
	b.expectContents(b.contents(), a.contents())
}

func TestACrashAtAnyStepOfAMergeFinishesIt(t *testing.T) {
	for steps := 0; steps < 24; steps += 4 {
		a, b := start(t, false, 1<<30), start(t, true, 16<<10)
		a.opts.World.StepBytes, b.opts.World.StepBytes = 4000, 4000
		a.setMany(300)
		b.accept(a)
		b.merge(toTheEnd)
		for i := range 150 {
			a.remove(key(crdt.MVReg, fmt.Sprint("key", i)))
			a.set(fmt.Sprint("new", i), "value")
		}
		b.accept(a)
		b.merge(steps)
		b.set("own", "write")
		b.checkpoint()
		b.kill()
		b.check(b.open())
		b.expect("own", "write")
		b.remove(key(crdt.MVReg, "own"))
		b.expectContents(b.contents(), a.contents())
	}
}

func TestWhatWaitsDuringAMerge(t *testing.T) {
	a, b := start(t, false, 1<<30), start(t, false, 1<<30)
	a.set("k", "old")
	b.accept(a)
	tail := a.DB().Tail()
	a.set("k", "new")
	encoded, _, err := tail.Next()
	a.check(err)
	frame, err := crdt.DecodeFrame(encoded)
	a.check(err)

	if _, err := b.DB().Export(nil); !errors.Is(err, ErrMerging) {
		t.Errorf("a transfer from mid-merge: %v", err)
	}
	if outcome, err := b.DB().Apply(&frame, encoded); outcome != Early || err != nil || len(b.DB().Vector()) > 0 {
		t.Errorf("a frame mid-merge: %v, %v, at %v", outcome, err, b.DB().Vector())
	}
	b.merge(toTheEnd)
	if b.DB().Tail().Rewind(nil) {
		t.Error("the log claims to hold what came by transfer")
	}
	if outcome, err := b.DB().Apply(&frame, encoded); outcome != Applied || err != nil {
		t.Errorf("the frame afterwards: %v, %v", outcome, err)
	}
	b.expect("k", "new")
}

func TestAStaleTransferIsDiscarded(t *testing.T) {
	a, b := start(t, false, 1<<30), start(t, false, 1<<30)
	a.set("k", "v")
	im, _ := b.spoolFrom(a, a.DB().Vector())
	if err := im.Accept(); !errors.Is(err, ErrStaleTransfer) {
		t.Errorf("against a vector that the receiver lacks: %v", err)
	}
	b.advance(1, false)
	im, _ = b.spoolFrom(a, nil)
	if err := im.Accept(); !errors.Is(err, ErrStaleTransfer) {
		t.Errorf("from an older epoch: %v", err)
	}
	b.expect("k", "")
}

func FuzzTransferChunk(f *testing.F) {
	a := start(f, false, 1<<30)
	a.setMany(40)
	x, err := a.DB().Export(nil)
	a.check(err)
	for chunk, _, _ := x.Next(); chunk != nil; chunk, _, _ = x.Next() {
		f.Add(chunk)
	}
	x.Close()
	f.Fuzz(func(t *testing.T, chunk []byte) {
		b := start(t, false, 1<<30)
		b.set("own", "v")
		im, err := b.DB().Import(x.Transfer)
		b.check(err)
		if im.Add(chunk) == nil && im.Accept() == nil {
			b.merge(toTheEnd) // what was accepted must apply, since recovery would apply it too
			b.contents()
		}
	})
}

func TestARestartDuringATransferRevivesNoDeletedIncrement(t *testing.T) {
	counter := key(crdt.GCount, "counter")
	for _, steps := range []int{0, 1, toTheEnd} {
		late, f := start(t, false, 1<<30), start(t, true, 1<<30)
		add := func(n uint64) { late.write(counter, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, n) }) }
		add(100)
		f.accept(late)
		f.merge(toTheEnd)
		f.remove(counter)
		all := f.DB().Vector()
		_, err := f.session.Sweep(0, Horizon{Settled: crdt.Settled{Stable: all, Time: f.session.Now()}, Known: all})
		f.check(errors.Join(err, f.session.Commit()))
		if left := f.contents(); len(left) > 0 {
			t.Fatalf("the sweep left %q", left)
		}

		add(1)
		f.accept(late)
		f.merge(steps)
		f.check(f.DB().Sync())
		for range 2 {
			f.kill()
			f.check(f.open())
			k, err := f.session.Read(counter)
			f.check(err)
			got := crdt.GCountGet(k)
			f.session.Unlock()
			if got != 1 {
				t.Errorf("stopped after %d steps, the counter reads %d, want 1", steps, got)
			}
			f.checkpoint()
		}
	}
}
