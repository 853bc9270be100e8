package archive

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

const (
	scratchCache = 128 << 20
	scratchFloor = 16 << 20
)

// Scratch is the data of one moment, in a database of its own.
type Scratch struct {
	store *storage.Store
	dir   string
	// Vector is all the writes that the moment holds.
	Vector crdt.Vector
}

// Rebuild reads and checks all the files that the moment needs, and keeps the data
// in a new folder under parent, or else under the system's temporary one. Close the Scratch.
func (p *Point) Rebuild(ctx context.Context, parent string) (*Scratch, error) {
	dir, err := os.MkdirTemp(parent, "sluice-restore-")
	if err != nil {
		return nil, fmt.Errorf("%w; name a folder with --scratch-dir", err)
	}
	store, err := storage.Open(storage.Options{Dir: dir, CacheSize: scratchCache, LogRetention: scratchCache, MinFreeDisk: scratchFloor})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s := &Scratch{store: store, dir: dir}
	if _, err = store.Advance(p.chain.epoch, false); err == nil {
		builder := &scratchBuilder{db: store.DB()}
		s.Vector, err = p.Read(ctx, builder)
		if builder.snapshot != nil {
			builder.snapshot.Abort()
		}
	}
	switch {
	case err == nil:
		return s, nil
	case errors.Is(err, storage.ErrDiskFull):
		err = fmt.Errorf("there is no room to rebuild the data in %s; name a larger disk with --scratch-dir", dir)
	}
	return nil, errors.Join(err, s.Close())
}

// scratchBuilder is the Builder of a Scratch.
type scratchBuilder struct {
	db       *storage.DB
	snapshot *storage.Import // nil once that is whole
}

func (b *scratchBuilder) Begin(_ context.Context, vector crdt.Vector, clock crdt.Time) (err error) {
	b.db.Retain(nil)
	b.snapshot, err = b.db.Import(storage.Transfer{Epoch: b.db.Epoch(), Vector: vector, Clock: clock})
	return err
}

func (b *scratchBuilder) AddChunks(_ context.Context, records []byte) error {
	return codec.EachRecord(records, b.snapshot.Add)
}

func (b *scratchBuilder) Step(context.Context) (keys int64, done bool, err error) {
	if whole := b.snapshot; whole != nil {
		b.snapshot = nil
		return 0, false, whole.Accept()
	}
	done, err = b.db.StepMerge()
	return b.db.Keys(), done, err
}

func (b *scratchBuilder) AddFrames(_ context.Context, records []byte) error {
	err := codec.EachRecord(records, func(encoded []byte) error {
		frame, err := crdt.DecodeFrame(encoded)
		if err == nil {
			_, err = b.db.Apply(&frame, encoded)
		}
		return err
	})
	return errors.Join(err, b.db.WriteLog())
}

// Each calls visit with every key that exists. Both arguments last for the call.
func (s *Scratch) Each(ctx context.Context, visit func(crdt.KeyID, *crdt.Key) error) error {
	snapshot, err := s.store.DB().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.Each(func(id crdt.KeyID, k *crdt.Key) error {
		if ctx.Err() != nil || !k.Exists() {
			return ctx.Err()
		}
		return visit(id, k)
	})
}

// Has reports whether a key exists.
func (s *Scratch) Has(id crdt.KeyID) (bool, error) {
	session := s.store.NewSession()
	defer session.Unlock()
	k, err := session.Read(id)
	return err == nil && k.Exists(), err
}

// Close removes the data.
func (s *Scratch) Close() error {
	// Ending the epoch drops its rows, where closing would first write them out.
	_, _ = s.store.Advance(s.store.DB().Epoch()+1, false)
	_ = s.store.Close() // nothing in it is wanted
	return os.RemoveAll(s.dir)
}
