package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// The functions here are called with DB.mu held, and let go of it while they wait,
// but for during an atomic step.

type loadKey struct {
	space crdt.Space
	hash  uint64
}

// relock takes mu for a Session. Its time must not outlast a wait, or it could
// prolong a key after this node has told the sweep that the key's deadline is past.
func (db *DB) relock() {
	db.mu.Lock()
	db.now = 0
}

// find returns a key's place, loading the key if it is cold.
func (db *DB) find(id crdt.KeyID) (cache.Place, error) {
	for {
		if db.stopped != nil {
			return cache.Place{}, db.stopped
		}
		p := db.cache.Find(id)
		if !p.Cold {
			return p, nil
		}
		if err := db.load(p); err != nil {
			return p, err
		}
	}
}

func (db *DB) anyCold(ids ...crdt.KeyID) bool {
	return !db.cache.Complete() && slices.ContainsFunc(ids, func(id crdt.KeyID) bool { return db.cache.Find(id).Cold })
}

// load brings a cold key into the cache, or waits for whoever is doing so. With
// one loader for each key, nobody can change its rows between the read and the install.
func (db *DB) load(p cache.Place) error {
	key := loadKey{p.ID.Space, p.Hash}
	if done := db.loads[key]; done != nil && !db.held {
		db.mu.Unlock()
		<-done
		db.relock()
		return nil
	}
	if db.loads == nil {
		db.loads = map[loadKey]chan struct{}{}
	}
	done := make(chan struct{})
	db.loads[key] = done
	db.coldReads++
	defer close(done)
	var record rows.Record
	err := db.readRows(func() (err error) { record, err = db.rows.Load().Load(p.ID, p.Hash); return err })
	if db.loads[key] != done { // an atomic step could not wait, and has loaded it
		return err
	}
	if delete(db.loads, key); err == nil {
		db.cache.Evict()
		db.cache.Install(record)
	}
	return err
}

func (db *DB) readRows(read func() error) (err error) {
	if db.held {
		err = read()
	} else {
		db.mu.Unlock()
		err = read()
		db.relock()
	}
	if err != nil {
		err = db.noteDamage("rows", err)
	}
	return err
}

func (db *DB) loadFrame(f *crdt.Frame) error {
	return db.loadAll(func() (ids []crdt.KeyID) {
		for e := range f.Edits {
			ids = append(ids, e.Key)
		}
		return ids
	})
}

// loadAll loads some keys, which it lists only if any can be cold. They stay until mu is next released.
func (db *DB) loadAll(list func() []crdt.KeyID) error {
	if db.stopped != nil || db.cache.Complete() {
		return db.stopped
	}
	ids := list()
	var pinned []uint64
	defer func() {
		for _, hash := range pinned {
			db.cache.Unpin(hash)
		}
	}()
	for loaded := true; loaded; { // an absent key can turn cold while another loads
		loaded = false
		for _, id := range ids {
			p := db.cache.Find(id)
			if !p.Cold {
				continue
			}
			if pinned == nil {
				for _, id := range ids {
					pinned = append(pinned, db.cache.Hash(id.Name))
					db.cache.Pin(pinned[len(pinned)-1])
				}
			}
			if err := db.load(p); err != nil {
				return err
			}
			loaded = true
		}
	}
	return db.stopped
}

// makeRoom comes before a write. When dirty keys fill the cache, the writer
// finishes a checkpoint itself, which is both the wait and the cure.
func (db *DB) makeRoom() error {
	if db.cache.Pressed() && !db.checkpointWanted {
		db.wantCheckpoint()
	}
	if db.cache.Evict(); !db.cache.Choked() {
		return nil
	}
	db.mu.Unlock()
	err := db.relieve()
	db.relock()
	db.cache.Evict()
	return err
}

// edit applies e to k, which the cache has just returned for p.
func (db *DB) edit(p *cache.Place, k *crdt.Key, e *crdt.Edit) {
	db.cache.Edit(p, k, e.Growth(), func(k *crdt.Key, journal crdt.Journal) { k.Apply(*e, journal) })
	if db.store.watched.Load() > 0 && !e.Quiet {
		db.touch(p.ID, db.cache.Key(p))
	}
}
