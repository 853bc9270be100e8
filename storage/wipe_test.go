package storage

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

var registers = crdt.NewSpace(0, crdt.MVReg)

func (f *fixture) wipeDatabase() (keys int64) {
	f.t.Helper()
	keys, _, err := f.session.Wipe(0, f.DB().Frontier())
	f.check(errors.Join(err, f.session.Commit()))
	return keys
}

func (f *fixture) finishWipe() {
	f.t.Helper()
	for f.DB().Wiping() {
		_, err := f.DB().StepWipe()
		f.check(err)
	}
}

func (f *fixture) expectRegisters(names ...string) {
	f.t.Helper()
	count, err := f.session.Count(registers)
	for deadline := time.Now().Add(time.Minute); errors.Is(err, errStillWiping) && time.Now().Before(deadline); { // each call counts on
		count, err = f.session.Count(registers)
	}
	f.check(errors.Join(err, f.session.Commit()))
	if got := f.scan(registers, 100, func() {}); count != int64(len(names)) || !slices.Equal(got, names) {
		f.t.Fatalf("counted %d keys and scanned %d, want %q", count, len(got), names)
	}
}

func TestAWipeIsOneShortFrameThatTouchesNoKey(t *testing.T) {
	t.Parallel()
	const keys = 5000
	f, elsewhere := start(t, true, 64<<10), crdt.KeyID{Space: crdt.NewSpace(1, crdt.GCount)}
	f.setMany(keys)
	f.check(errors.Join(f.addMembers("large", 0, 5000), f.session.Commit()))
	f.write(elsewhere, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 1) })
	f.checkpoint()
	gets, logged := f.io.gets.Load(), f.DB().log.Written()
	wiped := f.wipeDatabase()
	f.expectRegisters()
	if gets, logged = f.io.gets.Load()-gets, f.DB().log.Written()-logged; wiped != keys+1 || gets > 0 || logged > 100 || f.DB().Keys() != 1 {
		t.Fatalf("wiping %d keys read %d rows, logged %d bytes and left %d keys", wiped, gets, logged, f.DB().Keys())
	}
	f.expect("key7", "")
	f.set("key8", "new")
	want := f.contents()
	f.checkpoint() // so that only the stored state knows of the wipe
	f.kill()
	f.check(f.open())
	f.expectContents(f.contents(), want)
	f.expectRegisters("key8")

	f.finishWipe()
	f.checkpoint()
	f.restart()
	if f.DB().Wiping() || len(want) != 2 || f.DB().Keys() != 2 {
		t.Errorf("the rows hold %d keys", f.DB().Keys())
	}
}

func TestAWriteThatIsConcurrentWithAWipeSurvivesIt(t *testing.T) {
	t.Parallel()
	a, b := start(t, false, 1<<30), start(t, true, 1<<30)
	fromA, fromB := a.DB().Tail(), b.DB().Tail()
	b.setMany(100)
	b.check(errors.Join(b.addMembers("large", 0, 2000), b.session.Commit()))
	a.relay(fromB)
	a.wipeDatabase()
	b.set("key5", "concurrent")
	b.check(errors.Join(b.addMembers("large", 1999, 2001), b.session.Commit()))
	a.relay(fromB)
	b.relay(fromA)
	for _, f := range []*fixture{a, b} {
		f.expectRegisters("key5")
		f.look(key(crdt.Redis, "large"), func(k *crdt.Key) {
			if n := new(crdt.Open(k, 1)).Len(); n != 2 {
				t.Errorf("%d members are left", n)
			}
		})
	}
	a.expectContents(a.contents(), b.contents())
}

func TestAFullMemoryOnlyNodeTakesWritesStraightAfterAWipe(t *testing.T) {
	t.Parallel()
	f := start(t, false, 256<<10)
	fill := func(prefix string) (n int) {
		for f.putString(fmt.Sprint(prefix, n), "value") == nil {
			n++
		}
		f.check(f.session.Commit())
		return n
	}
	before := fill("a")
	f.wipeDatabase()
	if after := fill("b"); after < before*9/10 {
		t.Errorf("it took %d keys, and after the wipe %d", before, after)
	}
}

func TestAHoldStopsOnlyTheWritesOfItsDatabaseAndRunsOut(t *testing.T) {
	t.Parallel()
	f := start(t, false, 1<<20)
	increment := func(db int) error {
		return f.try(crdt.KeyID{Space: crdt.NewSpace(db, crdt.GCount)}, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 1) })
	}
	f.DB().Hold(1, 0)
	f.session.SetNoWait(true)
	if held, other := increment(0), increment(1); !errors.Is(held, ErrWouldWait) || other != nil {
		t.Errorf("the held database gave %v, and another %v", held, other)
	}
	f.expect("a read", "")
	f.DB().Release(1)
	f.check(increment(0))
	f.session.SetNoWait(false)
	before, outdated := f.DB().Hold(2, 0)
	_, lapse := f.DB().Hold(2, 0)
	outdated()
	script := Intent{OpenEnded: true, Writes: true}
	if _, err := f.DB().Try(99, script); !f.DB().Holds(script) || !errors.Is(err, ErrWouldWait) {
		t.Errorf("under a hold that was renewed, a script that names no key gave %v", err)
	}
	go lapse()
	f.check(increment(0))
	if after, _ := f.DB().Hold(2, 0); after.Tenure == before.Tenure {
		t.Errorf("the tenure is %v as before the lapse", after.Tenure)
	}
}

func TestARepairBringsBackNothingThatAWipeOrATrimRemoved(t *testing.T) {
	t.Parallel()
	f, log := start(t, true, 1<<30), key(crdt.TLog, "log")
	f.setMany(100)
	f.checkpoint()
	f.wipeDatabase()
	f.set("kept", "value")
	for ts := range uint64(1000) {
		f.write(log, func(k *crdt.Key, c *crdt.Change) { crdt.TLogInsert(k, c, crdt.Stamped{Time: ts}) })
	}
	f.write(log, func(k *crdt.Key, c *crdt.Change) { crdt.TLogTrim(k, c, 10) })
	want, tables := f.contents(), f.files("rows/*.sst")
	f.check(errors.Join(f.Close(), os.Truncate(tables[0], 100)))
	_, err := Repair(f.opts, false)
	f.check(errors.Join(err, f.open()))
	f.expectContents(f.contents(), want)
}

// The dots of the transaction are used again, in another database.
func TestATransactionThatWasRolledBackDoesNotHoldUpAWipe(t *testing.T) {
	t.Parallel()
	f, failure := start(t, false, 1<<30), errors.New("it fails")
	f.set("key", "value")
	err := f.session.Atomically(Intent{Keys: []crdt.KeyID{key(crdt.Redis, "undone")}, Writes: true, Growth: 1}, func() error {
		return errors.Join(f.putString("undone", "v"), failure)
	})
	if !errors.Is(err, failure) {
		t.Fatalf("the transaction gave %v", err)
	}
	f.check(f.session.Commit())
	cut := f.DB().Frontier()
	f.write(crdt.KeyID{Space: crdt.NewSpace(1, crdt.GCount)}, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 1) })
	_, _, err = f.session.Wipe(0, cut)
	f.check(errors.Join(err, f.session.Commit()))
	f.expectRegisters()
}
