package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

var errInstantLost error = loadingError("the script has done nothing, because too much else was written or deleted while it ran; try again, or declare its keys")

// instant is the whole DB as it was at one moment, for an open-ended draft. From then on, each key that anyone changes is first
// copied. So a step never sees half of a transaction, and holds up no writer. All of this is under DB.mu.
type instant struct {
	step      *drafting
	originals map[string]*draftKey // by watchKey, of the keys that the step lacks; nil once they are too many
	bytes     int
	outdated  bool // such a key has changed
	listed    bool // the step has listed or counted keys
}

// keepInstant lasts until dropInstant, or the end of the draft.
func (step *drafting) keepInstant() {
	step.instant = &instant{step: step, originals: map[string]*draftKey{}}
	step.db.instants = append(step.db.instants, step.instant)
}

func (d *draft) dropInstant() {
	d.db.instants = slices.DeleteFunc(d.db.instants, func(other *instant) bool { return other == d.instant })
}

// preserve comes before each change of a key, which k still is without.
func (db *DB) preserve(p *cache.Place, k *crdt.Key) {
	for _, then := range db.instants {
		if then.originals == nil || then.known(p.ID) != nil {
			continue
		}
		then.outdated = true
		copied, err := then.step.copyOf(p, k)
		if err == nil {
			copied.id.Name = slices.Clone(copied.id.Name)
			then.originals[watchKey(p.ID)], then.bytes = copied, then.bytes+copySize(copied)
		}
		if err != nil || then.bytes > maxCopies {
			then.originals = nil
		}
	}
}

// known returns a key as the step sees it, unless that is as the DB has it.
func (then *instant) known(id crdt.KeyID) *draftKey {
	if k := then.step.key(id); k != nil {
		return k
	}
	return then.originals[watchKey(id)]
}

// check fails unless it is still known how every key stood.
func (then *instant) check() error {
	if then.originals == nil || then.step.db.upheavals != then.step.upheavals {
		return errInstantLost
	}
	return nil
}

// add gives the step one more key.
func (then *instant) add(id crdt.KeyID) error {
	step := then.step
	err := step.db.loader.locate(new(cache.Place), id)
	if err == nil {
		err = then.check()
	}
	if err != nil {
		return err
	}
	if k := then.known(id); k != nil {
		delete(then.originals, watchKey(id))
		step.include(k)
	} else if err := step.add(id); err != nil {
		return err
	}
	return step.countCopy(step.key(id))
}

// differing returns the keys of a space that the step may see otherwise than the DB has them.
func (then *instant) differing(space crdt.Space) (keys []*draftKey) {
	for _, all := range []map[string]*draftKey{then.step.keys, then.originals} {
		for _, k := range all {
			if k.id.Space == space {
				keys = append(keys, k)
			}
		}
	}
	return keys
}

// list is Session.List for the step. It takes DB.mu.
func (then *instant) list(space crdt.Space, cursor uint64, count int) (listed []Listed, end uint64, err error) {
	db := then.step.db
	db.mu.Lock()
	defer db.mu.Unlock()
	then.listed = true
	listed, end, err = db.loader.list(space, cursor, ScanEnd, count)
	if err != nil {
		return nil, 0, err
	}
	listed = slices.DeleteFunc(listed, func(key Listed) bool { return then.known(crdt.KeyID{Space: space, Name: key.Name}) != nil })
	for _, k := range then.differing(space) {
		if position := db.cache.Hash(k.id.Name) >> cache.PositionShift; cursor <= position && position < end {
			listed = append(listed, Listed{Position: position, Name: k.id.Name, Standing: k.key.Standing()})
		}
	}
	return listed, end % ScanEnd, then.check()
}

// count is Session.Count for the step. It takes DB.mu.
func (then *instant) count(space crdt.Space) (int64, error) {
	db := then.step.db
	db.mu.Lock()
	defer db.mu.Unlock()
	then.listed = true
	err := db.loader.loadAll(func() (ids []crdt.KeyID) {
		for _, k := range then.differing(space) {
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
	for _, k := range then.differing(space) {
		p := db.cache.Find(k.id)
		if ours, theirs := k.key.Exists(), db.cache.Key(&p).Exists(); ours && !theirs {
			keys++
		} else if theirs && !ours {
			keys--
		}
	}
	return keys, then.check()
}
