package badgerkv

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/kv"
)

// A journal is a .mem file, in which a badger.DB keeps its memtable. This package writes none,
// but a release that runs a DB leaves some behind when it is killed. Badger cannot be asked to
// read them: it would flush them too, and that is what never returns on a full disk.
const journalHeaderSize = 20

// journalEntry is a row with its version at the end of its key.
type journalEntry = kv.Op

func journalPaths(dir string, names []string) (paths []string) {
	for _, name := range names {
		if filepath.Ext(name) == ".mem" {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// replayJournals puts in the memtable what the journals hold and the tables do not.
func (s *store) replayJournals() error {
	_, flushed := s.latest.writable()
	var entries []journalEntry
	for _, path := range s.folder.journals {
		found, err := readJournal(s.folder.fs, path, flushed)
		if err != nil {
			return err
		}
		entries = append(entries, found...)
	}
	if len(entries) > 0 {
		s.latest.publish(memtableOf(entries))
	}
	return nil
}

// readJournal returns the entries of a journal's whole transactions that are newer than a version.
func readJournal(fsys FS, path string, after uint64) (entries []journalEntry, err error) {
	f, err := fsys.OpenToRead(path)
	if err != nil {
		return nil, readError(path, err)
	}
	data, err := io.ReadAll(f)
	// The last transaction may be in the page cache alone.
	if err := errors.Join(readError(path, err), f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	whole := 0
	for data = data[min(journalHeaderSize, len(data)):]; ; {
		entry, meta, size := readJournalEntry(data)
		switch {
		case size == 0:
			return entries[:whole], nil
		case meta&metaEndTransaction != 0:
			whole = len(entries)
		case y.ParseTs(entry.Key) > after:
			entries = append(entries, entry)
		}
		data = data[size:]
	}
}

// readJournalEntry returns a size of zero unless data begins with a sound entry of a transaction.
func readJournalEntry(data []byte) (entry journalEntry, meta byte, size int) {
	r := codec.NewReader(data)
	meta = r.Byte()
	r.Byte() // the user's meta
	keySize, valueSize := r.Uvarint(), r.Uvarint()
	r.Uvarint() // the expiry
	entry.Key, entry.Value = r.Take(keySize), r.Take(valueSize)
	rest := r.Rest()
	size = len(data) - len(rest)
	if meta&(metaInTransaction|metaEndTransaction) == 0 || len(rest) < crc32.Size ||
		binary.BigEndian.Uint32(rest) != crc32.Checksum(data[:size], y.CastagnoliCrcTable) {
		return entry, 0, 0
	}
	if meta&metaDeleted != 0 {
		entry.Value = nil
	}
	return entry, meta, size + crc32.Size
}

func memtableOf(entries []journalEntry) (m *memtable, version uint64) {
	var size int
	for _, entry := range entries {
		size += memtableSpace(entry)
	}
	m = &memtable{arena: &arena{bytes: make([]byte, size)}}
	var added []uint32
	for _, entry := range entries {
		added = append(added, m.arena.add(kv.Op{Key: y.ParseKey(entry.Key), Value: entry.Value}, y.ParseTs(entry.Key)))
		version = max(version, y.ParseTs(entry.Key))
	}
	return m.with(added), version
}
