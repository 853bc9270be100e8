package badgerkv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/y"
	"google.golang.org/protobuf/proto"
)

const (
	// manifestHeader is badger's mark, and the version of its format.
	manifestHeader = "Bdgr\x00\x00\x00\x08"
	// draftName is where a manifest is written before it takes the place of the last.
	draftName = "MANIFEST-REWRITE"
)

// encodeManifest returns a manifest with a single record, which creates every table.
func encodeManifest(l *levels) ([]byte, error) {
	var set pb.ManifestChangeSet
	for level, tables := range l {
		for _, t := range tables {
			set.Changes = append(set.Changes, &pb.ManifestChange{Op: pb.ManifestChange_CREATE, Id: t.ID(), Level: uint32(level)})
		}
	}
	record, err := proto.Marshal(&set)
	data := binary.BigEndian.AppendUint32([]byte(manifestHeader), uint32(len(record)))
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(record, y.CastagnoliCrcTable))
	return append(data, record...), err
}

// readManifest returns the tables that the manifest in dir names, by their ids.
func readManifest(fsys FS, dir string) (map[uint64]badger.TableManifest, error) {
	path := filepath.Join(dir, badger.ManifestFilename)
	f, err := fsys.OpenToRead(path)
	if err != nil {
		return nil, readError(path, err)
	}
	defer func() { _ = f.Close() }() // it was only read
	manifest, end, err := badger.ReplayManifestFile(f, 0, badger.Options{})
	var ioErr *fs.PathError
	switch {
	case errors.As(err, &ioErr):
		return nil, readError(path, err)
	case err != nil:
		return nil, damaged(path, err.Error())
	case end == int64(len(manifestHeader)): // badger would take this for a store with no tables
		return nil, damaged(path, "the file has been cut short")
	}
	for id, t := range manifest.Tables {
		if t.Level > lastLevel {
			return nil, damaged(path, fmt.Sprintf("it puts table %d in level %d", id, t.Level))
		}
	}
	return manifest.Tables, nil
}
