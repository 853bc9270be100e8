package storage

import (
	"bytes"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// merge joins a spooled transfer into the DB, one whole key at a time: first the
// keys that the transfer adds to, then those of ours that it only takes from.
// Local writes go on meanwhile. They touch only dots that were there before the
// merge reached their key, or that it has added, so their order does not matter.
type merge struct {
	db     *DB
	old    crdt.Vector // ours, when the transfer was accepted
	vector crdt.Vector // the sender's
	live   chunk.Dots
	spool  *spool

	chunks  *wal.Reader
	body    []byte        // what is left of the current chunk
	partial []chunk.Piece // the earlier pieces of the current key
	added   bool          // all chunks have been applied
	own     *Snapshot
	stale   *crdt.KeyID // a key of ours that has yet to lose its doomed entries
}

// doomed says whether the sender had seen d and no longer holds it.
func (m *merge) doomed(d crdt.Dot) bool { return m.vector.Has(d) && !m.live.Has(d) }

func (db *DB) beginMerge(t Transfer, s *spool, live chunk.Dots) {
	db.merge = &merge{db: db, old: db.seq.Vector().Clone(), vector: t.Vector, live: live, spool: s, chunks: s.log.Reader(0)}
	db.seq.BeginTransfer(t.Vector, t.Clock)
}

// Merging reports whether a transfer has been accepted and not yet applied in full.
func (db *DB) Merging() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.merge != nil
}

// StepMerge applies some more of the accepted transfer, if there is one, and
// reports whether none is left. After an error it can be called again. It may
// not run beside itself.
func (db *DB) StepMerge() (done bool, err error) {
	db.mu.Lock()
	m := db.merge
	db.mu.Unlock()
	switch {
	case m == nil:
		return true, nil
	case !m.added:
		return false, m.addChunk()
	case len(m.old) > 0: // an empty replica has nothing to lose
		done, err = m.dropOwn()
		if !done {
			return false, err
		}
	}
	return true, m.end()
}

func (m *merge) addChunk() error {
	if len(m.body) == 0 {
		position := m.chunks.Position()
		record, ok, err := m.chunks.Next()
		kind := chunk.Keys
		if ok && record.Kind == chunkRecord {
			kind, m.body, err = chunk.Decode(record.Body)
		}
		if err != nil {
			m.chunks.MoveTo(position)
			return m.db.readFailed(spoolName(m.spool.id), err)
		}
		if !ok || kind == chunk.Live {
			m.added, m.body = true, nil
		}
	}
	for len(m.body) > 0 {
		r := codec.NewReader(m.body)
		if piece := chunk.ReadPiece(&r); piece.More {
			m.partial = append(m.partial, chunk.Piece{Entries: bytes.Clone(piece.Entries)})
		} else if err := m.joinKey(piece.Key, append(m.partial, piece)); err != nil {
			return err
		} else {
			clear(m.partial)
			m.partial = m.partial[:0]
		}
		m.body = r.Rest()
	}
	return nil
}

// dropOwn looks through some of our keys for doomed entries.
func (m *merge) dropOwn() (done bool, err error) {
	if m.own == nil {
		own, err := m.db.snapshot()
		if err != nil {
			return false, err
		}
		m.own = own
	}
	for read := 0; read < m.db.opts.World.StepBytes; {
		if m.stale != nil {
			if err := m.joinKey(*m.stale, nil); err != nil {
				return false, err
			}
			m.stale = nil
		}
		id, k, err := m.own.Next()
		if k == nil { // after an error, the next step starts over
			m.own.Close()
			m.own = nil
			return err == nil, err
		}
		read += k.Size()
		for e := range k.Entries {
			if m.doomed(e.Dot) {
				m.stale = &crdt.KeyID{Space: id.Space, Name: id.Name}
				break
			}
		}
	}
	return false, nil
}

func (m *merge) joinKey(id crdt.KeyID, pieces []chunk.Piece) error {
	db := m.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.checkpoints.makeRoom(); err != nil && (!db.replaying || !errors.Is(err, ErrDiskFull)) {
		return err
	}
	p, err := db.loader.find(id)
	if err != nil {
		return err
	}
	growth := 0
	for _, piece := range pieces {
		growth += len(piece.Entries) + len(piece.Entries)/8 + 2 // a cell adds a length to an entry of 11 bytes or more
	}
	guard := m.watchCounters(db.cache.Key(&p), pieces)
	db.cache.Edit(&p, db.cache.Key(&p), growth, func(k *crdt.Key, journal crdt.Journal) {
		k.Drop(m.doomed, journal)
		for _, piece := range pieces {
			for r := codec.NewReader(piece.Entries); r.More(); {
				// An entry that our old vector covers is here already, or was deleted.
				if e := crdt.ReadEntry(&r); !m.old.Has(e.Dot) {
					k.Add(e, journal)
				}
			}
		}
	})
	if guards := guard.After(db.cache.Key(&p)); guards != nil && db.replaying {
		db.oweGuards(id, guards)
	} else if guards != nil {
		addGuards(db, &p, guards)
	}
	if db.store.watched.Load() > 0 {
		db.touch(id, db.cache.Key(&p))
	}
	return nil
}

// watchCounters comes before a key is merged, and notes what could bring its deleted increments back.
func (m *merge) watchCounters(k *crdt.Key, pieces []chunk.Piece) (guard crdt.TransferGuard) {
	if len(m.old) == 0 { // an empty replica has seen no delete
		return guard
	}
	guard.Before(k)
	for _, piece := range pieces {
		for r := codec.NewReader(piece.Entries); r.More(); {
			if e := crdt.ReadEntry(&r); !m.old.Has(e.Dot) {
				guard.Arriving(k, e, m.old)
			}
		}
	}
	return guard
}

func (m *merge) end() error {
	db := m.db
	return db.writer.cut(func(position uint64) {
		db.unlogged.Join(m.vector.Beyond(m.old))
		db.seq.EndTransfer()
		db.merge = nil
		db.spools.spend(m.spool, position)
		db.checkpoints.want()
		db.advanced()
	})
}
