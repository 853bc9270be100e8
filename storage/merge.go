package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// merge joins a spooled transfer into the DB: first the keys that the transfer adds to, a
// piece at a time, and then those of ours that it only takes from.
//
// To clients the whole transfer appears at the instant when it is accepted. One that
// wants a key which the merge has not reached joins that key itself; see mergeahead.go.
// So a local write always comes after the join of its key, as it does in a replay.
type merge struct {
	db     *DB
	old    crdt.Vector // ours, when the transfer was accepted
	vector crdt.Vector // the sender's
	live   chunk.Dots
	spool  *spool
	index  *spoolIndex
	ended  chan struct{}

	rowsAhead bool // it is being replayed over rows that may hold some of it; see mayBeTorn

	// Under DB.mu.
	joinedKeys uint64              // the transfer's keys before this number are all joined
	joining    map[uint64]*joining // later keys that are joined in part or in whole
	checked    map[string]bool     // see holdsDoomed
	stalled    error               // the full disk that stopped the last step, if one did

	// For StepMerge alone.
	pieces *pieceReader
	own    *Snapshot
	stale  *crdt.KeyID // a key of ours that has yet to lose its doomed entries
}

// joining is how far one key of the transfer has come.
type joining struct {
	pieces int
	done   bool
	guard  crdt.TransferGuard
}

// doomed says whether both sides had seen d, and the sender no longer holds it.
func (m *merge) doomed(d crdt.Dot) bool { return m.old.Has(d) && m.vector.Has(d) && !m.live.Has(d) }

func (db *DB) beginMerge(t Transfer, im *Import) {
	db.merge = &merge{
		db: db, old: db.seq.Vector().Clone(), vector: t.Vector, live: im.live, spool: im.spool, index: im.index,
		ended: make(chan struct{}), joining: map[uint64]*joining{}, checked: map[string]bool{},
		pieces: im.spool.piecesFrom(chunkStart{}),
	}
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
	if m == nil {
		return true, nil
	}
	done, err = m.step()
	db.mu.Lock()
	defer db.mu.Unlock()
	m.stalled = nil
	if errors.Is(err, ErrDiskFull) {
		m.stalled = err
	}
	return done, err
}

func (m *merge) step() (done bool, err error) {
	switch {
	case !m.pieces.ended:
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
	if err := m.pieces.nextChunk(); err != nil {
		return m.db.readFailed(spoolName(m.spool.id), err)
	}
	return m.pieces.eachInChunk(func(n pieceNumber, piece chunk.Piece) error {
		return m.withKey(piece.Key, m.db.replaying, func(p *cache.Place) { m.joinPiece(p, n, piece) })
	})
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
			if err := m.withKey(*m.stale, m.db.replaying, m.dropDoomed); err != nil {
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
		if k.Holds(m.doomed) {
			m.stale = &crdt.KeyID{Space: id.Space, Name: id.Name}
		}
	}
	return false, nil
}

// withKey takes DB.mu, and calls change with a key that is cached. If urgent is set, a
// full disk does not stop it: the cache then runs over, rather than the node not answering.
func (m *merge) withKey(id crdt.KeyID, urgent bool, change func(*cache.Place)) error {
	db := m.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.checkpoints.makeRoom(); err != nil && (!urgent || !errors.Is(err, ErrDiskFull)) {
		return err
	}
	p, err := db.loader.find(id)
	if err == nil {
		change(&p)
	}
	return err
}

// joined reports whether all of the transfer's key with a number has been applied.
func (m *merge) joined(key uint64) bool {
	j := m.joining[key]
	return key < m.joinedKeys || j != nil && j.done
}

// joinPiece applies a piece, unless somebody else has. Each caller offers a key's pieces in order.
func (m *merge) joinPiece(p *cache.Place, n pieceNumber, piece chunk.Piece) {
	var progress joining
	if j := m.joining[n.key]; j != nil {
		progress = *j
	}
	if m.joined(n.key) || n.piece < progress.pieces {
		return
	}
	if n.piece == 0 {
		k := m.db.cache.Key(p)
		progress.guard.Before(k)
		progress.guard.Incomplete = m.mayBeTorn(k)
	}
	m.edit(p, piece, &progress.guard)
	if n.key != m.joinedKeys || piece.More {
		m.joining[n.key] = &joining{pieces: n.piece + 1, done: !piece.More, guard: progress.guard}
		return
	}
	for ok := true; ok; ok = m.joined(m.joinedKeys) {
		delete(m.joining, m.joinedKeys)
		m.joinedKeys++
	}
}

// mayBeTorn reports whether a crash may have cut the writing of a key's rows between the delete of an
// entry and the put of the one that replaced it. A key that is not large has one row, and so cannot be.
func (m *merge) mayBeTorn(k *crdt.Key) bool { return m.rowsAhead && k.Large() }

// dropDoomed joins a key that the transfer adds nothing to.
func (m *merge) dropDoomed(p *cache.Place) {
	if k := m.db.cache.Key(p); k.Holds(m.doomed) {
		var guard crdt.TransferGuard
		guard.Before(k)
		m.edit(p, chunk.Piece{}, &guard)
	}
}

// edit adds a piece's entries to a key. With the key's last piece, it also takes the doomed ones away.
func (m *merge) edit(p *cache.Place, piece chunk.Piece, guard *crdt.TransferGuard) {
	db := m.db
	growth := len(piece.Entries) + len(piece.Entries)/8 + 2 // a cell adds a length to an entry of 11 bytes or more
	db.cache.Edit(p, db.cache.Key(p), growth, func(k *crdt.Key, journal crdt.Journal) {
		for r := codec.NewReader(piece.Entries); r.More(); {
			// An entry that our old vector covers is here already, or was deleted.
			if e := crdt.ReadEntry(&r); !m.old.Has(e.Dot) {
				guard.Arriving(k, e, m.old)
				k.Add(e, journal)
			}
		}
		if !piece.More && len(m.old) > 0 {
			k.Drop(m.doomed, journal)
		}
	})
	switch {
	case !db.replaying: // guards follow each piece, since a checkpoint may store it before the next one comes
		if guards := guard.After(db.cache.Key(p)); guards != nil {
			addGuards(db, p, guards)
		}
	case !piece.More: // a replay writes none, so each piece would owe those of the earlier ones again
		if guards := guard.After(db.cache.Key(p)); guards != nil {
			db.oweGuards(p.ID, guards)
		}
	}
	if db.store.watched.Load() > 0 {
		db.touch(p.ID, db.cache.Key(p))
	}
}

func (m *merge) end() error {
	db := m.db
	return db.writer.cut(func(position uint64) {
		db.unlogged.Join(m.vector.Beyond(m.old))
		db.seq.EndTransfer()
		db.merge = nil
		close(m.ended)
		db.spools.spend(m.spool, position)
		db.checkpoints.want()
		db.advanced()
	})
}
