package consensus

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/raftfsm"
	"go.etcd.io/bbolt"
)

const (
	tailBucket = "tail"
	tailSize   = 256 << 10
	// A file gets its tail only when the disk has this much free, and does without one until then.
	roomForTail = 16 * tailSize
)

// region is the space for a tail, inside bbolt's file. It is the middle of the one value of a bucket that never
// changes, so bbolt neither moves nor reuses those pages, and it keeps no checksum of them.
//
// A file of its own would be more usual. But a voter must never go on from a part of what it has stored, and
// with two files either could be lost, replaced or restored without the other.
type region struct {
	*io.SectionReader
	*io.OffsetWriter
	file *os.File
}

func (r region) Sync() error { return syncData(r.file) }

// placement says where a file has its region.
type placement struct {
	offset int64  // zero if it has none
	seed   uint64 // of the tail's checksums
}

func (p placement) in(file *os.File) region {
	return region{io.NewSectionReader(file, p.offset, tailSize), io.NewOffsetWriter(file, p.offset), file}
}

// keyOf returns the key of the region's value, which is the seed twice. With a damaged seed, every record would pass for torn.
func keyOf(seed uint64) []byte { return bytes.Repeat(binary.BigEndian.AppendUint64(nil, seed), 2) }

// placeTail finds the region of a file, or makes it.
func placeTail(db *bbolt.DB, dir string) (found placement, err error) {
	pageSize := db.Info().PageSize
	find := func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(tailBucket))
		if bucket == nil {
			return nil
		}
		// The bucket is one long page. Its header and the key lie in the first part, which the region leaves out.
		key, value := bucket.Cursor().First()
		seed := new(codec.NewReader(key)).Uint64()
		if !bytes.Equal(key, keyOf(seed)) || len(value) < pageSize+tailSize || bucket.Root() == 0 {
			return raftfsm.ErrDamaged
		}
		found = placement{offset: (int64(bucket.Root()) + 1) * int64(pageSize), seed: seed}
		return nil
	}
	if err := db.View(find); err != nil || found.offset != 0 {
		return found, err
	}
	if free, _, err := (vfs.OS{}).Space(dir); err != nil || free < roomForTail {
		return found, err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte(tailBucket))
		if err != nil {
			return err
		}
		return bucket.Put(keyOf(rand.Uint64()), make([]byte, pageSize+tailSize))
	})
	if err == nil {
		err = db.View(find)
	}
	return found, err
}
