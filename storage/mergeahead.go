package storage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// This file makes a state transfer appear at once, though it is applied a key at a time.
// A Session that wants a key runs ahead of the merge, and joins that key first. What
// cannot name its keys, such as a scan, waits until the merge has ended.

// maxCleared bounds the large keys that are remembered to hold nothing doomed.
const maxCleared = 1 << 16

// behind reports whether the transfer may have something left to do to a cached key. It needs DB.mu.
func (m *merge) behind(p *cache.Place) bool {
	return m.index.gaveUp || m.unjoined(p) != nil || m.awaitsDrop(p)
}

// unjoined returns the numbers of the transfer's keys that may be this one, and are not yet joined.
func (m *merge) unjoined(p *cache.Place) []uint64 {
	keys := slices.DeleteFunc(m.index.candidates(p.Hash), m.joined)
	if len(keys) == 0 {
		return nil
	}
	return keys
}

// awaitsDrop reports whether dropDoomed may have entries to take from a key, or guards to give it. It reads
// no page, so a large key counts until dropDoomed has been through it.
func (m *merge) awaitsDrop(p *cache.Place) bool {
	return m.mayChange(m.db.cache.Key(p)) && !m.cleared[watchKey(p.ID)]
}

// noteWritten follows a write in an atomic step, for which the key was joined. If that has made it
// large, the rest of the step must not take it for one that has yet to be looked through.
func (m *merge) noteWritten(id crdt.KeyID) {
	if m.db.cache.LargeKey(id) != nil {
		m.cleared[watchKey(id)] = true
	}
}

// catchUp does some of what the transfer has left to do to a key, and perhaps all. It
// is called with DB.mu held, and lets go of it meanwhile.
func (m *merge) catchUp(p *cache.Place) error {
	if m.index.gaveUp {
		return m.awaitEnd()
	}
	db, keys := m.db, m.unjoined(p)
	var next pieceNumber
	if keys != nil {
		next.key = keys[0]
		next.piece = m.joining[next.key].pieces
	}
	db.mu.Unlock()
	defer db.relock()
	if keys == nil {
		return m.withKey(p.ID, true, m.dropDoomed)
	}
	return m.joinFromSpool(next)
}

// joinFromSpool applies the pieces of one key that lie in the same chunk as a given one.
func (m *merge) joinFromSpool(wanted pieceNumber) error {
	pieces := m.spool.piecesFrom(m.index.chunkOf(wanted))
	err := pieces.nextChunk()
	select {
	case <-m.ended: // and the spool may be gone
		return nil
	default:
	}
	if err == nil && len(pieces.body) == 0 {
		err = codec.ErrMalformed
	}
	if err != nil {
		return m.db.readFailed(spoolName(m.spool.id), err)
	}
	return pieces.eachInChunk(func(n pieceNumber, piece chunk.Piece) error {
		if n.key != wanted.key {
			return nil
		}
		return m.withKey(piece.Key, true, func(p *cache.Place) error { return m.joinPiece(p, n, piece) })
	})
}

// awaitEnd is called with DB.mu held, and lets go of it while it waits.
func (m *merge) awaitEnd() error {
	if m.stalled != nil {
		return fmt.Errorf("this command needs the end of a state transfer from a peer, but %w", m.stalled)
	}
	db := m.db
	db.mu.Unlock()
	defer db.relock()
	select {
	case <-m.ended:
		return nil
	case <-db.replaced:
		return ErrEnded
	case <-time.After(patience):
		return errStillMerging
	}
}

var errStillMerging error = loadingError("the node is applying a state transfer from a peer, which this command must wait for; try again shortly")

// mayLetGo returns why the Session cannot let go of the lock to wait for a transfer, if it cannot.
func (s *Session) mayLetGo() error {
	switch {
	case s.inStep: // its Intent has left something out
		return errStillMerging
	case s.noWait:
		return ErrWouldWait
	}
	return nil
}

// locateJoined is loader.locate for a key as it is with any accepted transfer.
func (s *Session) locateJoined(p *cache.Place, id crdt.KeyID) error {
	db := s.db
	for {
		err := db.loader.locate(p, id)
		if err != nil || db.merge == nil || !db.merge.behind(p) {
			return err
		}
		if err := s.mayLetGo(); err != nil {
			return err
		}
		if err := db.merge.catchUp(p); err != nil {
			return err
		}
	}
}

// awaitMerge returns, locked, at an instant when no transfer is being applied.
func (s *Session) awaitMerge() error {
	for s.db.merge != nil && s.db.stopped == nil {
		if err := s.mayLetGo(); err != nil {
			return err
		}
		if err := s.db.merge.awaitEnd(); err != nil {
			return err
		}
	}
	return s.db.stopped
}

// anyBehind reports whether a transfer stands between a step and the keys that it has just loaded.
func (s *Session) anyBehind(intent *Intent) bool {
	db := s.db
	return db.merge != nil && (intent.AnyKey || intent.OpenEnded || slices.ContainsFunc(intent.Keys, func(id crdt.KeyID) bool {
		p := db.cache.Find(id)
		return db.merge.behind(&p)
	}))
}

// prepare returns, locked, once a step's keys are ready and joined, all at the same instant.
// If it writes, the error may be that it is blocked.
func (s *Session) prepare(intent *Intent) error {
	for {
		if s.noWait && s.db.loader.anySlow(intent.Keys...) {
			return ErrWouldWait
		}
		err := s.db.loader.loadAll(func() []crdt.KeyID { return intent.Keys })
		if err == nil && intent.Writes {
			err = cmp.Or(s.db.claimed(intent.Keys...), s.held(intent.Keys...), s.db.reserved(intent.Keys...))
		}
		if err != nil || !s.anyBehind(intent) {
			return err
		}
		if intent.AnyKey || intent.OpenEnded {
			err = s.awaitMerge()
		}
		for i := 0; i < len(intent.Keys) && err == nil; i++ {
			err = s.locate(new(cache.Place), intent.Keys[i])
		}
		if err != nil {
			return err
		}
	}
}
