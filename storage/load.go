package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// loader brings keys that only the rows hold, called cold, into the cache. Its methods are
// called with DB.mu held. They let go of it while they wait, except during an atomic step.
type loader struct {
	db        *DB
	loads     map[loadKey]chan struct{} // each is closed when its key has been read
	coldReads int64
}

type loadKey struct {
	space crdt.Space
	hash  uint64
}

// find returns a key's place, loading the key if it is cold.
func (l *loader) find(id crdt.KeyID) (p cache.Place, err error) {
	err = l.locate(&p, id)
	return p, err
}

// locate is find without a copy; see cache.Locate.
func (l *loader) locate(p *cache.Place, id crdt.KeyID) error {
	db := l.db
	for {
		if db.stopped != nil {
			return db.stopped
		}
		db.cache.Locate(p, id)
		if !p.Cold {
			return nil
		}
		if err := l.load(*p); err != nil {
			return err
		}
	}
}

func (l *loader) anyCold(ids ...crdt.KeyID) bool {
	return !l.db.cache.Complete() && slices.ContainsFunc(ids, func(id crdt.KeyID) bool { return l.db.cache.Find(id).Cold })
}

// load brings a cold key into the cache, or waits for whoever is doing so. With
// one loader for each key, nobody can change its rows between the read and the install.
func (l *loader) load(p cache.Place) error {
	db := l.db
	key := loadKey{p.ID.Space, p.Hash}
	if done := l.loads[key]; done != nil && !db.seq.InStep() {
		db.mu.Unlock()
		<-done
		db.relock()
		return nil
	}
	if l.loads == nil {
		l.loads = map[loadKey]chan struct{}{}
	}
	done := make(chan struct{})
	l.loads[key] = done
	l.coldReads++
	defer close(done)
	var record rows.Record
	err := l.readRows(func() (err error) { record, err = db.rows.Load().Load(p.ID, p.Hash); return err })
	if l.loads[key] != done { // an atomic step could not wait, and has loaded it
		return err
	}
	delete(l.loads, key)
	if err == nil {
		db.cache.Evict()
		db.cache.Install(record)
	}
	return err
}

func (l *loader) readRows(read func() error) (err error) {
	db := l.db
	if db.seq.InStep() {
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

func (l *loader) loadFrame(f *crdt.Frame) error {
	return l.loadAll(func() (ids []crdt.KeyID) {
		for e := range f.Edits {
			ids = append(ids, e.Key)
		}
		return ids
	})
}

// loadAll loads some keys, which it lists only if any can be cold. They stay until mu is next released.
func (l *loader) loadAll(list func() []crdt.KeyID) error {
	db := l.db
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
			if err := l.load(p); err != nil {
				return err
			}
			loaded = true
		}
	}
	return db.stopped
}
