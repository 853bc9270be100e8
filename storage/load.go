package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// loader makes keys ready for use. It brings those that only the rows hold, called cold, into the cache,
// and has a wipe applied to those that owe that. Its methods are called with DB.mu
// held. They let go of it while they wait, except during an atomic step.
type loader struct {
	db        *DB
	loads     map[keyHash]chan struct{} // each is closed when its key has been read
	coldReads int64
}

// keyHash stands for a key where a rare collision does no harm.
type keyHash struct {
	space crdt.Space
	hash  uint64
}

func (db *DB) hashOf(id crdt.KeyID) keyHash { return keyHash{id.Space, db.cache.Hash(id.Name)} }

// Paged implements cache.Backing.
func (l *loader) Paged() bool { return l.db.store.Format() >= Format2 }

// Page implements cache.Backing. It needs no lock.
func (l *loader) Page(id crdt.KeyID, hash uint64, page crdt.PageID) (crdt.Page, error) {
	return l.db.rows.Load().Page(id, hash, page)
}

// fetch brings a page into the cache, and reports whether it could. A failure need not be
// damage, since a checkpoint may have replaced the page. The draft that follows finds out.
func (l *loader) fetch(missing *cache.MissingPage) bool {
	db := l.db
	var page crdt.Page
	l.coldReads++
	if db.unlocked(func() (err error) { page, err = missing.Read(l); return err }) != nil || db.stopped != nil {
		return false
	}
	db.cache.Evict()
	db.cache.Keep(missing, page)
	return true
}

// findToChange returns the place of a key that is ready, and that no draft has claimed.
func (l *loader) findToChange(id crdt.KeyID) (p cache.Place, err error) {
	for {
		if err := l.locate(&p, id); err != nil {
			return p, err
		}
		claimed := l.db.claimed(id)
		if claimed == nil {
			return p, nil
		}
		if err := l.db.awaitClaim(claimed); err != nil {
			return p, err
		}
	}
}

// locate sets p to a key's place, once the key is ready.
func (l *loader) locate(p *cache.Place, id crdt.KeyID) error {
	db := l.db
	for {
		if db.stopped != nil {
			return db.stopped
		}
		db.cache.Locate(p, id)
		if !p.Cold && (db.wipes.count == 0 || !db.unpurged(p)) {
			return nil
		}
		if err := l.advance(p); err != nil {
			return err
		}
	}
}

// advance does the next thing for a key that is not ready.
func (l *loader) advance(p *cache.Place) error {
	if p.Cold {
		return l.load(*p)
	}
	return l.db.purge(p)
}

// anySlow reports whether making the keys ready could mean waiting.
func (l *loader) anySlow(ids ...crdt.KeyID) bool {
	db := l.db
	return (!db.cache.Complete() || db.wipes.count > 0) && slices.ContainsFunc(ids, func(id crdt.KeyID) bool {
		p := db.cache.Find(id)
		return p.Cold || db.unpurged(&p) && db.cache.Key(&p).Large()
	})
}

// load brings a cold key into the cache, or waits for whoever is doing so.
func (l *loader) load(p cache.Place) error {
	db := l.db
	if done := l.loads[keyHash{p.ID.Space, p.Hash}]; done != nil && !db.seq.InStep() {
		db.mu.Unlock()
		<-done
		db.relock()
		return nil
	}
	if err := l.loadTogether([]rows.Record{{ID: p.ID, Hash: p.Hash}}); err != nil {
		return db.noteDamage("rows", err)
	}
	return nil
}

// loadAhead loads those of some keys that are cold and that nobody else is loading, and lets go of DB.mu only once for them all.
// It may leave some out, and reports no failure. Whoever goes on to use a key meets that again.
func (l *loader) loadAhead(space crdt.Space, names [][]byte) {
	var buffer [WarmBatch]rows.Record
	keys := buffer[:0]
	for _, name := range names {
		p := l.db.cache.Find(crdt.KeyID{Space: space, Name: name})
		twice := slices.ContainsFunc(keys, func(other rows.Record) bool { return other.Hash == p.Hash })
		if p.Cold && !twice && l.loads[keyHash{space, p.Hash}] == nil {
			keys = append(keys, rows.Record{ID: p.ID, Hash: p.Hash})
		}
	}
	if len(keys) > 0 && l.db.stopped == nil {
		_ = l.loadTogether(keys)
	}
}

// loadTogether reads and caches some cold keys, up to the first that is large or fails. With one
// loader for each key, nobody can change its rows between the read and the install.
func (l *loader) loadTogether(keys []rows.Record) error {
	db, done := l.db, make(chan struct{})
	defer close(done)
	if l.loads == nil {
		l.loads = map[keyHash]chan struct{}{}
	}
	for i := range keys {
		l.loads[keyHash{keys[i].ID.Space, keys[i].Hash}] = done
	}
	read := 0
	err := db.unlocked(func() (err error) {
		for large := false; read < len(keys) && !large; read++ {
			keys[read], err = db.rows.Load().Load(keys[read].ID, keys[read].Hash)
			if err != nil {
				return err
			}
			large = keys[read].Large != nil // several might not fit in memory
		}
		return nil
	})
	l.coldReads += int64(read)
	for i, record := range keys {
		key := keyHash{record.ID.Space, record.Hash}
		if l.loads[key] != done { // an atomic step could not wait, and has loaded it
			continue
		}
		delete(l.loads, key)
		if i >= read {
			continue
		}
		db.cache.Evict()
		if dirty := db.cache.Install(record); dirty {
			db.checkpoints.want()
		}
	}
	return err
}

func (l *loader) readRows(read func() error) error {
	if err := l.db.unlocked(read); err != nil {
		return l.db.noteDamage("rows", err)
	}
	return nil
}

// loadAll makes some keys ready, which it lists only if any may not be. They stay so until DB.mu is next released.
func (l *loader) loadAll(list func() []crdt.KeyID) error {
	db := l.db
	if db.stopped != nil || db.cache.Complete() && db.wipes.count == 0 {
		return db.stopped
	}
	return l.advanceAll(list(), func(p *cache.Place) bool { return p.Cold || db.unpurged(p) })
}

// loadCold is loadAll without the purging.
func (l *loader) loadCold(ids []crdt.KeyID) error {
	if l.db.cache.Complete() {
		return l.db.stopped
	}
	return l.advanceAll(ids, func(p *cache.Place) bool { return p.Cold })
}

func (l *loader) advanceAll(ids []crdt.KeyID, unready func(*cache.Place) bool) error {
	db := l.db
	var pinned []uint64
	defer func() {
		for _, hash := range pinned {
			db.cache.Unpin(hash)
		}
	}()
	for again := true; again && db.stopped == nil; { // an absent key can turn cold while another loads
		again = false
		for _, id := range ids {
			p := db.cache.Find(id)
			if !unready(&p) {
				continue
			}
			if pinned == nil {
				for _, id := range ids {
					pinned = append(pinned, db.cache.Hash(id.Name))
					db.cache.Pin(pinned[len(pinned)-1])
				}
			}
			if err := l.advance(&p); err != nil {
				return err
			}
			again = true
		}
	}
	return db.stopped
}
