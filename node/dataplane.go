package node

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/node/internal/jobs/epochs"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// dataPlane is the node's data as the control plane may touch it.
type dataPlane struct{ n *Node }

func (d dataPlane) Epoch() uint64 { return d.n.store.DB().Epoch() }

func (d dataPlane) Keys() int64 { return d.n.store.DB().Keys() }

func (d dataPlane) ClientKeys() int64 { return d.n.store.DB().ClientKeys() }

func (d dataPlane) HoldsImages() bool { return len(d.n.store.Images()) > 0 }

func (d dataPlane) Advance(epoch uint64, beginning raftfsm.Beginning, onlyIfEmpty bool) (bool, error) {
	from, keys := d.Epoch(), d.ClientKeys()
	if from >= epoch {
		return true, nil
	}
	if beginning.Epoch == epoch {
		return d.advanceFrom(beginning, onlyIfEmpty)
	}
	ok, err := d.n.store.Advance(epoch, onlyIfEmpty)
	if ok {
		kept := slices.ContainsFunc(d.n.store.Images(), func(image storage.Image) bool { return image.Name == storage.KeptName(from) })
		d.n.log.Info("flushed: dropped all data of the old epoch", "keys", keys, "old_epoch", from, "epoch", epoch, "kept_for_unflush", kept)
	}
	return ok, err
}

func (d dataPlane) advanceFrom(beginning raftfsm.Beginning, onlyIfEmpty bool) (ok bool, err error) {
	store, start, from := d.n.store, epochs.StartOf(beginning), d.Epoch()
	if onlyIfEmpty && d.Keys() > 0 && !store.TakesIn(start) {
		return false, nil
	}
	readiness, err := store.Prepare(context.Background(), start)
	if err != nil {
		return false, err
	}
	advance := func() (err error) {
		ok, err = store.AdvanceFrom(beginning.Epoch, start, onlyIfEmpty)
		return err
	}
	if readiness.MustFill {
		err = d.n.fill.Again(advance)
	} else {
		err = advance()
	}
	if ok {
		d.n.log.Info("began an epoch with data in it", "from", start.Image, "had_that_data", readiness.HasImage,
			"keeps_later_writes", start.Merges, "keys", d.ClientKeys(), "old_epoch", from, "epoch", beginning.Epoch)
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
