package sim

import (
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/integration/internal/simdisk"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// node is one machine, which outlives the processes that run on it.
type node struct {
	*run
	index  int
	name   string
	member raftfsm.Member
	opts   storage.Options
	skew   time.Duration // of the wall clock
	wire   *wire
	links  []link // to each node, by index

	disk   *simdisk.Disk // nil if the node is memory-only
	saved  durable
	blank  backup // of the new disk
	backup backup

	unlogged oracle.Writes // that it had not acknowledged when it left an epoch on a faulty disk

	fate        ending // what happens when the disk halts
	downUntil   time.Duration
	faultyUntil time.Duration
	faulty      bool // the disk has been full or failing, and the node has not tidied since

	process
}

// process is all that a crash takes. It is zero while the node is down.
type process struct {
	store    *storage.Store
	replica  *replication.Replica
	receiver *replication.Receiver
	senders  []*replication.Sender // by the peer's index; nil while it is not connected
	nextTick time.Time
	state    raftfsm.State
	entries  int // of the control log, fed to state

	session  *storage.Session
	batch    *batch // done and not yet committed
	stuck    bool   // a switch of epochs has failed, and until it is tried again clients would wait
	pass     *pass  // of the sweep
	flushing *flushing
	sight
}

func (r *run) newNode(index int) *node {
	n := &node{run: r, index: index, name: fmt.Sprintf("n%d", index), wire: newWire(), links: make([]link, r.plan.nodes)}
	n.opts = r.newOptions(n.name)
	n.opts.Log = slog.New(logWatcher{n})
	n.opts.World = &storage.World{
		Now:    func() time.Time { return r.now().Add(n.skew) },
		Random: r.random.Uint64, StepBytes: oneOf(r, 64, 256, 2<<10, 64<<10), Work: oneOf(r, 1, 8, 1<<14),
	}
	if n.opts.Dir != "" {
		n.disk = simdisk.New(r.random, n.name)
		n.opts.World.FS, n.opts.World.OpenRows = n.disk, n.disk.OpenRows
		n.blank.image = n.disk.Image()
		n.backup = n.blank
	}
	n.logf("disk=%t fsync-always=%t cache=%d retention=%d step=%d",
		n.disk != nil, n.opts.FsyncAlways, n.opts.CacheSize, n.opts.LogRetention, n.opts.World.StepBytes)
	return n
}

func (n *node) up() bool { return n.store != nil && n.failed == nil }

func (n *node) halted() bool { return n.disk != nil && n.disk.Halted() }

func (n *node) logf(format string, args ...any) {
	if n.trace != nil {
		n.run.logf(n.name+" "+format, args...)
	}
}

// survived follows each call into the product. It ends the process if its disk
// halted during the call, and otherwise accepts no error but a full or failing disk's.
func (n *node) survived(what string, err error) bool {
	switch {
	case n.halted():
		n.tally[ioCrashes]++
		n.logf("dies during %s", what)
		n.stop(n.fate)
	case err != nil && !n.excuses(err):
		n.fail(Health, "%s: %s failed: %v", n.name, what, err)
	case n.stuck:
		n.stop(kill)
	}
	return n.up()
}

func (n *node) excuses(err error) bool {
	return n.faulty && (errors.Is(err, storage.ErrDiskFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EIO))
}

// turn runs, in a random order, some of the jobs that a real node's goroutines would.
func (n *node) turn(busy bool) {
	if n.faulty && n.elapsed >= n.faultyUntil {
		n.mendDisk()
	}
	if !n.up() && n.elapsed >= n.downUntil {
		n.restart()
	}
	const jobs = 8
	p, first, stride := &n.plan, n.random.IntN(jobs), oneOf(n.run, 1, 3, 5, 7)
	for i := 0; i < jobs && n.up(); i++ {
		job := (first + i*stride) % jobs
		switch {
		case job == 0:
			n.receive()
		case job == 1:
			n.serve()
		case job == 2 && !n.now().Before(n.nextTick):
			n.tick()
		case job == 3 && n.merge != nil && n.chance(p.mergeRate):
			n.stepMerge()
		case job == 4 && busy && n.chance(p.clientRate):
			n.client()
		case job == 5 && n.chance(raiseRate):
			n.raiseFormat()
		case job == 5 && n.chance(p.controlRate):
			n.applyEntry()
		case (job == 3 || job == 4) && busy && n.index == 0 && n.chance(p.sweepRate):
			n.sweep()
		case job == 6 && n.chance(p.tidyRate):
			n.tidy()
		case job == 6 && n.chance(p.imageRate):
			n.tendImages()
		case job == 6 && n.chance(p.snapshotRate):
			n.useSnapshot()
		case job == 6 && n.disk != nil && n.chance(p.backupRate):
			n.takeBackup()
		case job == 7 && n.disk != nil && n.chance(p.syncRate):
			n.sync()
		case job == 7 && n.disk != nil && n.chance(p.checkpointRate):
			n.checkpoint()
		}
	}
}

func (n *node) tick() {
	n.nextTick, _ = n.receiver.Tick(n.now())
	if n.survived("a tick", nil) {
		n.observe()
	}
}

func (n *node) tidy() {
	n.logf("tidies")
	// A real node also syncs each second, which ends a failure of the last sync. An open batch may yet hear of that failure.
	if n.faulty && n.diskIsSound() && n.batch == nil {
		n.faulty = false
		if !n.sync() {
			return
		}
	}
	if n.survived("tidying", n.store.Tidy()) && n.chance(0.3) {
		n.purge()
	}
}

func (n *node) stepMerge() {
	done, err := n.db.StepMerge()
	n.transferMoved = n.elapsed
	n.logf("merges: done=%t", done)
	if !n.survived("a merge", err) || !done {
		return
	}
	n.receiver.Hurry()
	n.nextTick = time.Time{}
	n.observe()
	if n.chance(0.5) {
		n.audit()
	}
}

func (n *node) sync() bool {
	n.logf("syncs")
	err := n.db.Sync()
	if n.survived("a sync", err) && err == nil {
		n.saved.promise(n.holding(), true)
	}
	return n.up()
}

func (n *node) checkpoint() {
	for range 1 + n.random.IntN(4) {
		done, err := n.db.StepCheckpoint()
		n.logf("checkpoints: done=%t", done)
		if !n.survived("a checkpoint", err) {
			return
		}
		if done {
			n.tally[checkpoints]++
			return
		}
	}
}
