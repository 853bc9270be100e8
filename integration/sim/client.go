package sim

import (
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// batch is commands whose replies wait for a commit.
type batch struct {
	saw   holding
	wrote bool
}

// client runs a batch of commands. It may leave the commit for its next turn, so
// that other work finds writes that are applied and not yet logged.
func (n *node) client() {
	if n.batch != nil && !n.commit() {
		return
	}
	if n.chance(0.03) {
		n.audit()
		return
	}
	wrote := false
	n.lapseHolds()
	for range oneOf(n.run, 1, 1, 2, 5) {
		switch key := pick(n.run, n.plan.keys); {
		case n.chance(0.2) || n.full():
			n.read(key)
		case n.chance(n.plan.wipeRate):
			n.beginFlushDB()
			n.read(key) // a batch that had not looked at the data would promise nothing about it
		case n.chance(n.plan.transactionRate):
			wrote = n.transact() || wrote
		default:
			wrote = n.write(key, n.newCommand(key)) || wrote
		}
		if !n.up() {
			return
		}
	}
	if n.flushing != nil && !n.full() {
		wrote = n.flushDB() || wrote
	}
	if !n.up() {
		return
	}
	n.session.Unlock()
	n.batch = (&batch{n.holding(), wrote})
	if n.chance(0.8) {
		n.commit()
	}
}

// commit is where a node makes its promise: all that it has acknowledged or shown
// survives a kill, and under --fsync always a write survives power loss.
func (n *node) commit() bool {
	b, err := n.batch, n.session.Commit()
	n.batch = nil
	n.logf("commits, error: %v", err)
	switch {
	case !n.survived("a commit", err):
	case err != nil:
		n.tally[failedCommits]++
	case b.wrote || !n.faulty: // reads are answered even if the log cannot be written
		n.saved.promise(b.saw, b.wrote && n.opts.FsyncAlways)
	}
	return n.up()
}

// write runs one command, and reports whether the node took it.
func (n *node) write(key oracle.Key, command oracle.Command) bool {
	intent := storage.Intent{Keys: []crdt.KeyID{keyID(key)}, Writes: true}
	if !removes(command.Verb) {
		intent.Growth = 1
	}
	run, withdraw := n.undoable(func() error { return n.attempt(key, command, crdt.Object{}) })
	err := n.session.Briefly(run)
	if errors.Is(err, storage.ErrSlow) {
		err = n.session.Slowly(intent, run)
	}
	if err != nil {
		withdraw()
	}
	return n.conclude(err, key)
}

// undoable wraps a function that storage may call several times, so that the oracle hears only of
// the last call. withdraw has it forget that too.
func (n *node) undoable(writes func() error) (run func() error, withdraw func()) {
	first, had := len(n.writes), n.has
	withdraw = func() {
		if len(n.writes) > first {
			n.logf("rolls back")
			n.tally[rolledBack]++
			n.history.Withdraw(first)
			n.writes, n.has = n.writes[:first], had
		}
	}
	return func() error { withdraw(); return writes() }, withdraw
}

// attempt runs one command and tells the oracle. It may be part of an atomic step.
func (n *node) attempt(key oracle.Key, command oracle.Command, source crdt.Object) error {
	apply := n.session.Write
	if removes(command.Verb) {
		apply = n.session.Shrink
	}
	var (
		edit crdt.Edit
		seen oracle.Writes
	)
	err := apply(keyID(key), func(k *crdt.Key, change *crdt.Change) (err error) {
		origin := change.Edit(keyID(key)).First.Origin
		if origin != n.db.Origin() {
			n.besideDraft()
		}
		seen, _ = n.check(key, k)
		if key.Type != oracle.Redis {
			err = perform(key.Type, command, k, change)
		} else {
			command.Clock, command.Writer, command.Level2 = clockAt(n.session.Now()), uint64(origin)+change.Generation<<32, change.Level2
			if command.Kind == oracle.Listed {
				command.Elements = n.chooseElements(command, crdt.Open(k, n.session.Now()))
			}
			err = errUndecidable
			if !n.history.Ties(key, command, seen) {
				err = performOnObject(command, k, change, source)
			}
		}
		edit = change.Edit(keyID(key))
		return err
	})
	if err == nil {
		n.recordWrite(key, command, seen, edit)
	}
	return err
}

// besideDraft does what can come in the middle of a slow write, since that holds no lock.
// A failure is left for the next call of survived.
func (n *node) besideDraft() {
	n.tally[drafts]++
	for n.chance(0.6) {
		_, _ = n.db.StepCheckpoint()
	}
}

// errUndecidable withholds a command whose result the oracle could not tell, because of a tie in time.
var errUndecidable = errors.New("the oracle cannot decide")

// conclude reads the keys that a write or a step was for, and reports whether the node took it.
func (n *node) conclude(err error, keys ...oracle.Key) bool {
	took := err == nil
	if errors.Is(err, errUndecidable) {
		n.tally[withheldWrites]++
		err = nil
	} else if n.excuses(err) || n.disk == nil && errors.Is(err, storage.ErrOutOfMemory) {
		n.tally[refusedWrites]++
		n.logf("refuses a write to %v", keys)
		err = nil
	}
	return n.survived("a write", err) && !slices.ContainsFunc(keys, func(key oracle.Key) bool { return n.read(key) == nil }) && took
}

// full keeps room in the history for a step, and for the deletes and sweeps that end a run.
func (r *run) full() bool { return len(r.writes) > oracle.MaxWrites-10-3*emptyTries*len(r.plan.keys) }

func (n *node) recordWrite(key oracle.Key, command oracle.Command, seen oracle.Writes, edit crdt.Edit) {
	id, effective := n.history.Record(key, command, seen)
	w := write{node: n.index, key: key, command: command, epoch: n.db.Epoch(), past: n.holding().writes}
	if edit.Count > 0 {
		w.last = crdt.Dot{Origin: edit.First.Origin, Seq: edit.First.Seq + edit.Count - 1}
		n.has.Add(id)
	}
	n.writes = append(n.writes, w)
	n.tally[writes]++
	if n.merge != nil {
		n.tally[midMergeWrites]++
	}
	if n.trace != nil {
		n.logf("makes %s, up to dot %x", n.describeWrite(id), w.last)
	}
	if effective && edit.Count == 0 {
		n.fail(Value, "%s ignored %s", n.name, n.describeWrite(id))
	}
}

// read checks a key and returns its value, or nil if the node is down afterwards.
func (n *node) read(key oracle.Key) *oracle.Value {
	var value oracle.Value
	err := n.session.Atomically(storage.Intent{Keys: []crdt.KeyID{keyID(key)}}, func() error {
		k, err := n.session.Read(keyID(key))
		if err == nil {
			_, value = n.check(key, k)
		}
		return err
	})
	if !n.survived("a read", err) {
		return nil
	}
	return &value
}

// check compares a key with the oracle's, and returns the writes that it reflects.
// A transfer counts in whole from the instant when it is accepted.
func (n *node) check(key oracle.Key, k *crdt.Key) (oracle.Writes, oracle.Value) {
	n.tally[reads]++
	got, view := valueOf(key.Type, k), n.holding().writes
	want := n.expected(key, view, got)
	switch {
	case got.Equal(want) && key.Type == oracle.Redis:
		n.seeOrder(elementNames(crdt.Open(k, 0)))
		now := n.session.Now()
		o := crdt.Open(k, now)
		if o.Kind == crdt.Hash && !showsLiveFields(&o, want.At(clockAt(now)).Items) {
			n.fail(Value, "%s holds %v as %v, and shows other fields at %d", n.name, key, want, now.UnixMilli())
		}
		if shown := o.Kind != crdt.None; shown != want.Live(clockAt(now)) {
			n.fail(Value, "%s holds %v as %v, and showing it at %d is %t", n.name, key, want, now.UnixMilli(), shown)
		} else if want.Exists && !shown {
			n.tally[expiredReads]++
		}
	case !got.Equal(want):
		n.fail(Value, "%s shows %v as %v, not %v", n.name, key, got, want)
	}
	return view, got
}
