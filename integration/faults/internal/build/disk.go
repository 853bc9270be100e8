package build

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// DiskVariable gives a process the Files of its Disk.
const DiskVariable = "FAULTS_DISK_FILES"

const pageSize = 4096

// Disk is the storage of one process, as the patched package os shows it to the rig.
type Disk struct {
	Files string // the start of the names of the files that the two share
}

// Fail makes every write and sync under a folder fail with EIO, until Mend.
func (d Disk) Fail(dir string) error { return os.Symlink(dir, d.Files+".failing") }

// Mend ends what Fail began.
func (d Disk) Mend() error { return os.RemoveAll(d.Files + ".failing") }

// LosePower does to the files under a folder what a power loss may, once their process is
// dead. Past the size at which a file was last synced, each page is kept or zeroed at random,
// and the file may end anywhere. That is a true model only of files that grow at their end.
// It returns the number of bytes that were not synced.
func (d Disk) LosePower(dir string, random *rand.Rand) (unsynced int64, err error) {
	synced, err := d.syncedSizes()
	if err != nil {
		return 0, err
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || stat.Size <= synced[stat.Ino] {
			return err
		}
		unsynced += stat.Size - synced[stat.Ino]
		return tear(path, synced[stat.Ino], random)
	})
	return unsynced, err
}

// syncedSizes goes by inode, which outlasts a rename. One that is used again may
// begin with the size of its last file, which only spares the new one.
func (d Disk) syncedSizes() (map[uint64]int64, error) {
	notes, err := os.ReadFile(d.Files + ".synced")
	sizes := map[uint64]int64{}
	for line := range strings.Lines(string(notes)) {
		var inode uint64
		var size int64
		if _, err := fmt.Sscan(line, &inode, &size); err != nil {
			return nil, err
		}
		sizes[inode] = size
	}
	return sizes, err
}

func tear(path string, synced int64, random *rand.Rand) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	size := int64(len(content))
	for from := synced; from < size; {
		to := min(from-from%pageSize+pageSize, size)
		if random.IntN(2) == 0 {
			clear(content[from:to])
		}
		from = to
	}
	if random.IntN(2) == 0 {
		size = synced + random.Int64N(size-synced)
	}
	return os.WriteFile(path, content[:size], 0o600)
}
