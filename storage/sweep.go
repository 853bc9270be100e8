package storage

import "github.com/sluicedb/sluice/crdt"

const sweepBatch = 512

// Horizon is what the members of a cluster have reported, in one epoch.
type Horizon struct {
	Epoch  uint64
	Stable crdt.Vector // all of them have applied this
	Known  crdt.Vector // and none had applied more than this
}

// Unswept lists the spaces in which deleted keys have left bookkeeping.
func (db *DB) Unswept() []crdt.Space {
	db.mu.Lock()
	defer db.mu.Unlock()
	_, spaces := db.cache.Unswept()
	return spaces
}

// Sweep looks at some keys of a space from a cursor on, as Scan does, and removes
// the bookkeeping that h shows to be spent, with ordinary mutations. It removes
// nothing unless this node has all that h knows of.
func (s *Session) Sweep(space crdt.Space, cursor uint64, h Horizon) (next uint64, err error) {
	names, next, err := s.list(space, cursor, sweepBatch, false)
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.Remove(crdt.KeyID{Space: space, Name: names[i]}, func(k *crdt.Key, c *crdt.Change) error {
			if db := s.db; db.epoch == h.Epoch && db.merge == nil && db.vector.Covers(h.Known) {
				crdt.Sweep(k, c, h.Stable)
			}
			return nil
		})
	}
	return next, err
}
