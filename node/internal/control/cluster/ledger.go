package cluster

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// ledger holds what this node knows to be committed, whether it came from Raft
// or from a peer. Within one cluster it only moves forward, and it brings the
// data to an epoch before it publishes that epoch.
type ledger struct {
	dir       string
	data      Data
	log       *slog.Logger
	onMembers func() // after the cluster, its members or this node's part in it changed

	now      atomic.Pointer[standing]
	view     atomic.Pointer[View]
	leaving  atomic.Bool // the coming removal is the node's own wish
	entering atomic.Bool // the node is a member, and has yet to start its Raft server

	mu      sync.Mutex // orders all changes
	dirty   bool       // the file is behind
	barred  error      // why the file must not be written: the folder at its path is not this node's
	changed chan struct{}
}

func newLedger(dir string, data Data, log *slog.Logger) *ledger {
	l := &ledger{dir: dir, data: data, log: log, changed: make(chan struct{})}
	l.now.Store(&standing{outdated: make(chan struct{})})
	l.view.Store(&View{})
	return l
}

// load publishes the record that the node starts with, and leaves the data alone.
func (l *ledger) load(rec record) {
	if rec.joined() {
		// The file may lag the data by the flushes of one heartbeat.
		rec.Epoch = max(rec.Epoch, l.data.Epoch())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish(standing{record: rec})
}

// replace durably makes rec the record, of another cluster or of none. It
// returns false if that needs a lower epoch, or empty is set, and keys are held.
func (l *ledger) replace(rec record, empty bool) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if empty || (rec.joined() && l.data.Epoch() > rec.Epoch) {
		if ok, err := l.data.Discard(rec.Epoch); err != nil || !ok {
			return false, err
		}
	}
	if err := rec.write(l.dir); err != nil {
		return false, fmt.Errorf("save the control state: %w", err)
	}
	l.dirty, l.barred = false, nil
	next := standing{record: rec}
	l.follow(&next)
	l.publish(next)
	return true, nil
}

// adopt takes over a committed state of this cluster, if it is newer.
func (l *ledger) adopt(state raftfsm.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.now.Load()
	if !before.joined() || state.ClusterID != before.State.ClusterID || state.Index <= before.State.Index {
		return
	}
	next := *before
	next.State = state
	next.reach(era{state.Epoch, state.Beginning})
	l.commit(next)
	l.logMembers(before, &next)
}

func (l *ledger) adoptEra(clusterID string, e era) {
	if known := l.now.Load().era(); known.later(e) == known {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next := *l.now.Load(); next.active() && next.State.ClusterID == clusterID && next.era().later(e) != next.era() {
		next.reach(e)
		l.commit(next)
	}
}

// supersede fences the node, also across restarts, because its cluster was recovered without it.
func (l *ledger) supersede(clusterID string, by successor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.now.Load()
	if next.State.ClusterID != clusterID || next.leftBehind() {
		return
	}
	next.Target, next.Contacts = by.Cluster, []string{by.Addr}
	l.commit(next)
	l.log.Error(health.Describe(next.recovery()))
}

// settle moves data that is behind its epoch, if that has become possible.
func (l *ledger) settle() {
	l.change(l.follow)
}

// halt ends the node's part in the cluster until it restarts.
func (l *ledger) halt(why health.Notice) {
	l.change(func(s *standing) {
		if s.halt == nil {
			s.halt = why
			l.log.Error(health.Describe(why))
		}
	})
}

// await says what an unjoined node lacks.
func (l *ledger) await(what health.NotJoined) {
	l.change(func(s *standing) { s.waiting = what })
}

func (l *ledger) change(edit func(*standing)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.now.Load()
	edit(&next)
	l.publish(next)
}

// commit writes the file at once only if the change has no other durable trace that a node without a quorum
// could read. An epoch has one: the data. But the data does not say how its epoch began, so that is written first.
func (l *ledger) commit(next standing) {
	before := l.now.Load()
	saved := next.Beginning != before.Beginning && l.write(&next.record) == nil
	l.follow(&next)
	l.dirty = !saved
	urgent := next.State.Revision != before.State.Revision || next.Target != before.Target || next.Beginning != before.Beginning
	if !saved && (urgent || next.fence != nil && next.Epoch != before.Epoch) {
		if err := l.write(&next.record); err != nil {
			l.log.Error("cannot save the control state; trying again", "error", err)
		}
	}
	l.publish(next)
}

// follow brings the data to the epoch of s, or fences s. A removed node keeps
// its data whatever happens in the cluster.
func (l *ledger) follow(s *standing) {
	held := l.data.Epoch()
	if !s.active() || held >= s.Epoch {
		s.fence = nil
		return
	}
	var fence health.Notice = health.HoldsFlushedData{Epoch: held}
	ok, err := l.data.Advance(s.Epoch, s.Beginning, !s.Self.AllowFlush)
	switch {
	case err != nil:
		fence = health.FlushFailed{Cause: err.Error()}
	case ok:
		fence = nil
	}
	if fence != nil && fence != s.fence {
		l.log.Error(health.Describe(fence), "epoch", s.Epoch)
	}
	s.fence = fence
}

func (l *ledger) save() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(&l.now.Load().record)
}

// sync writes the changes that commit put off.
func (l *ledger) sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dirty {
		return nil
	}
	return l.write(&l.now.Load().record)
}

// Saved returns the control state once this node's file holds it, and View shows it.
func (c *Cluster) Saved() (raftfsm.State, error) {
	state, _ := c.Control()
	return state, c.ledger.sync()
}

func (l *ledger) write(rec *record) error {
	err := l.barred
	if err == nil {
		err = rec.write(l.dir)
	}
	l.dirty = err != nil
	return err
}

// review takes what a look at the file has found. Unless all is well, and the folder can
// be written, the file counts as behind: sync then mends it, or says why it cannot.
func (l *ledger) review(barred error, intact bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.barred = barred
	if barred != nil || !intact || probeRecord(l.dir) != nil {
		l.dirty = true
	}
}

func (l *ledger) publish(next standing) {
	next.outdated = make(chan struct{})
	before := l.now.Swap(&next)
	defer close(before.outdated)
	if view := next.view(); !view.same(l.view.Load()) {
		outdated := l.changed
		l.changed = make(chan struct{})
		view.Changed = l.changed
		l.view.Store(view)
		close(outdated)
	}
	if before.State.ClusterID != next.State.ClusterID || before.State.Revision != next.State.Revision ||
		before.halt != next.halt || before.Target != next.Target {
		l.onMembers()
	}
}

func (l *ledger) logMembers(before, after *standing) {
	if before.State.Revision == after.State.Revision {
		return
	}
	for _, m := range after.State.Members {
		if !before.State.Has(m.ID) {
			l.log.Info("a member joined", "name", m.Name, "addr", m.Addr)
		}
	}
	for _, m := range before.State.Members {
		switch {
		case after.State.Has(m.ID):
		case m.ID != after.Self.ID:
			l.log.Info("a member is no longer in the cluster", "name", m.Name, "addr", m.Addr)
		case !l.leaving.Load():
			l.log.Warn("this node was removed from its cluster and no longer serves data; " + rejoinWayOut)
		}
	}
}
