package storage

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/sequence"
)

// Functions are data, so that backups and DR copy them, but Redis keeps them through a flush. Each node therefore
// begins an epoch with a frame that writes them again. Its origin is a hash of the epoch and of what it writes, so nodes
// that agree make the very same write. One that comes late can then not undo a FUNCTION DELETE.

// CarryLibraries has Advance keep the functions whenever wanted reports true. It comes before the first Advance.
func (s *Store) CarryLibraries(wanted func() bool) { s.carries = wanted }

// librariesToCarry does not fail, since a flush is one way out of damaged data.
func (s *Store) librariesToCarry(old *DB) []crdt.Item {
	if old.Keys() == old.ClientKeys() || s.carries == nil || !s.carries() {
		return nil
	}
	items, err := old.libraries()
	s.noteLostLibraries(err)
	return items
}

func (s *Store) noteLostLibraries(err error) {
	if err != nil {
		s.opts.Log.Error("cannot keep the functions through a flush; load them again if no peer has them", "error", err)
	}
}

func (db *DB) libraries() (items []crdt.Item, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.loader.locate(new(cache.Place), crdt.Libraries); err != nil {
		return nil, err
	}
	d, err := db.newDraft([]crdt.KeyID{crdt.Libraries})
	if err != nil {
		return nil, err
	}
	defer d.close()
	err = d.work(func() error {
		items = slices.Collect(crdt.Items(d.ordered[0].key, crdt.Library))
		return nil
	})
	return items, err
}

// beginWith writes the libraries of which the DB has none by the same name. It may have some from an Image.
func (db *DB) beginWith(libraries []crdt.Item) error {
	own, err := db.libraries()
	if err != nil {
		return err
	}
	libraries = slices.DeleteFunc(libraries, func(carried crdt.Item) bool {
		return slices.ContainsFunc(own, func(item crdt.Item) bool { return bytes.Equal(item.Member, carried.Member) })
	})
	content := binary.AppendUvarint(nil, db.epoch)
	for _, item := range libraries {
		content = codec.AppendBytes(codec.AppendBytes(content, item.Member), item.Payload)
	}
	lane := sequence.NewLane(crdt.Origin(max(xxh3.Hash(content), 1)), 0)
	var change crdt.Change
	change.Reset(lane.NextDot())
	if err := crdt.Transplant(new(crdt.Key), &change, crdt.Library, libraries, false); err != nil || change.Empty() {
		return err
	}
	lane.Add(new(change.Edit(crdt.Libraries)))
	frame := lane.Frame()
	db.mu.Lock()
	frame.Epoch, frame.Time = db.epoch, db.seq.Tick()
	db.mu.Unlock()
	if _, err := db.Apply(&frame, frame.Append(nil)); err != nil {
		return err
	}
	return db.Sync()
}
