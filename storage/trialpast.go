package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// While an open-ended Trial runs its steps, each key that anyone changes is first copied. So a step finds
// every key as it was at one instant, and never sees half of a transaction. All of this is under DB.mu.

var errPastLost error = loadingError("the script has done nothing, because too much else was written or deleted while it ran; try again, or declare its keys")

// preserve comes before each change of a key, which k still is without.
func (db *DB) preserve(p *cache.Place, k *crdt.Key) {
	t := db.trial
	if t == nil || t.past == nil || t.known(p.ID) != nil {
		return
	}
	copied, err := t.session.drafting.copyOf(p, k)
	if err == nil {
		copied.id.Name = slices.Clone(copied.id.Name)
		t.past[watchKey(p.ID)], t.pastBytes = copied, t.pastBytes+copySize(copied)
	}
	if err != nil || t.pastBytes > maxCopies {
		t.past = nil
	}
}

// known returns a key as the steps see it, unless that is as the DB has it.
func (t *Trial) known(id crdt.KeyID) *draftKey {
	if k := t.session.drafting.key(id); k != nil {
		return k
	}
	return t.past[watchKey(id)]
}

// remembers fails unless the Trial still knows how every key stood when it began.
func (t *Trial) remembers() error {
	if t.past == nil || t.session.db.upheavals != t.session.drafting.upheavals {
		return errPastLost
	}
	return nil
}

// add gives the Trial one more key.
func (t *Trial) add(id crdt.KeyID) error {
	step := t.session.drafting
	err := t.session.db.loader.locate(new(cache.Place), id)
	if err == nil {
		err = t.remembers()
	}
	if err != nil {
		return err
	}
	if k := t.known(id); k != nil {
		delete(t.past, watchKey(id))
		step.include(k)
	} else if err := step.add(id); err != nil {
		return err
	}
	return step.countCopy(step.key(id))
}

// differing returns the keys of a space that the steps may see otherwise than the DB has them.
func (t *Trial) differing(space crdt.Space) (keys []*draftKey) {
	for _, all := range []map[string]*draftKey{t.session.drafting.keys, t.past} {
		for _, k := range all {
			if k.id.Space == space {
				keys = append(keys, k)
			}
		}
	}
	return keys
}

// list is Session.List for a step.
func (t *Trial) list(space crdt.Space, cursor uint64, count int) (listed []Listed, end uint64, err error) {
	db := t.session.db
	db.mu.Lock()
	defer db.mu.Unlock()
	t.sawAll = true
	listed, end, err = db.loader.list(space, cursor, ScanEnd, count)
	if err != nil {
		return nil, 0, err
	}
	listed = slices.DeleteFunc(listed, func(key Listed) bool { return t.known(crdt.KeyID{Space: space, Name: key.Name}) != nil })
	for _, k := range t.differing(space) {
		if position := db.cache.Hash(k.id.Name) >> cache.PositionShift; cursor <= position && position < end {
			listed = append(listed, Listed{Position: position, Name: k.id.Name, Standing: k.key.Standing()})
		}
	}
	return listed, end % ScanEnd, t.remembers()
}

// count is Session.Count for a step.
func (t *Trial) count(space crdt.Space) (int64, error) {
	db := t.session.db
	db.mu.Lock()
	defer db.mu.Unlock()
	t.sawAll = true
	err := db.loader.loadAll(func() (ids []crdt.KeyID) {
		for _, k := range t.differing(space) {
			ids = append(ids, k.id)
		}
		return ids
	})
	if err != nil {
		return 0, err
	}
	if !db.wipes.pending[space.DB()].counted() {
		return 0, errStillWiping
	}
	keys := db.cache.Count(space).Keys
	for _, k := range t.differing(space) {
		p := db.cache.Find(k.id)
		if ours, theirs := k.key.Exists(), db.cache.Key(&p).Exists(); ours && !theirs {
			keys++
		} else if theirs && !ours {
			keys--
		}
	}
	return keys, t.remembers()
}
