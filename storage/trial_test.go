package storage

import (
	"errors"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// tryToSet returns a Trial that has set a register.
func (f *fixture) tryToSet(name, value string) *Trial {
	f.t.Helper()
	id := key(crdt.MVReg, name)
	trial, err := f.DB().Try(7, Intent{Keys: []crdt.KeyID{id}})
	f.check(err)
	f.check(runCommand(trial.Session(), id, func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, []byte(value)) }))
	return trial
}

func TestATrialShowsOnlyOnceItsFrameIsApplied(t *testing.T) {
	f := start(t, false, 1<<20)
	f.set("k", "old")
	f.tryToSet("k", "called off").Close()
	trial := f.tryToSet("k", "new")
	defer trial.Close()
	f.expect("k", "old")
	frame := trial.Frame()
	frame.Deps = trial.Seen()
	_, err := f.DB().Apply(&frame, frame.Append(nil))
	f.check(err)
	f.expect("k", "new")
}

func TestOnlyALoneWriterWaitsForATrialOfItsKey(t *testing.T) {
	f := start(t, false, 1<<20)
	set := func(name string, alone bool) error {
		f.session.SetNoWait(true)
		f.session.SetAlone(alone)
		return f.try(key(crdt.MVReg, name), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, []byte("v")) })
	}
	trial := f.tryToSet("tried", "v")
	if err := set("tried", true); !errors.Is(err, ErrWouldWait) {
		t.Errorf("a lone writer of the Trial's key got %v", err)
	}
	f.check(errors.Join(set("other", true), set("tried", false)))
	trial.Close()
	f.check(set("tried", true))
}
