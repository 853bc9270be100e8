package storage

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
)

// Eviction is the deleting of keys to keep the data within its bound. (A key that merely leaves the cache is
// still in the rows, and is no concern of this file.) Each eviction is an ordinary delete, which replicates.
//
// A node evicts for its own writes, before it makes them. Its peers get those deletes ahead of the write, so
// they have no cause to evict for it too. That is what keeps several nodes from evicting several times too much.
// An excess that no write has paid for is left to EvictExcess, which the members take turns to call.

const (
	// Each sample is of about so many keys, and the worst of every keysPerVictim among them are evicted.
	sampleSize    = 512
	keysPerVictim = 8
	// A sample makes do with what it has found in one database after so many lists, unless that is nothing.
	maxSampleLists = 16
	// Eviction gives up for now after so many victims in a row that had to be spared.
	maxSpared = 64
	// keyOverhead is about what a new key takes beside its name and its value.
	keyOverhead = 128
	// maxPeerSlack is the most by which peers' writes may pass the bound before they wait for this node to evict.
	maxPeerSlack = 4 << 20
)

// Evictions is what the node has to say about eviction. Both functions are called under DB.mu, and must not wait.
type Evictions struct {
	// Databases returns those from which keys may be evicted now, one bit each.
	Databases func() uint16
	// Evicted hears of each key. If that had expired anyway, it gets the deadline, and otherwise zero.
	Evicted func(id crdt.KeyID, expiredAt int64)
}

// eviction is the Store's part, which outlasts each DB.
type eviction struct {
	Evictions
	on   bool // there is a policy, and the node has called AllowEvictions
	keys atomic.Int64
}

// AllowEvictions lets the Store follow its Policy. It comes before the first Session.
func (s *Store) AllowEvictions(e Evictions) {
	s.eviction.Evictions, s.eviction.on = e, s.opts.Policy.Evicts()
}

// Evicted returns how many live keys this node has evicted since the Store opened.
func (s *Store) Evicted() int64 { return s.eviction.keys.Load() }

// evictor knows how far the data is past its bound, and which keys go next. It is under DB.mu.
type evictor struct {
	db      *DB
	victims []victim               // the worst is last
	cursors [crdt.Databases]uint64 // where the next sample begins

	// backlog is the part of the excess that came all at once, as at a start or with a state transfer.
	// It could take minutes to evict, so writers do not wait for it.
	backlog   int64
	settled   bool   // any growth since the last look is the doing of writers
	upheavals uint64 // the DB's, at that look
}

// victim is a key as a sample found it. It is spared if it has been used or given another deadline since.
type victim struct {
	id       crdt.KeyID
	use      Use
	deadline int64
	worth    int64
}

// excess returns by how much the data would be past its bound with size bytes more. It leaves out the memory
// that the sweep or a wipe is about to free, since evicting live keys would not be the cure for that.
func (e *evictor) excess(size int64) int64 {
	db, excess := e.db, int64(math.MinInt32)
	weight := db.cache.Weight()
	if db.opts.MaxMemory > 0 {
		excess = weight.Bytes + size - db.opts.MaxMemory
	}
	if !db.opts.durable() && db.wipes.count == 0 {
		excess = max(excess, db.cache.Used()-weight.Spent+db.store.shelf.pinned.Load()+size-db.opts.CacheSize)
	}
	return excess
}

// debt is the excess without the backlog.
func (e *evictor) debt(size int64) int64 {
	db, excess := e.db, max(e.excess(0), 0)
	if !e.settled || e.upheavals != db.upheavals || excess < e.backlog {
		e.backlog = excess
	}
	e.settled, e.upheavals = db.merge == nil && db.wipes.count == 0, db.upheavals
	return e.excess(size) - e.backlog
}

// candidates counts, for each database and for all, the keys that may be evicted now.
func (e *evictor) candidates() (byDB [crdt.Databases]int64, all int64) {
	db := e.db
	if !db.store.eviction.on || db.offstage || db.store.guarded() != nil {
		return byDB, 0
	}
	allowed := db.store.eviction.Databases()
	for i := range byDB {
		count := db.cache.Count(crdt.NewSpace(i, crdt.Redis))
		switch {
		case allowed>>i&1 == 0:
		case db.opts.Policy.volatile():
			byDB[i] = count.Expiring
		default:
			byDB[i] = count.Keys
		}
		all += byDB[i]
	}
	return byDB, all
}

