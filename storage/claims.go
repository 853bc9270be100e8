package storage

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

// A writer waits this long for a key that a long command is changing.
const claimPatience = time.Minute

var errBusy error = loadingError("another command is changing a large key that this one needs; try again shortly")

// claims says which keys nobody else may change for now: those of a draft, and those of
// a database that is about to be wiped. Readers never wait for either. It is under DB.mu.
type claims struct {
	keys   map[keyHash]chan struct{} // each is closed when its draft ends
	wanted map[keyHash]chan struct{} // claimed keys for which a peer's frame waits; each is closed when that stops waiting
	holds  map[uint64]*hold          // by id
	lapses atomic.Uint64             // of holds; it is the generation of local steps, and may be read without DB.mu
	// laneFreed is closed when a lane is next free; nil if nobody waits.
	laneFreed chan struct{}
}

type hold struct {
	database int
	renewals int
	ended    chan struct{}
}

// blocked is the error of a writer that must wait for a channel to be closed, and then look again.
type blocked <-chan struct{}

func (blocked) Error() string { return errBusy.Error() }
func (blocked) Unwrap() error { return errBusy }

// claimed returns a blocked error if a draft has one of the keys.
func (db *DB) claimed(ids ...crdt.KeyID) error {
	for i := 0; i < len(ids) && len(db.claims.keys) > 0; i++ {
		if ended := db.claims.keys[db.hashOf(ids[i])]; ended != nil {
			return blocked(ended)
		}
	}
	return nil
}

// queueFor puts a peer's frame first in line for those of its keys that are claimed, until done
// is called. Otherwise a client with one slow write after another could hold up replication for ever.
func (db *DB) queueFor(ids []crdt.KeyID) (done func()) {
	c, served := &db.claims, make(chan struct{})
	if c.wanted == nil {
		c.wanted = map[keyHash]chan struct{}{}
	}
	for _, id := range ids {
		if key := db.hashOf(id); c.keys[key] != nil {
			c.wanted[key] = served
		}
	}
	return func() {
		maps.DeleteFunc(c.wanted, func(_ keyHash, other chan struct{}) bool { return other == served })
		close(served)
	}
}

// wantedByFrame returns a blocked error if a peer's frame is in line for one of the keys.
func (db *DB) wantedByFrame(ids []crdt.KeyID) error {
	for i := 0; i < len(ids) && len(db.claims.wanted) > 0; i++ {
		if served := db.claims.wanted[db.hashOf(ids[i])]; served != nil {
			return blocked(served)
		}
	}
	return nil
}

// held returns a blocked error if clients may not write one of the keys; see Hold.
func (c *claims) held(ids ...crdt.KeyID) error {
	if len(c.holds) == 0 {
		return nil
	}
	for _, h := range c.holds {
		for _, id := range ids {
			if id.Space.DB() == h.database {
				return blocked(h.ended)
			}
		}
	}
	return nil
}

// holdsBack reports whether a Trial must wait for a hold. One that is open-ended may turn to any database.
func (c *claims) holdsBack(intent *Intent) bool {
	return c.held(intent.Keys...) != nil || intent.OpenEnded && intent.Writes && len(c.holds) > 0
}

// awaitClaim waits out a blocked error, and returns any other. It lets go of DB.mu meanwhile.
func (db *DB) awaitClaim(err error) error {
	ended, ok := err.(blocked) //nolint:errorlint // one that has been wrapped is no longer for waiting
	if !ok || db.seq.InStep() {
		return err
	}
	db.mu.Unlock()
	defer db.relock()
	select {
	case <-ended:
		return nil
	case <-db.replaced:
		return ErrEnded
	case <-time.After(claimPatience):
		return errBusy
	}
}

// Tenure names a stretch of time in which none of a node's holds has lapsed, and it has not restarted.
type Tenure struct {
	Origin     crdt.Origin `json:"origin"`
	Generation uint64      `json:"generation"`
}

// Held is what a node reports once it holds its writes.
type Held struct {
	crdt.Frontier        // all that its clients can see, a transfer that it is applying included
	Tenure        Tenure `json:"tenure"`
}

// Hold has clients' writes to one database wait, or renews the hold with that id. A FLUSHDB holds every
// member, so that no write is concurrent with its wipe.
//
// Unless the hold has been renewed or released by then, lapse ends it although its wipe may still come. That would
// remove the runs which this node's counters have now, so later increments begin new ones.
func (db *DB) Hold(id uint64, database int) (_ Held, lapse func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	c := &db.claims
	if c.holds == nil {
		c.holds = map[uint64]*hold{}
	}
	if c.holds[id] == nil {
		c.holds[id] = &hold{database: database, ended: make(chan struct{})}
	}
	h := c.holds[id]
	h.renewals++
	renewal := h.renewals
	db.seq.Seal()
	held := Held{crdt.Frontier{Epoch: db.epoch, Vector: db.shown()}, Tenure{db.Origin(), c.lapses.Load()}}
	return held, func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		if c.holds[id] == h && h.renewals == renewal {
			c.release(id)
			c.lapses.Add(1)
			db.upheavals++ // a draft may have extended one of those runs
		}
	}
}

// Release ends a Hold whose wipe has been applied, or called off.
func (db *DB) Release(id uint64) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.claims.release(id)
}

func (c *claims) release(id uint64) {
	if h := c.holds[id]; h != nil {
		close(h.ended)
		delete(c.holds, id)
	}
}
