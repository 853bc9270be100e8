package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	probeEvery = 2 * time.Second
	stuckAfter = 15 * time.Second // a disk that takes this long over a probe has failed
)

var (
	errForeignState = errors.New("now belongs to another node")
	errStuck        = errors.New("the disk under its control folder does not answer")
)

// folder watches the storage under the control folder. It takes the node out of
// Raft when that fails or goes away, and brings it back once that is safe.
// Only stuck may be called without the lifecycle's lock.
type folder struct {
	ledger  *ledger
	notices *notices
	raft    *server
	log     *slog.Logger

	file    *consensus.File // nil while the node has no Raft file in use
	probed  time.Time
	tending atomic.Pointer[time.Time] // when the call to tend that is under way began
}

// hold takes hold of the Raft file that the node's record names.
func (f *folder) hold() (err error) {
	if path := f.ledger.now.Load().raftPath(f.ledger.dir); path != "" && f.file == nil {
		f.file, err = consensus.Hold(path)
	}
	return err
}

// release lets go of a Raft file that the node has finished with.
func (f *folder) release() {
	if f.file != nil {
		_ = f.file.Close() // it was only read, or has been synced
		f.file = nil
	}
}

// stuck reports whether the disk has kept tend waiting for too long.
func (f *folder) stuck() bool {
	since := f.tending.Load()
	return since != nil && time.Since(*since) > stuckAfter
}

// tend is called on every heartbeat of a member. start runs a Raft server on a store.
func (f *folder) tend(start func(*consensus.Store) error) {
	if f.ledger.dir == "" {
		return
	}
	f.tending.Store(new(time.Now()))
	defer f.tending.Store(nil)

	probe := time.Since(f.probed) >= probeEvery
	failure := f.checkRaft(probe)
	if failure == nil && !probe && f.raft.Load() != nil {
		return
	}
	f.probed = time.Now()
	barred := f.checkState(failure)
	if failure != nil || f.raft.Load() == nil {
		f.revive(failure, barred, start)
	}
}

// checkRaft returns why the Raft server must not go on, if there is a reason.
func (f *folder) checkRaft(probe bool) error {
	if err := f.hold(); err != nil {
		return err
	}
	if err := f.file.InPlace(); err != nil {
		return err
	}
	raft := f.raft.Load()
	switch {
	case raft == nil:
		return nil
	case probe:
		return f.file.Probe(raft)
	default:
		return raft.Failure()
	}
}

// checkState has the ledger write the state file again if it is missing, damaged or
// old. It returns why nothing may be written to the folder, if it is not this node's.
func (f *folder) checkState(raftFailure error) (barred error) {
	now, path := f.ledger.now.Load(), filepath.Join(f.ledger.dir, recordName)
	stored, err := readRecord(path)
	switch {
	case err == nil && stored.Self.ID != now.Self.ID, errors.Is(err, raftfsm.ErrNewer):
		barred = fmt.Errorf("%s %w", path, errForeignState)
	case errors.Is(err, os.ErrNotExist) && errors.Is(raftFailure, consensus.ErrMoved):
		barred = raftFailure // what is at the path now may be the bare mount point
	}
	f.ledger.review(barred, err == nil && stored.State.Revision >= now.State.Revision)
	return barred
}

// revive replaces a Raft server that has failed or is missing. A failure is reported
// even if it is mended at once, so that a disk that keeps failing stays in status.
func (f *folder) revive(failure, barred error, start func(*consensus.Store) error) {
	if raft := f.raft.Swap(nil); raft != nil {
		_ = raft.Close() // failure says what is wrong with its store
	}
	err := barred
	if err == nil {
		err = f.restart(start)
	}
	if cause := cmp.Or(err, failure); cause != nil {
		f.notices.raise("raft", f.failing(health.TakePartInRaft, cause))
	}
	if err == nil {
		f.log.Debug("this node takes part in Raft again")
	}
}

func (f *folder) restart(start func(*consensus.Store) error) error {
	if err := f.hold(); err != nil {
		return err
	}
	store, err := f.file.Reopen()
	if err != nil {
		return err
	}
	return start(store)
}

// failing describes a task that the folder's storage has kept the node from.
func (f *folder) failing(task health.ControlTask, cause error) health.ControlFailing {
	now := f.ledger.now.Load()
	fact := health.ControlFailing{Task: task, Cause: cause.Error(), Voter: now.State.IsVoter(now.Self.ID)}
	switch {
	case errors.Is(cause, consensus.ErrMoved), errors.Is(cause, errForeignState):
		fact.Fault = health.FolderMoved
	case errors.Is(cause, raftfsm.ErrDamaged):
		fact.Fault = health.FolderDamaged
	}
	return fact
}
