package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

// Export is a node's data, exported against an empty base.
type Export struct {
	*storage.Export
	Missing []string // the members whose latest writes it may lack
}

// WriteSnapshot stores an Export. The snapshot counts only
// once its manifest, the last file, is there. progress, which may be nil, hears
// the totals so far. The caller closes the Export.
func WriteSnapshot(ctx context.Context, store blob.Store, source Source, x *Export, progress func(keyBytes, storedBytes int64)) error {
	return writeSnapshot(ctx, store, source, x, crdt.TimeOf(time.Now()), progress)
}

func writeSnapshot(ctx context.Context, store blob.Store, source Source, x *Export, now crdt.Time, progress func(keyBytes, storedBytes int64)) error {
	if len(x.Base) > 0 {
		return errors.New("a snapshot needs an export of everything")
	}
	manifest := name{kind: manifestFile, cluster: source.ClusterID, epoch: x.Epoch, writer: newWriterID(), time: max(now, x.Clock)}
	var body []byte
	var keyBytes, storedBytes int64
	parts := 0
	for more := true; more; {
		chunk, read, err := x.Next()
		err = errors.Join(err, ctx.Err())
		if err != nil {
			return err
		}
		more = chunk != nil
		if more {
			body, keyBytes = codec.AppendBytes(body, chunk), keyBytes+int64(read)
		}
		if len(body) >= FileTarget || !more && len(body) > 0 {
			size, err := put(ctx, store, header{Name: manifest.sibling(partFile, parts).String(), Source: source}, body)
			if err != nil {
				return err
			}
			body, parts, storedBytes = body[:0], parts+1, storedBytes+size
		}
		if progress != nil {
			progress(keyBytes, storedBytes)
		}
	}
	if err := checkParts(ctx, store, manifest, parts); err != nil {
		return err
	}
	_, err := put(ctx, store, header{Name: manifest.String(), Source: source, Vector: x.Vector, Clock: x.Clock, Parts: parts, Missing: x.Missing}, nil)
	return err
}

// checkParts notices if the snapshot was so slow that an expiry took it for abandoned.
func checkParts(ctx context.Context, store blob.Store, manifest name, parts int) error {
	for _, err := range store.List(ctx, manifest.snapshotFolder()) {
		if err != nil {
			return err
		}
		parts--
	}
	if parts > 0 {
		return fmt.Errorf("parts of the snapshot %s were removed while it was being written", manifest.snapshotFolder())
	}
	return nil
}

func put(ctx context.Context, store blob.Store, h header, body []byte) (size int64, err error) {
	file, err := encodeData(h, body)
	if err != nil {
		return 0, err
	}
	return int64(len(file)), store.Put(ctx, h.Name, file)
}