func (e *evictor) hasCandidates() bool {
	_, all := e.candidates()
	return all > 0
}

// mayOverdraw lets a write pass the bound while there is something to evict, as Redis does. The size of a
// command is known only once it has run, and the next writer makes up for it.
func (e *evictor) mayOverdraw(size int) bool {
	grown, bound := int64(e.db.cache.Grown()), e.db.opts.Bound()
	return e.hasCandidates() && grown+int64(size) <= bound && e.excess(-grown)-e.backlog <= bound
}

// MakeWay comes before a command that adds about size bytes, and evicts keys if those would pass the bound.
// Atomically calls it by itself. It fails only with ErrWouldWait: the write meets any other obstacle too, and reports it.
func (s *Session) MakeWay(size int) error {
	if !s.TracksUses() || s.inStep {
		return nil
	}
	needed := int64(size) + keyOverhead
	if needed > s.store.opts.Bound() { // no eviction would be enough
		needed = 0
	}
	if err := s.evictWhile(func(e *evictor) bool { return e.debt(needed) > 0 }); errors.Is(err, ErrWouldWait) {
		return err
	}
	return nil
}

// makeWayFor is MakeWay for a step. What a script will add is not known.
func (s *Session) makeWayFor(intent *Intent) error {
	if !intent.Writes || intent.Growth == 0 && !intent.OpenEnded {
		return nil
	}
	return s.MakeWay(intent.Growth)
}

// keepUpWithPeers follows a peer's frame. A peer with a larger bound evicts nothing for its writes, and must not outrun this node.
func (db *DB) keepUpWithPeers() {
	if !db.store.eviction.on || db.store.served.Load() != db {
		return
	}
	s, slack := db.store.NewSession(), min(db.opts.Bound()/16, maxPeerSlack)
	_ = s.evictWhile(func(e *evictor) bool { return e.debt(0) > slack }) // the frame is applied all the same
	s.Unlock()
	if s.wrote {
		_ = s.Commit() // the log's failures are reported by those who need it
	}
}

// HasExcess reports whether the data is past its bound, and some key may be evicted.
func (db *DB) HasExcess() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	e := &db.evictor
	if !e.hasCandidates() {
		e.settled = false // what builds up meanwhile is a backlog
		return false
	}
	return e.debt(0)+e.backlog > 0
}

// EvictExcess evicts a few keys if the data is past its bound, and reports whether to go on.
func (s *Session) EvictExcess() (more bool, err error) {
	const batch = 256
	left := batch
	err = s.evictWhile(func(e *evictor) bool { left--; return left > 0 && e.excess(0) > 0 })
	return left == 0, err
}

// evictWhile evicts keys for as long as they are wanted and can be had. It leaves the Session locked, unless it fails.
func (s *Session) evictWhile(wanted func(*evictor) bool) error {
	made := s.made
	defer func() { s.made = made }() // the deletes are no part of the command that follows
	for spared := 0; spared < maxSpared; {
		s.lock()
		e := &s.db.evictor
		if !wanted(e) || !e.ready() {
			return nil
		}
		if len(e.victims) == 0 {
			if s.noWait && !s.db.cache.Complete() {
				return ErrWouldWait
			}
			if err := e.sample(); err != nil {
				return err
			}
		}
		evicted, err := s.evictNext()
		if err != nil {
			return err
		}
		spared++
		if evicted {
			spared = 0
		}
	}
	return nil
}

// ready reports whether a key can be evicted now, and the figures that call for it are exact.
func (e *evictor) ready() bool {
	db := e.db
	uncounted := slices.ContainsFunc(db.wipes.pending[:], func(w *wipe) bool { return !w.counted() })
	return db.stopped == nil && !uncounted && db.store.resumed.Load() == nil && e.hasCandidates()
}

