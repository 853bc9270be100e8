package node

import (
	"context"

	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// dataPlane is the node's data as the control plane may touch it.
type dataPlane struct{ n *Node }

func (d dataPlane) Epoch() uint64 { return d.n.store.DB().Epoch() }

func (d dataPlane) Keys() int64 { return d.n.store.DB().Keys() }

func (d dataPlane) ClientKeys() int64 { return d.n.store.DB().ClientKeys() }

func (d dataPlane) Advance(epoch uint64, onlyIfEmpty bool) (bool, error) {
	from := d.Epoch()
	dropped, ok, err := d.n.store.Advance(epoch, onlyIfEmpty)
	if ok && from < epoch {
		d.n.log.Info("flushed: dropped all data of the old epoch", "keys", dropped, "old_epoch", from, "epoch", epoch)
	}
	return ok, err
}

func (d dataPlane) Discard(epoch uint64) (bool, error) { return d.n.store.Discard(epoch) }

func (d dataPlane) Level() raftfsm.Level { return raftfsm.Level(d.n.store.Format()) }

func (d dataPlane) RaiseLevel(level raftfsm.Level) error {
	return d.n.store.RaiseFormat(storage.Format(level))
}

func (d dataPlane) Leaving(ctx context.Context) {
	if d.n.replicas.Leave(ctx) != nil {
		d.n.log.Warn("stopping with writes that no peer has confirmed; any that none has are lost")
	}
}
