package storage

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
)

const accounts = 200

func account(i int) crdt.KeyID { return key(crdt.MVReg, fmt.Sprint("account", i)) }

// midTransfer returns a node that has accepted, and not begun to apply, a transfer which changes the
// even accounts, deletes the odd ones, and adds to and takes from a set that fills many chunks.
func midTransfer(t *testing.T, disk bool, cacheSize int64) (sender, f *fixture) {
	sender, f = start(t, false, 1<<30), start(t, disk, cacheSize)
	sender.opts.World.StepBytes, f.opts.World.StepBytes = 2000, 2000
	for i := range accounts {
		sender.set(string(account(i).Name), "old")
	}
	sender.check(errors.Join(sender.addMembers("large", 0, 500), sender.session.Commit()))
	f.accept(sender)
	f.merge(toTheEnd)
	for i := 0; i < accounts; i += 2 {
		sender.set(string(account(i).Name), "new")
		sender.remove(account(i + 1))
	}
	sender.check(errors.Join(sender.deleteObject("large"), sender.addMembers("large", 1000, 1700), sender.session.Commit()))
	f.accept(sender)
	return sender, f
}

// readsAsTransferred fails unless a Session finds all of midTransfer's changes.
func readsAsTransferred(session *Session) (err error) {
	defer func() { err = errors.Join(err, session.Commit()) }()
	for i := accounts - 1; i >= 0; i-- {
		k, err := session.Read(account(i))
		if err != nil {
			return err
		}
		if got, want := fmt.Sprintf("%s", crdt.MVRegGet(k)), []string{"[new]", "[]"}[i%2]; got != want {
			return fmt.Errorf("account %d reads %s, want %s", i, got, want)
		}
	}
	k, err := session.Read(key(crdt.Redis, "large"))
	if err != nil {
		return err
	}
	if o := crdt.Open(k, 1); o.Len() != 700 {
		return fmt.Errorf("the large key has %d members, want 700", o.Len())
	}
	return nil
}

func TestATransferAppearsAtOnceAtEveryStep(t *testing.T) {
	for steps := 0; steps < 100; steps += 9 {
		sender, f := midTransfer(t, steps%2 == 0, 1<<20)
		f.merge(steps)
		f.check(readsAsTransferred(f.session))
		f.merge(toTheEnd)
		f.expectContents(f.contents(), sender.contents())
	}
}

func TestClientsAndTheMergeJoinEachKeyOnce(t *testing.T) {
	sender, f := midTransfer(t, true, 8<<10)
	var (
		clients  sync.WaitGroup
		failures [4]error
	)
	for i := range failures {
		clients.Go(func() { failures[i] = readsAsTransferred(f.NewSession()) })
	}
	f.merge(toTheEnd)
	clients.Wait()
	f.check(errors.Join(failures[:]...))
	f.checkpoint()
	f.restart()
	f.expectContents(f.contents(), sender.contents())
}

func TestADeleteAheadOfTheMergeTakesWhatTheTransferBrings(t *testing.T) {
	for _, crash := range []bool{false, true} {
		sender, f := midTransfer(t, true, 1<<20)
		for _, node := range []*fixture{sender, f} {
			node.remove(account(0))
			node.check(errors.Join(node.deleteObject("large"), node.session.Commit()))
		}
		if crash {
			f.kill()
			f.check(f.open())
		}
		f.merge(toTheEnd)
		f.expectContents(f.contents(), sender.contents())
	}
}

func TestAWatchSeesATransferThatHasNotReachedItsKey(t *testing.T) {
	sender, f := start(t, false, 1<<30), start(t, false, 1<<30)
	before, after := f.NewSession(), f.NewSession()
	defer before.Unwatch()
	defer after.Unwatch()
	sender.set("account0", "new")
	f.check(errors.Join(before.Watch(account(0)), before.Commit()))
	f.accept(sender)
	changed := func(session *Session) (changed bool) {
		f.check(session.Atomically(Intent{Keys: session.Watched()}, func() (err error) {
			changed, err = session.Changed()
			return err
		}))
		f.check(session.Commit())
		return changed
	}
	if !changed(before) {
		t.Error("a watch from before the transfer has missed it")
	}
	f.check(errors.Join(after.Watch(account(0)), after.Commit()))
	f.merge(toTheEnd)
	if changed(after) {
		t.Error("a watch that began after the transfer had appeared takes it for a change")
	}
}

func TestWhatNamesNoKeyWaitsForTheMerge(t *testing.T) {
	space := account(0).Space
	for name, count := range map[string]func(*Session) (int64, error){
		"a count": func(s *Session) (int64, error) { return s.Count(space) },
		"a scan": func(s *Session) (int64, error) {
			names, _, err := s.Scan(space, 0, 10*accounts)
			return int64(len(names)), err
		},
		"a transaction": func(s *Session) (n int64, err error) {
			err = s.Atomically(Intent{AnyKey: true}, func() error { n, err = s.Count(space); return err })
			return n, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, f := midTransfer(t, false, 1<<30)
			session := f.NewSession()
			session.SetNoWait(true)
			if n, err := count(session); !errors.Is(err, ErrWouldWait) {
				t.Errorf("during the transfer: %d, %v", n, err)
			}
			session.Unlock()
			session.SetNoWait(false)
			var client sync.WaitGroup
			client.Go(func() {
				n, err := count(session)
				if err = errors.Join(err, session.Commit()); n != accounts/2 || err != nil {
					t.Errorf("got %d keys, %v; want %d", n, err, accounts/2)
				}
			})
			f.merge(toTheEnd)
			client.Wait()
		})
	}
}