// evictNext deletes the next victim, unless that must be spared.
func (s *Session) evictNext() (evicted bool, err error) {
	db, e := s.db, &s.db.evictor
	last := len(e.victims) - 1
	if last < 0 {
		return false, nil
	}
	v := e.victims[last]
	e.victims = slices.Delete(e.victims, last, last+1)
	allowed := db.store.eviction.Databases()>>v.id.Space.DB()&1 != 0
	if !allowed || db.cache.UseOf(v.id) != v.use || cmp.Or(db.claimed(v.id), s.held(v.id), db.reserved(v.id)) != nil {
		return false, nil
	}
	var was crdt.Standing
	err = s.Atomically(Intent{Keys: []crdt.KeyID{v.id}, Writes: true}, func() error {
		return s.Shrink(v.id, func(k *crdt.Key, c *crdt.Change) error {
			was = k.Standing()
			evicted = was.Exists && was.Deadline == v.deadline
			if evicted {
				crdt.Delete(k, c, crdt.Redis)
			}
			return nil
		})
	})
	if errors.Is(err, ErrWouldWait) {
		e.victims = append(e.victims, v) // or a large key would never go
	}
	if err != nil || !evicted {
		return false, err
	}
	if was.Live(s.Now()) {
		s.store.eviction.keys.Add(1)
		s.store.eviction.Evicted(v.id, 0)
	} else {
		s.store.expired.Add(1)
		s.store.eviction.Evicted(v.id, was.Deadline)
	}
	return true, nil
}

// sample looks at some keys of each database, in proportion to its size, and makes the worst of them the
// victims. Each sample goes on where the last ended, so every key gets its turn. It may let go of DB.mu.
func (e *evictor) sample() error {
	world := e.db.opts.World
	byDB, all := e.candidates()
	var found []victim
	for database, keys := range byDB {
		if keys == 0 {
			continue
		}
		share := (keys*sampleSize + int64(world.Random()%uint64(all))) / all // rounded at random
		more, err := e.sampleOf(database, int(min(share, keys)))
		if err != nil {
			return err
		}
		found = append(found, more...)
	}
	now := world.Now().UnixMilli()
	for i := range found {
		v := &found[i]
		v.use, v.worth = e.db.cache.UseOf(v.id), -1 // a key that has expired goes before any other
		if v.deadline == 0 || v.deadline >= now {
			v.worth = e.db.opts.Policy.worth(v, now, world.Random)
		}
	}
	e.victims = worstOf(found, (len(found)+keysPerVictim-1)/keysPerVictim)
	return nil
}

// worstOf returns so many of some keys, with the worst last. Sorting all of them would be a third of a sample's time.
func worstOf(keys []victim, count int) []victim {
	if count == 0 {
		return nil
	}
	worths := make([]int64, len(keys))
	for i := range keys {
		worths[i] = keys[i].worth
	}
	slices.Sort(worths)
	keys = slices.DeleteFunc(keys, func(v victim) bool { return v.worth > worths[count-1] })
	slices.SortFunc(keys, func(a, b victim) int { return cmp.Compare(b.worth, a.worth) })
	return keys[len(keys)-count:]
}

// sampleOf returns about so many of the candidates in a database. It goes round the database at most once.
func (e *evictor) sampleOf(database, wanted int) (found []victim, err error) {
	db, space := e.db, crdt.NewSpace(database, crdt.Redis)
	volatile, found := db.opts.Policy.volatile(), make([]victim, 0, wanted)
	for lists, left := 0, uint64(ScanEnd); left > 0 && len(found) < wanted && (lists < maxSampleLists || len(found) == 0); lists++ {
		count := wanted - len(found)
		if lists > 1 { // candidates are few and far between
			count = sampleSize
			db.letOthersIn()
		}
		from := e.cursors[database]
		listed, end, err := db.loader.list(space, from, min(from+left, ScanEnd), count)
		if err != nil {
			return nil, err
		}
		e.cursors[database], left = end%ScanEnd, left-(end-from)
		for _, key := range listed {
			if key.Exists && (key.Deadline != 0 || !volatile) {
				found = append(found, victim{id: crdt.KeyID{Space: space, Name: key.Name}, deadline: key.Deadline})
			}
		}
	}
	return found, nil
}
