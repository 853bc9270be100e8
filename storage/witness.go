package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"sync"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/vfs"
)

const (
	witnessName     = "SYNCED"
	witnessSlots    = 3
	witnessSlotSize = 4096
)

// sighting is how far the log of an epoch was seen to be synced.
type sighting struct {
	Epoch    uint64 `json:"epoch"`
	Position uint64 `json:"position"`
	// Running is false after a clean stop. Whatever the log holds past Position was
	// then written by a release that keeps no witness.
	Running bool `json:"running"`
	// Unshared covers the writes that no peer was known to have. It tells a repair
	// whether anything has been lost, and means nothing unless Listed is set.
	Unshared crdt.Vector `json:"unshared"`
	Listed   bool        `json:"listed"`
}

// witness is the file SYNCED, which holds the latest sighting. A log cannot vouch for
// its own end: without a witness, a lost last file looks like a shorter log, and a
// page that never reached the disk looks like one that was damaged there. The file
// lies outside data/ so that it outlasts the loss of that whole folder.
//
// A sighting is written after the sync that it reports, so it can be behind but never
// ahead. That is why it needs no sync of its own, and gets one only once a second.
//
// The file is a ring of slots, of which the valid one with the highest serial counts.
// One slot is durable, one may be being synced, and the third takes the writes, so
// no power loss can tear them all.
type witness struct {
	file vfs.File

	persistMu sync.Mutex

	mu     sync.Mutex
	last   sighting
	serial uint64 // of last; zero if the file holds none
	slot   int64  // that takes the writes
	dirty  bool
}

func openWitness(fsys vfs.FS, dir string) (*witness, error) {
	file, err := fsys.Open(filepath.Join(dir, witnessName))
	if err != nil {
		return nil, err
	}
	w := &witness{file: file}
	if err := w.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read %s: %w", filepath.Join(dir, witnessName), err), file.Close())
	}
	return w, nil
}

func (w *witness) load() error {
	content := make([]byte, witnessSlots*witnessSlotSize)
	if _, err := w.file.ReadAt(content, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for slot := range int64(witnessSlots) {
		serial, seen := decodeSighting(content[slot*witnessSlotSize:][:witnessSlotSize])
		if serial > w.serial {
			w.last, w.serial, w.slot = seen, serial, (slot+1)%witnessSlots
		}
	}
	return nil
}

// A slot holds a checksum (4), and then the length of the rest and the rest.
func (s sighting) encode(serial uint64) []byte {
	var flags byte
	if s.Running {
		flags |= 1
	}
	unshared := s.Unshared.Append(nil)
	if s.Listed && len(unshared) < witnessSlotSize-64 {
		flags |= 2
	} else {
		unshared = crdt.Vector(nil).Append(nil)
	}
	body := binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint([]byte{flags}, serial), s.Epoch), s.Position)
	body = append(body, unshared...)
	return codec.AppendBytes(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body)
}

// decodeSighting returns a serial of zero for a slot that is empty or torn.
func decodeSighting(slot []byte) (serial uint64, s sighting) {
	outer := codec.NewReader(slot[4:])
	body := outer.Bytes()
	r := codec.NewReader(body)
	flags, serial := r.Byte(), r.Uvarint()
	s = sighting{Epoch: r.Uvarint(), Position: r.Uvarint(), Unshared: crdt.ReadVector(&r), Running: flags&1 != 0, Listed: flags&2 != 0}
	if r.End() != nil || binary.BigEndian.Uint32(slot) != crc32.ChecksumIEEE(body) {
		return 0, sighting{}
	}
	return serial, s
}

// latest returns the last sighting, which is zero if there has been none.
func (w *witness) latest() sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// of returns what a sighting says about an epoch. One of an earlier epoch says only
// that the node was running, and had yet to sync anything of this one.
func (s sighting) of(epoch uint64) sighting {
	if s.Epoch != epoch {
		return sighting{Epoch: epoch, Running: s.Running}
	}
	return s
}

// write is called under mu.
func (w *witness) write(s sighting) error {
	w.last, w.dirty = s, true
	w.serial++
	_, err := w.file.WriteAt(s.encode(w.serial), w.slot*witnessSlotSize)
	return err
}

// note records how far the log of db is synced. It fails if the log's last file is no
// longer in place, since what was synced to it is then lost.
func (w *witness) note(db *DB) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	synced := db.log.Synced()
	if db.epoch == w.last.Epoch && synced <= w.last.Position || db.ended() {
		return nil
	}
	if synced > 0 {
		if err := db.log.InPlace(synced - 1); err != nil {
			return err
		}
	}
	_ = w.write(db.sighting(synced, true)) // a witness may lag, and persist tries again
	return nil
}

// record durably replaces the sighting, even with an earlier one. The caller has
// ended any DB that could still note a later one.
func (w *witness) record(s sighting) error {
	w.mu.Lock()
	w.last, w.dirty = s, true
	w.mu.Unlock()
	return w.persist()
}

// persist makes the last sighting survive a power loss. It writes that again first,
// in case an earlier write or sync has failed.
func (w *witness) persist() error {
	w.persistMu.Lock()
	defer w.persistMu.Unlock()
	if rotated, err := w.rotate(); !rotated {
		return err
	}
	err := w.file.Sync()
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dirty = true
	}
	return err
}

func (w *witness) rotate() (rotated bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.dirty {
		return false, nil
	}
	if err := w.write(w.last); err != nil {
		return false, err
	}
	w.slot, w.dirty = (w.slot+1)%witnessSlots, false
	return true, nil
}

// prepare takes the space for every slot, so that a full disk cannot stop later
// writes. It also syncs what a killed process left, before any slot is overwritten.
func (w *witness) prepare() error {
	size, err := w.file.Size()
	if err != nil {
		return err
	}
	if missing := witnessSlots*witnessSlotSize - size; missing > 0 {
		if _, err := w.file.WriteAt(make([]byte, missing), size); err != nil {
			return err
		}
	}
	return w.file.Sync()
}

// sighting describes db, whose log is synced up to a position.
func (db *DB) sighting(position uint64, running bool) sighting {
	db.mu.Lock()
	defer db.mu.Unlock()
	return sighting{Epoch: db.epoch, Position: position, Running: running, Unshared: db.seq.Vector().Beyond(db.history.shared()), Listed: true}
}
