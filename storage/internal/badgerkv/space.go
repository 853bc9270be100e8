package badgerkv

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sluicedb/sluice/internal/kv"
)

// entryOverhead bounds what badger adds to a row in a memtable's file.
const entryOverhead = 48

// journalSpace allocates the blocks that a transaction will fill in the memtable's
// file. Badger writes to that through a sparse mapping, so if another program took
// the last block between our check and that write, the process would die of SIGBUS.
type journalSpace struct {
	file string
	end  int64 // no less than what badger has written to file
	last int64 // the size of the last transaction
}

func (j *journalSpace) claim(dir string, ops []kv.Op) error {
	size := int64(2 * entryOverhead)
	for _, op := range ops {
		size += int64(len(op.Key) + len(op.Value) + entryOverhead)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	newest := j.file
	for _, e := range entries {
		if name := e.Name(); filepath.Ext(name) == ".mem" && (len(name) > len(newest) || len(name) == len(newest) && name > newest) {
			newest = name
		}
	}
	if newest != j.file { // the last transaction began it
		j.file, j.end = newest, j.last
	}
	f, err := os.OpenFile(filepath.Join(dir, j.file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = allocate(f, j.end+size); err == nil {
		j.end, j.last = j.end+size, size
	}
	return errors.Join(err, f.Close())
}
