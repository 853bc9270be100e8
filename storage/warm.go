package storage

import (
	"bytes"
	"cmp"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// warmBatch is about how many keys one StepWarm reads.
const warmBatch = 1024

// warming is how far a DB that began from a settled image has come with reading its rows. Such a DB
// serves at once, and looks on the disk for every key that is not cached. It is under DB.mu.
type warming struct {
	space crdt.Space
	hash  uint64
}

// StepWarm tells the cache of some more stored keys, and reports whether none is left. It may not run beside itself.
func (db *DB) StepWarm() (done bool, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stopped != nil || db.damage != nil || !db.cache.Unlisted() {
		return true, nil
	}
	from, room, cleaned := db.warming, db.cache.Room(), db.cache.Cleaned()
	var records []rows.Record
	err = db.loader.readRows(func() (err error) { records, done, err = db.readBatch(from, room); return err })
	if err = cmp.Or(err, db.stopped); err != nil {
		return false, err
	}
	for _, r := range records {
		loading := db.loader.loads[keyHash{r.ID.Space, r.Hash}] != nil
		if db.cache.Room() > 0 && (loading || db.cache.Cleaned() != cleaned) { // what was read may be out of date
			return false, nil
		}
		db.cache.Admit(r)
		db.warming = warming{r.ID.Space, r.Hash}
	}
	if done {
		db.cache.Listed()
	}
	return done, nil
}

// readBatch returns the next keys, each with as many pages as there is room for, and whether they are the last.
func (db *DB) readBatch(from warming, room int64) (records []rows.Record, last bool, err error) {
	defer rows.Catch(&err)
	r, err := db.rows.Load().ReadFrom(from.space, from.hash)
	if err != nil {
		return nil, false, err
	}
	defer r.Close()
	// The first key is the last of the batch before, so that none with the same hash is passed over.
	for size := 0; len(records) < 2 || len(records) < warmBatch && size < db.opts.World.StepBytes; {
		record, ok, err := r.Next()
		if !ok {
			return records, true, err
		}
		record.ID.Name, record.Packed = bytes.Clone(record.ID.Name), bytes.Clone(record.Packed)
		size += len(record.Packed)
		if record.Large != nil {
			record.Large.Key.Fetch(int(max(room-int64(size), 0)))
			size += record.Large.Key.Size()
		}
		records = append(records, record)
	}
	return records, false, nil
}
