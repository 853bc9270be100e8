// Package epochs owns the epochs that begin from something, and the images that they begin from: unflush,
// fixtures, the switch of a staged restore, and the purge.
// It may import cluster, replicas, admin, raftfsm, storage, crdt and the packages under internal.
//
// Each member has its own images, and the control state has only their names. So every such reset has three steps:
// the members stage the image beside their live data, one Raft entry makes them switch, and then those that
// lacked some of it get that from the others by anti-entropy.
package epochs

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// Config is what an Epochs is made from. Every field is required.
type Config struct {
	Cluster   *cluster.Cluster
	Store     *storage.Store
	Replicas  *replicas.Replicas
	Retention time.Duration // as in storage.Options
	Log       *slog.Logger
}

// Epochs is one node's part in that.
type Epochs struct {
	Config
	janitor janitor
	saving  sync.Mutex // a call that comes twice must not save one image twice at once
	stop    func()
}

// New registers the calls with a cluster that has yet to start.
func New(config Config) *Epochs {
	state, _ := config.Cluster.Control()
	e := &Epochs{Config: config, janitor: janitor{Config: config, started: time.Now(), oldPurge: state.PurgedAt, turn: make(chan struct{}, 1)}}
	if beginning := e.Cluster.Beginning(); beginning.Epoch == e.Store.DB().Epoch() {
		e.Store.Continue(beginning.Epoch, StartOf(beginning))
	}
	cluster.Handle(e.Cluster, methodHoldings, e.holdings)
	cluster.Handle(e.Cluster, methodStage, e.stage)
	cluster.Handle(e.Cluster, methodSave, e.save)
	cluster.Handle(e.Cluster, methodDrop, e.drop)
	cluster.Handle(e.Cluster, methodErase, e.erase)
	return e
}

// Start begins to drop the images that the control state no longer wants.
func (e *Epochs) Start() { e.stop = concurrent.Start(e.janitor.run) }

// Close ends what Start began.
func (e *Epochs) Close() {
	if e.stop != nil {
		e.stop()
	}
}

// StartOf puts a Beginning in storage's terms.
func StartOf(b raftfsm.Beginning) storage.Start {
	return storage.Start{Image: b.Source.Image(), Merges: b.Source.Merges, Since: b.Since}
}

// image returns one of this node's, if it has it.
func (e *Epochs) image(name string) (storage.Image, bool) {
	all := e.Store.Images()
	if i := slices.IndexFunc(all, func(image storage.Image) bool { return image.Name == name }); i >= 0 {
		return all[i], true
	}
	return storage.Image{}, false
}

// retried reports whether a request has been committed before.
func (e *Epochs) retried(by admin.Caller) bool {
	state, _ := e.Cluster.Control()
	_, done := state.Receipt(by.RequestID)
	return done
}
