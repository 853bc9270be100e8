package badgerkv

import (
	"github.com/dgraph-io/badger/v4/y"
)

// deadSamples is about how many of a table's deletes are looked up.
const deadSamples = 256

// deadBytes estimates the space that would come back if a table's deletes met the rows that they
// delete. Counting the deletes is not enough, since a few hundred rows can be most of the store.
// The estimate is made once for each table. The caller holds compactMu.
func (t *tableFile) deadBytes(in *tree) (int64, error) {
	if t.deadKnown || t.StaleDataSize() == 0 {
		return t.dead, nil
	}
	hidden, err := t.sampleHidden(in)
	if err != nil {
		return 0, err
	}
	t.dead, t.deadKnown = int64(t.StaleDataSize())+hidden, true
	return t.dead, nil
}

// sampleHidden looks up evenly spread deletes, and scales the size of the rows that they hide to all of them.
func (t *tableFile) sampleHidden(in *tree) (hidden int64, err error) {
	var g guard
	defer g.leave(enter(), &err)
	stride := int64(t.StaleDataSize()/deleteSize/deadSamples) + 1
	rows := merge(cursors([]run{{t}}, &g))
	rows.Rewind()
	for deletes := int64(0); rows.Valid() && g.err == nil; rows.Next() {
		if rows.Value().Meta&metaDeleted == 0 {
			continue
		}
		deletes++
		if deletes%stride != 0 {
			continue
		}
		key := y.ParseKey(rows.Key())
		older, err := view{tree: in, version: y.ParseTs(rows.Key()) - 1}.get(key)
		if err != nil {
			return 0, err
		}
		if older != nil {
			hidden += stride * int64(len(key)+len(older))
		}
	}
	return hidden, nil
}
