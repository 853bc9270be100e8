package badgerkv

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/kv"
)

// Append writes tables straight into the last level, where they overlap nothing.
// That spares each row the memtable, and the compactions on its way down.
func (s *store) Append(ops []kv.Op) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.flush(); err != nil {
		return err
	}
	s.compactMu.Lock()
	defer s.compactMu.Unlock()
	v := s.latest.acquire()
	defer v.release()
	if err := kv.CheckOrder(v.tree.last(), ops); err != nil {
		return err
	}
	if err := s.folder.settle(); err != nil {
		return err
	}
	out := output{folder: s.folder}
	defer out.abandon()
	version := v.version + 1
	if err := out.addAll(ops, version, s.tableSize(v.tree)); err != nil {
		return err
	}
	if err := s.folder.commit(change{added: levels{lastLevel: out.take()}}); err != nil {
		return err
	}
	s.latest.publish(nil, version)
	return nil
}

// last returns the highest key of any table, or nil.
func (t *tree) last() (key []byte) {
	for _, r := range t.runs {
		if end := r[len(r)-1].last(); bytes.Compare(end, key) > 0 {
			key = end
		}
	}
	return key
}

// addAll writes some rows as finished tables. The last may be half as large again as the others, so that none is tiny.
func (o *output) addAll(ops []kv.Op, version uint64, tableSize int64) error {
	var left int64
	for _, op := range ops {
		left += int64(len(op.Key) + len(op.Value))
	}
	var key []byte
	for _, op := range ops {
		if err := checkKey(op.Key); err != nil {
			return err
		}
		if o.bytes >= tableSize && left >= tableSize/2 {
			if err := o.finishTable(); err != nil {
				return err
			}
		}
		key = appendVersioned(key[:0], op.Key, version)
		if err := o.add(key, valueOf(op)); err != nil {
			return err
		}
		left -= int64(len(op.Key) + len(op.Value))
	}
	return o.finishTable()
}
