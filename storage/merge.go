package storage

import (
	"context"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// merge joins a spooled transfer into the DB: first it adds the entries that we lack, a piece at
// a time, and then it takes the doomed ones from our keys. A small key has both done at once.
//
// To clients the whole transfer appears at the instant when it is accepted. One that
// wants a key which the merge has not reached joins that key itself; see mergeahead.go.
// So a local write always comes after the join of its key, as it does in a replay.
type merge struct {
	db     *DB
	old    crdt.Vector // ours, when the transfer was accepted
	vector crdt.Vector // the sender's
	common crdt.Vector // what both cover
	live   chunk.Dots
	ending crdt.Ending
	spool  *spool
	index  *spoolIndex
	ended  chan struct{}

	// Under DB.mu.
	joinedKeys uint64             // the transfer's keys before this number are all joined
	joining    map[uint64]joining // later keys that are joined in part or in whole
	clearing   map[string][]byte  // large keys, by watchKey, and the member that dropDoomed has reached
	cleared    map[string]bool    // those that it has been through, and small keys that it has found guards for
	stalled    error              // the full disk that stopped the last step, if one did

	// For StepMerge alone.
	pieces *pieceReader
	own    *Snapshot
	stale  *crdt.KeyID // a key of ours that has yet to lose its doomed entries
}

// joining is how far one key of the transfer has come.
type joining struct {
	pieces int
	done   bool
}

// doomed says whether both sides had seen d, and the sender no longer holds it.
func (m *merge) doomed(d crdt.Dot) bool { return m.common.Has(d) && !m.live.Has(d) }

// mayChange reports whether a key may hold a doomed entry, or a run that needs a guard. It reads no page.
func (m *merge) mayChange(k *crdt.Key) bool {
	if k.Large() {
		return len(m.common) > 0 && k.MayHold(m.old)
	}
	return k.Holds(m.doomed) || k.GuardsAgainst(m.ending) != nil
}

func (db *DB) beginMerge(t Transfer, spool *spool, live chunk.Dots, index *spoolIndex) {
	old := db.seq.Vector().Clone()
	db.merge = &merge{
		db: db, old: old, vector: t.Vector, common: old.Meet(t.Vector), live: live, spool: spool, index: index,
		ending: crdt.Ending{Seen: t.Vector, Ended: live.LacksRun},
		ended:  make(chan struct{}), joining: map[uint64]joining{}, clearing: map[string][]byte{}, cleared: map[string]bool{},
		pieces: spool.piecesFrom(chunkStart{}),
	}
	db.upheavals++
	db.wipes.mayHold(t.Vector)
	db.seq.BeginTransfer(t.Vector, t.Clock)
}

// shown returns a new vector of all that clients can see but the open frame. That includes a transfer which is being applied. It needs DB.mu.
func (db *DB) shown() crdt.Vector {
	v := db.seq.Vector().Clone()
	if db.merge != nil {
		v.Join(db.merge.vector)
	}
	return v
}

// Merging reports whether a transfer has been accepted and not yet applied in full.
func (db *DB) Merging() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.merge != nil
}

