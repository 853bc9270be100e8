package storage

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// addGuards writes the baselines that keep a peer's late increments from bringing deleted
// ones back; see crdt.Guard. Those that were needed before a restart are in the log, so a
// replay writes none. Nor does a DR destination, which gets them from its source.
func addGuards(db *DB, p *cache.Place, guards []crdt.Guard) {
	if db.replaying || db.store.guarded() != nil {
		return
	}
	var change crdt.Change
	change.Reset(db.nextDot())
	change.AddGuards(guards)
	e := change.Edit(p.ID)
	db.edit(p, db.cache.Key(p), &e)
	db.logEdit(&e)
	// The frame is sealed before the vector covers the peer's write, and so is logged ahead
	// of it. No crash can then keep that write and lose its guard.
	db.sealFrame()
}
