package storage

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/sequence"
)

// ReadIn says for which databases, one bit each, the DB keeps a crdt.Reading of peers' mutations.
func (s *Store) ReadIn(databases uint16) { s.readIn.Store(uint32(databases)) }

// applyEdit applies e to a key, or to a copy of one. If a peer may want to hear what
// that came to, it appends the readings.
func (db *DB) applyEdit(readings []crdt.Reading, k *crdt.Key, e *crdt.Edit, journal crdt.Journal) []crdt.Reading {
	if db.store.readIn.Load()>>e.Key.Space.DB()&1 == 0 || db.offstage || db.Owns(e.First.Origin) || db.triedBy(e.First.Origin) || !e.WorthReading() {
		k.Apply(*e, journal)
		return readings
	}
	return k.ApplyAndRead(readings, *e, journal, crdt.TimeOf(db.opts.World.Now()))
}

// keepReadings has them wait for TakeReadings, which never comes for a peer at another site.
func (db *DB) keepReadings(readings []crdt.Reading) {
	if len(readings) > 0 {
		db.readings.Age(crdt.TimeOf(db.opts.World.Now()), 2*crdt.ReadingLife)
		db.readings.Add(readings)
	}
}

// TakeReadings returns the readings of a peer's mutations that a vector covers, and forgets
// them. writer is the peer's Origin.
func (db *DB) TakeReadings(writer crdt.Origin, upTo crdt.Vector) (readings []crdt.Reading) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, last := range upTo {
		if sequence.SameWriter(writer, last.Origin) {
			readings = append(readings, db.readings.Take(last)...)
		}
	}
	return readings
}
