package storage

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// maxRollForward bounds the frames that ReadAt holds in memory.
const maxRollForward = 128 << 20

// ErrTooFar reports that ReadAt cannot bridge the distance with the log.
var ErrTooFar = errors.New("the node is too far behind to be compared; let it catch up")

// ReadAt visits every key as it is at a later vector, which the DB has reached
// and logged, by rolling the Snapshot forward with frames from the log. This lets
// replicas be read at one vector while none of them stops writing. It uses the
// Snapshot up.
func (s *Snapshot) ReadAt(target crdt.Vector, visit func(crdt.KeyID, *crdt.Key) error) error {
	var wiped rows.Wiped
	later, err := s.editsUpTo(target, &wiped)
	if err != nil {
		return err
	}
	rolled := func(id crdt.KeyID, k *crdt.Key, edits []crdt.Edit) error {
		if len(edits) > 0 {
			k = k.Expand()
		}
		for _, e := range edits {
			k.Apply(e, nil)
		}
		if seen := wiped.In(id.Space); seen != nil { // it covers no later entry, so it may come last
			k.DropCovered(seen)
		}
		if k.Empty() {
			return nil
		}
		return visit(id, k)
	}
	var name []byte
	err = s.Each(func(id crdt.KeyID, k *crdt.Key) error {
		name = id.Append(name[:0])
		edits := later[string(name)]
		delete(later, string(name))
		return rolled(id, k, edits)
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(later)) {
		r := codec.NewReader([]byte(name))
		if err := rolled(crdt.ReadKeyID(&r), new(crdt.Key), later[name]); err != nil {
			return err
		}
	}
	return nil
}

// editsUpTo returns the later edits by encoded key, and adds the later wipes to wiped.
func (s *Snapshot) editsUpTo(target crdt.Vector, wiped *rows.Wiped) (map[string][]crdt.Edit, error) {
	edits, reached, size := map[string][]crdt.Edit{}, s.Vector.Clone(), 0
	for tail := (Tail{s.db, s.db.log.Reader(s.position)}); !reached.Covers(target); {
		encoded, last, err := tail.Next()
		if err != nil && !errors.Is(err, ErrTrimmed) {
			return nil, err
		}
		size += len(encoded)
		if encoded == nil || size > maxRollForward {
			return nil, ErrTooFar
		}
		if !target.Has(last) {
			continue
		}
		f, err := crdt.DecodeFrame(bytes.Clone(encoded))
		if err != nil {
			return nil, err
		}
		if !f.Ready(reached) { // a transfer came between
			return nil, ErrTooFar
		}
		for e := range f.Edits {
			if e.IsWipe() {
				wiped[e.Key.Space.DB()].Join(e.Wiped())
				continue
			}
			name := string(e.Key.Append(nil))
			edits[name] = append(edits[name], e)
		}
		reached.Advance(last)
	}
	return edits, nil
}
