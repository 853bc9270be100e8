package replicas

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/storage"
)

// FillRecord is the file "filled" of a data directory. It holds the member id under which the
// node last filled, or nothing. A torn write leaves no id, which only costs another fill.
//
// The first release wrote no such file, so a member that has data and no file has filled.
type FillRecord struct {
	path    string // empty on a memory-only node
	member  string
	missing bool
}

// OpenFillRecord reads the record of a data directory, before storage opens that. If the
// directory holds no data, because it is new or was wiped, the record says so from now on.
func OpenFillRecord(dir string) (record FillRecord, err error) {
	if dir == "" {
		return record, nil
	}
	lock, err := storage.Lock(dir)
	if err != nil {
		return record, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	record.path = filepath.Join(dir, "filled")
	epochs, err := vfs.OS{}.List(filepath.Join(dir, "data"))
	if err != nil {
		return record, err
	}
	if len(epochs) == 0 {
		return record, record.write("")
	}
	member, err := os.ReadFile(record.path)
	record.member, record.missing = string(member), errors.Is(err, fs.ErrNotExist)
	if record.missing {
		return record, nil
	}
	return record, err
}

// filledAs returns the id under which the node had filled when it started.
func (r FillRecord) filledAs(view *cluster.View) string {
	if !r.missing {
		return r.member
	}
	member := ""
	if view.Joined {
		member = view.Self.ID
	}
	_ = r.write(member) // a member must be able to start on a full disk; the next start comes to the same answer
	return member
}

func (r FillRecord) write(member string) error {
	if r.path == "" {
		return nil
	}
	file, err := vfs.OS{}.Open(r.path)
	if err == nil {
		_, err = file.WriteAt([]byte(member), 0)
		err = errors.Join(err, file.Truncate(int64(len(member))), file.Sync(), file.Close(), vfs.OS{}.SyncDir(filepath.Dir(r.path)))
	}
	if err != nil {
		return fmt.Errorf("cannot record whether this node has filled: %w", err)
	}
	return nil
}