func TestAStepNeverReadsAKeyThatItLeftOutAsItWasBeforeTheTransfer(t *testing.T) {
	_, f := midTransfer(t, false, 1<<30)
	err := f.session.Atomically(Intent{Keys: []crdt.KeyID{account(0)}}, func() error {
		_, err := f.session.Read(account(2))
		return err
	})
	f.session.Unlock()
	if !errors.Is(err, ErrLoading) {
		t.Errorf("got %v", err)
	}
}

func TestClientsWaitForATransferWithTooManyKeysToIndex(t *testing.T) {
	sender, f := start(t, false, 1<<30), start(t, false, 1<<30)
	sender.setMany(10)
	x, err := sender.DB().Export(nil)
	f.check(err)
	defer x.Close()
	im, err := f.DB().Import(x.Transfer)
	f.check(err)
	im.index.limit = 5
	f.spool(x, im)
	f.check(im.Accept())

	f.session.SetNoWait(true)
	if _, err := f.session.Read(key(crdt.MVReg, "key9")); !errors.Is(err, ErrWouldWait) || im.index.keys != nil {
		t.Errorf("a read gave %v, with %d keys indexed", err, len(im.index.keys))
	}
	f.session.Unlock()
	f.merge(toTheEnd)
	f.expect("key9", "value")
}

func TestADeleteThatATransferHasDoneRestsOnThatTransfer(t *testing.T) {
	sender, f := midTransfer(t, false, 1<<30)
	f.remove(account(1))
	if got, want := f.session.Written().Vector, sender.DB().Vector(); !got.Covers(want) {
		t.Errorf("WAIT would ask peers for %v, which lacks the delete in %v", got, want)
	}
}

type fullDisk struct{ vfs.FS }

func (fullDisk) Space(string) (free, total int64, err error) { return 0, 1 << 30, nil }

func TestATransferThatAFullDiskStallsIsNamedAsTheCause(t *testing.T) {
	sender, f := midTransfer(t, true, 8<<10)
	roomy := f.opts.World.FS
	f.opts.World.FS = fullDisk{roomy}
	f.disk.measure()
	var err error
	for done := false; !done && err == nil; {
		done, err = f.DB().StepMerge()
	}
	if !errors.Is(err, ErrDiskFull) {
		t.Fatalf("the merge ended with %v", err)
	}
	f.check(readsAsTransferred(f.session))
	if _, err := f.session.Count(account(0).Space); !errors.Is(err, ErrDiskFull) {
		t.Errorf("a count gave %v", err)
	}
	f.session.Unlock()

	f.opts.World.FS = roomy
	f.merge(toTheEnd)
	f.expectContents(f.contents(), sender.contents())
}

func TestAForgetWaitsForRoomToReplayAFinishedTransfer(t *testing.T) {
	sender, f := midTransfer(t, true, 1<<20)
	f.merge(toTheEnd)
	roomy := f.opts.World.FS
	f.opts.World.FS = fullDisk{roomy}
	f.disk.measure()
	if err := f.Reload(); !errors.Is(err, ErrDiskFull) {
		t.Errorf("the forget gave %v", err)
	}
	f.check(readsAsTransferred(f.session))

	f.opts.World.FS = roomy
	f.check(f.Reload())
	f.expectContents(f.contents(), sender.contents())
}

// If the rows could lack both the earlier step and the later one, a replay would take the counter for deleted.
func TestACrashInACheckpointAfterATransferLosesNoIncrement(t *testing.T) {
	counter := key(crdt.GCount, strings.Repeat("a name that makes the key large", 100))
	for steps, finished := 0, false; !finished; steps++ {
		sender, f := start(t, false, 1<<30), start(t, true, 1<<20)
		transferIncrement := func() {
			sender.write(counter, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 5) })
			f.accept(sender)
			f.merge(toTheEnd)
		}
		transferIncrement()
		f.checkpoint()
		transferIncrement()
		f.opts.World.StepBytes = 1 // one row in each transaction
		var err error
		for i := 0; i < steps && !finished; i++ {
			finished, err = f.DB().StepCheckpoint()
			f.check(errors.Join(err, f.DB().rows.Load().Sync()))
		}
		f.kill()
		f.check(f.open())
		k, err := f.session.Read(counter)
		f.check(err)
		if got := crdt.GCountGet(k); got != 10 {
			t.Errorf("after a crash at step %d the counter is %d, want 10", steps, got)
		}
		f.check(f.session.Commit())
	}
}
