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
	s := &Scratch{store, dir}
	err = p.rebuild(ctx, store)
	switch {
	case err == nil:
		return s, nil
	case errors.Is(err, storage.ErrDiskFull):
		err = fmt.Errorf("there is no room to rebuild the data in %s; name a larger disk with --scratch-dir", dir)
	case errors.As(err, new(fault)):
		err = fmt.Errorf("%w. Replace it from a copy, or move it away and see what `sluice backup describe` still offers", err)
	}
	return nil, errors.Join(err, s.Close())
}

func (p *Point) rebuild(ctx context.Context, store *storage.Store) error {
	log, err := p.log(ctx)
	if err != nil {
		return err
	}
	if _, err := store.Advance(p.chain.epoch, false); err != nil {
		return err
	}
	db, b := store.DB(), p.chain.base
	db.Retain(nil)
	done, total := int64(0), b.size+totalSize(b.parts)+totalSize(log)
	read := func(files []file, use func(content) error) error {
		for f, err := range p.catalog.fetchAll(ctx, files) {
			if err == nil {
				err = use(f)
			} else if errors.Is(err, ErrNoIdentity) && f.addsNothingTo(db) {
				err = nil
			}
			if errors.Is(err, codec.ErrMalformed) {
				err = fault{file: f.String(), what: errContent}
			}
			if err != nil {
				return err
			}
			done += f.size
			p.catalog.report("reading the backup", done, total, true)
		}
		return nil
	}
	im, err := db.Import(storage.Transfer{Epoch: b.epoch, Vector: b.header.Vector, Clock: b.header.Clock})
	if err != nil {
		return err
	}
	if err := read(append([]file{b.file}, b.parts...), func(f content) error { return records(f.body, im.Add) }); err != nil {
		im.Abort()
		return err
	}
	err = im.Accept()
	for merged := false; !merged && err == nil; {
		p.catalog.report("rebuilding keys", db.Keys(), 0, false)
		err = ctx.Err()
		if err == nil {
			merged, err = db.StepMerge()
		}
	}
	if err != nil {
		return err
	}
	return read(log, func(f content) error { return p.replay(db, f) })
}

// addsNothingTo reports whether f is a log file whose frames db has already. The end of an earlier backup
// to the same destination is often such a file, and must not make a later backup need the earlier one's key.
func (f content) addsNothingTo(db *storage.DB) bool {
	return f.kind == logFile && db.Frontier().Vector.Covers(f.header.Vector)
}

// log returns the files to read. A slow member's frames can lie in later files than
// their time suggests, so it goes on to one that had every write up to the moment.
// The last moment takes them all: a DR destination or a member that rejoins brings frames older than that.
func (p *Point) log(ctx context.Context) (log []file, err error) {
	for _, s := range p.chain.steps {
		files, err := p.catalog.needed(ctx, s)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			log = append(log, f)
			if f.time >= p.at && p.at < p.chain.latest {
				return log, nil
			}
		}
	}
	return log, nil
}

// replay can leave out the later frames, since a frame is later than all that it depends on.
func (p *Point) replay(db *storage.DB, f content) error {
	err := records(f.body, func(encoded []byte) error {
		frame, err := crdt.DecodeFrame(encoded)
		if err != nil || frame.Time > p.at {
			return err
		}
		outcome, err := db.Apply(&frame, encoded)
		if err == nil && (outcome == storage.Early || frame.Epoch != db.Epoch()) {
			return fault{file: f.String(), what: errUnrelated}
		}
		return err
	})
	return errors.Join(err, db.WriteLog())
}

const errUnrelated = damage("does not follow the files before it")

func records(body []byte, use func([]byte) error) error {
	for r := codec.NewReader(body); r.More(); {
		record := r.Bytes()
		if err := r.Err(); err != nil {
			return err
		}
		if err := use(record); err != nil {
			return err
		}
	}
	return nil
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
