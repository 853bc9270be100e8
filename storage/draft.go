package storage

import (
	"errors"
	"runtime"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// errOvertaken ends a draft that must be begun again. It has changed nothing.
var errOvertaken = errors.New("the work was overtaken")

// draft is how anything slow is done to keys, by a client, a peer's frame, a transfer or a wipe.
// It takes copies of the keys, in constant time for each, and works on those without DB.mu. It may
// read pages from disk there. If it changes them, it has claimed them first, and in the end it swaps
// all the copies in at one instant. Others read the keys as they were until then.
type draft struct {
	db        *DB
	keys      map[string]*draftKey // by watchKey
	ordered   []*draftKey
	views     []*rows.View // none if the keys are all in memory
	viewIsOld bool         // DB.mu has been let go since, so the last may lack the pages of a further key
	readings  []crdt.Reading
	upheavals uint64   // the DB's, at the start
	instant   *instant // nil unless it keeps one

	claimed []keyHash
	ended   chan struct{}
	logging bool // it holds tidyMu; see logParts
}

type draftKey struct {
	id      crdt.KeyID
	key     *crdt.Key
	changed bool
	visibly bool         // so watchers are told
	gained  bool         // see DB.touch
	guards  []crdt.Guard // that the change calls for
	before  *crdt.Key    // the running step of a Trial changed it; otherwise nil
}

// newDraft is called under DB.mu, with keys that loader.loadAll has made ready. Close it.
func (db *DB) newDraft(ids []crdt.KeyID) (*draft, error) {
	d := &draft{db: db, keys: make(map[string]*draftKey, len(ids)), upheavals: db.upheavals}
	for _, id := range ids {
		if d.key(id) != nil {
			continue
		}
		if err := d.add(id); err != nil {
			return nil, err
		}
	}
	d.viewIsOld = true
	return d, nil
}

// add copies one more key, which is ready. It needs DB.mu.
func (d *draft) add(id crdt.KeyID) error {
	p := d.db.cache.Find(id)
	k, err := d.copyOf(&p, d.db.cache.Key(&p))
	if err == nil {
		d.include(k)
	}
	return err
}

func (d *draft) include(k *draftKey) { d.keys[watchKey(k.id)], d.ordered = k, append(d.ordered, k) }

// copyOf returns a copy of a cached key, which can read its pages without DB.mu.
func (d *draft) copyOf(p *cache.Place, cached *crdt.Key) (*draftKey, error) {
	k := cached.Clone()
	if !k.Resident() && (d.views == nil || d.viewIsOld) {
		view, err := d.db.rows.Load().View()
		if err != nil {
			return nil, d.db.noteDamage("rows", err)
		}
		d.views = append(d.views, view)
	}
	if !k.Resident() {
		k.SetPager(d.views[len(d.views)-1].Pager(p.ID, p.Hash))
	} else if k.Large() {
		k.SetPager(nil)
	}
	return &draftKey{id: p.ID, key: k}, nil
}

// claim keeps others from changing or evicting some keys, which nobody has claimed. A draft
// that has a claim never waits for another, so two cannot wait for each other.
func (d *draft) claim(ids []crdt.KeyID) {
	db := d.db
	if db.claims.keys == nil {
		db.claims.keys = map[keyHash]chan struct{}{}
	}
	if d.ended == nil {
		d.ended = make(chan struct{})
	}
	for _, id := range ids {
		key := db.hashOf(id)
		db.claims.keys[key], d.claimed = d.ended, append(d.claimed, key)
		db.cache.Pin(key.hash)
	}
}

// ids lists the draft's keys.
func (d *draft) ids() (ids []crdt.KeyID) {
	for _, k := range d.ordered {
		ids = append(ids, k.id)
	}
	return ids
}

// key returns one of the draft's keys, or nil.
func (d *draft) key(id crdt.KeyID) *draftKey {
	var room [shortName]byte
	return d.keys[string(appendWatchKey(room[:0], id))]
}

// apply edits one of the copies.
func (d *draft) apply(k *draftKey, e *crdt.Edit) {
	if !k.key.Large() && !cache.Fits(k.id.Name, k.key.Size()+e.Growth()) {
		k.key = k.key.Expand()
	}
	d.readings = d.db.applyEdit(d.readings, k.key, e, nil)
	k.changed, k.visibly, k.gained = true, k.visibly || !e.Quiet, k.gained || e.AddsData()
}

// work lets go of DB.mu while it runs, except during an atomic step.
func (d *draft) work(run func() error) error {
	return d.db.pageFailure(d.db.unlocked(func() error { return catching(run) }))
}

// logParts writes a long frame's bytes to the log a little at a time, so that no other client's
// commit waits for all of them. It comes last in work. The result is zero for a short frame.
func (d *draft) logParts(body []byte) (parts wal.Long, err error) {
	db := d.db
	step := db.opts.World.StepBytes
	if len(body) <= 2*step || db.store.Format() < Format2 {
		return parts, nil
	}
	db.tidyMu.Lock() // until close, so that the log does not roll
	d.logging = true
	err = db.writer.cut(func(position uint64) { parts.From = position })
	for ; err == nil && parts.Size < len(body); parts.Size = min(parts.Size+step, len(body)) {
		db.mu.Lock()
		err = db.stopped
		if err == nil {
			db.seq.Queue(wal.Part, body[parts.Size:min(parts.Size+step, len(body))], false)
		}
		db.mu.Unlock()
		if err == nil {
			err = db.WriteLog()
		}
	}
	return parts, err
}

// check follows work. If it succeeds, the claimed keys can be changed until DB.mu is next released.
func (d *draft) check(claimed []crdt.KeyID) error {
	db := d.db
	if err := db.loader.loadCold(claimed); err != nil { // an absent key can turn cold
		return err
	}
	if db.upheavals != d.upheavals {
		return errOvertaken
	}
	return nil
}

// writeGuards comes before install. The guards are local writes, which go to the copies too.
func (d *draft) writeGuards() error {
	return d.db.pageFailure(catching(func() error {
		for _, k := range d.ordered {
			p := d.db.cache.Find(k.id)
			if e := d.db.guard(&p, k.guards); e.Count > 0 {
				d.apply(k, &e)
			}
		}
		return nil
	}))
}

// install swaps the changed copies in.
func (d *draft) install() {
	db := d.db
	db.keepReadings(d.readings)
	for _, k := range d.ordered {
		if !k.changed {
			continue
		}
		p := db.cache.Find(k.id)
		db.preserve(&p, db.cache.Key(&p))
		db.cache.Replace(&p, k.key)
		if k.visibly && db.trial != nil {
			db.trial.noteChange(k.id)
		}
		if k.visibly && db.watched() {
			db.touch(k.id, k.key, k.gained)
		}
	}
}

// close is called under DB.mu.
func (d *draft) close() {
	db := d.db
	for _, key := range d.claimed {
		delete(db.claims.keys, key)
		db.cache.Unpin(key.hash)
	}
	if d.instant != nil {
		d.dropInstant()
	}
	if d.ended != nil {
		close(d.ended)
	}
	for _, view := range d.views {
		view.Close()
	}
	if d.logging {
		db.tidyMu.Unlock()
	}
}

// revise changes one key, without a frame: it applies what the log already holds. It is called under
// DB.mu with a key that nobody has claimed, and may let go of that lock. It returns at the instant of
// the change, with p up to date. growth is as for cache.Edit.
func (db *DB) revise(p *cache.Place, growth int, change func(*crdt.Key) []crdt.Guard) error {
	k := db.cache.Key(p)
	if !k.Large() {
		var guards []crdt.Guard
		db.cache.Edit(p, k, growth, func(k *crdt.Key, _ crdt.Journal) { guards = change(k) })
		if db.watched() {
			db.touch(p.ID, db.cache.Key(p), false)
		}
		db.guard(p, guards)
		return nil
	}
	ids := []crdt.KeyID{p.ID}
	d, err := db.newDraft(ids)
	if err != nil {
		return err
	}
	defer d.close()
	d.claim(ids)
	err = d.work(func() error {
		k := d.ordered[0]
		lastPage := k.key.LastPage()
		k.guards = change(k.key)
		k.changed = k.key.LastPage() != lastPage
		k.visibly = k.changed
		return nil
	})
	if err == nil {
		err = d.check(ids)
	}
	if err == nil {
		err = d.writeGuards()
	}
	if err == nil {
		d.install()
	}
	db.cache.Locate(p, p.ID)
	return err
}

// catching returns what run does, or why a key's Pager abandoned it.
func catching(run func() error) (err error) {
	defer rows.Catch(&err)
	return run()
}

// pageFailure takes note of a failure to read a page, and passes any other error on. It needs DB.mu.
func (db *DB) pageFailure(err error) error {
	if failed, ok := err.(rows.ReadError); ok { //nolint:errorlint // one that has been wrapped has been noted
		return db.noteDamage("rows", failed)
	}
	return err
}

// unlocked lets go of DB.mu while run runs, except during an atomic step.
func (db *DB) unlocked(run func() error) error {
	if !db.seq.InStep() {
		db.mu.Unlock()
		defer db.relock()
	}
	return run()
}

// letOthersIn lets go of DB.mu for a moment, except during an atomic step.
func (db *DB) letOthersIn() { _ = db.unlocked(func() error { runtime.Gosched(); return nil }) }