// StepMerge applies some more of the accepted transfer, if there is one, and
// reports whether none is left. After an error it can be called again.
func (db *DB) StepMerge() (done bool, err error) {
	db.mergeMu.Lock()
	defer db.mergeMu.Unlock()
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

// finishMerge applies all that is left of the accepted transfer, if there is one.
func (db *DB) finishMerge(ctx context.Context) error {
	for ctx.Err() == nil {
		if done, err := db.StepMerge(); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *merge) step() (done bool, err error) {
	switch {
	case !m.pieces.ended:
		return false, m.addChunk()
	case len(m.common) > 0: // an empty replica has nothing to lose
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
	for len(m.pieces.body) > 0 {
		if err := m.addSome(); err != nil {
			return err
		}
	}
	return nil
}

// addSome joins the next few pieces of the chunk under one hold of DB.mu. A piece that fails stays the next.
func (m *merge) addSome() error {
	var (
		buffer [WarmBatch]spooledPiece
		names  [WarmBatch][]byte
		p      cache.Place
	)
	db, pieces := m.db, m.pieces.peek(buffer[:0])
	for i := range pieces {
		names[i] = pieces[i].Key.Name
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.cache.Warm(pieces[0].Key.Space, names[:len(pieces)])
	for i := range pieces {
		join := func(p *cache.Place) error { return m.joinPiece(p, m.pieces.number, pieces[i].Piece) }
		if err := m.withKeyAt(&p, pieces[i].Key, db.replaying, join); err != nil {
			return err
		}
		m.pieces.pass(&pieces[i])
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
			return false, m.withKey(*m.stale, m.db.replaying, m.dropStale)
		}
		ended := true
		err := m.own.step(func(id crdt.KeyID, k *crdt.Key) error {
			ended, read = false, read+k.Size()
			if m.mayChange(k) {
				m.stale = &crdt.KeyID{Space: id.Space, Name: id.Name}
			}
			return nil
		})
		if ended || err != nil { // after an error, the next step starts over
			m.own.Close()
			m.own = nil
			return err == nil, err
		}
		if m.stale != nil {
			if err := m.withKey(*m.stale, m.db.replaying, m.dropStale); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

func (m *merge) dropStale(p *cache.Place) error {
	err := m.dropDoomed(p)
	if err == nil && !m.awaitsDrop(p) {
		m.stale = nil
	}
	return err
}

// withKey takes DB.mu, and calls change with a key that it may revise. If urgent is set, a
// full disk does not stop it: the cache then runs over, rather than the node not answering.
func (m *merge) withKey(id crdt.KeyID, urgent bool, change func(*cache.Place) error) error {
	m.db.mu.Lock()
	defer m.db.mu.Unlock()
	return m.withKeyAt(new(cache.Place), id, urgent, change)
}

// withKeyAt is withKey for a caller that holds DB.mu, and has memory for the key's place.
func (m *merge) withKeyAt(p *cache.Place, id crdt.KeyID, urgent bool, change func(*cache.Place) error) error {
	db := m.db
	for {
		err := db.checkpoints.makeRoom()
		if err != nil && (!urgent || !errors.Is(err, ErrDiskFull)) {
			return err
		}
		*p, err = db.loader.findToChange(id)
		if err == nil {
			err = change(p)
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// joined reports whether all of the transfer's key with a number has been added.
func (m *merge) joined(key uint64) bool { return key < m.joinedKeys || m.joining[key].done }

// joinedSize bounds what a piece adds to a packed key. A cell adds a length to an entry of 11 bytes or more.
func joinedSize(piece chunk.Piece) int { return len(piece.Entries) + len(piece.Entries)/8 + 2 }

// joinPiece applies a piece, unless somebody else has. Each caller offers a key's pieces in order.
func (m *merge) joinPiece(p *cache.Place, n pieceNumber, piece chunk.Piece) error {
	if m.joined(n.key) || n.piece < m.joining[n.key].pieces {
		return nil
	}
	err := m.db.revise(p, joinedSize(piece), func(k *crdt.Key) []crdt.Guard {
		guards := k.Join(piece.Entries, m.old)
		if piece.More || k.Large() || len(m.common) == 0 {
			return guards
		}
		_, more := k.DropPart(nil, k.Size(), m.doomed, m.ending)
		return append(guards, more...)
	})
	if err != nil {
		return err
	}
	if n.key != m.joinedKeys || piece.More {
		m.joining[n.key] = joining{pieces: n.piece + 1, done: !piece.More}
		return nil
	}
	for ok := true; ok; ok = m.joined(m.joinedKeys) {
		delete(m.joining, m.joinedKeys)
		m.joinedKeys++
	}
	return nil
}

// dropDoomed takes the doomed entries from a key that has been given its new ones: from
// a large key only some, so that the pages which this changes can be stored in between.
func (m *merge) dropDoomed(p *cache.Place) error {
	if !m.awaitsDrop(p) {
		return nil
	}
	name, large := watchKey(p.ID), m.db.cache.Key(p).Large()
	from, next, guards := m.clearing[name], []byte(nil), []crdt.Guard(nil)
	err := m.db.revise(p, 0, func(k *crdt.Key) []crdt.Guard {
		next, guards = k.DropPart(from, m.db.opts.World.StepBytes/4, m.doomed, m.ending)
		return guards
	})
	switch {
	case err != nil || !large && guards == nil: // a replay or a DR copy does not write the guards, and would find them again
	case next != nil:
		m.clearing[name] = next
	default:
		if len(m.cleared) >= maxCleared {
			clear(m.cleared)
		}
		delete(m.clearing, name)
		m.cleared[name] = true
	}
	return err
}

func (m *merge) end() error {
	db := m.db
	return db.writer.cut(func(position uint64) {
		db.unlogged.Join(m.vector.Beyond(m.old))
		db.seq.EndTransfer()
		db.lacking.Store(false)
		db.merge = nil
		close(m.ended)
		db.spools.spend(m.spool, position)
		db.checkpoints.want()
		db.advanced()
	})
}
