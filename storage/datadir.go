package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/sluicedb/sluice/internal/vfs"
)

// A data directory holds:
//
//	FORMAT               the layout's version; also the file that is locked
//	reserve              space to give back when the disk fills
//	data/epoch-N/log/    the log
//	data/epoch-N/rows/   badger, from the first checkpoint on
//	data/epoch-N/spool-X a state transfer, until a checkpoint has passed it
//	data/image-NAME/     an Image: what an epoch's folder holds, and a description
//	data/stage-X/        the next epoch, while it is being made from an Image
//
// The highest N is the node's epoch, so making that directory is the flush. Of an
// earlier epoch only the log stays, while a stream has yet to read it. One that is kept becomes an Image.
const (
	epochPrefix = "epoch-"
	imagePrefix = "image-"
	stagePrefix = "stage-"
	goneSuffix  = "-gone" // ends the name of a folder that is being removed
)

// Lock makes dir if need be, checks that this build can use it, and keeps other
// processes out until the result is closed. Open does this itself.
func Lock(dir string) (io.Closer, error) {
	format, err := lock(dir, Format1)
	if err != nil {
		return nil, err
	}
	return format, nil
}

// lock is Lock, with the format for a directory that is new.
func lock(dir string, initial Format) (*formatFile, error) {
	if jylis, _ := fs.Glob(os.DirFS(dir), "append.*.jylis"); len(jylis) > 0 {
		return nil, fmt.Errorf("%s holds Jylis's data (%s), which Sluice cannot read: choose another --disk-dir", dir, jylis[0])
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	f, err := os.OpenFile(filepath.Join(dir, "FORMAT"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	format := &formatFile{file: f}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	switch {
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = fmt.Errorf("the data directory %s is locked by another process (%s): stop that node, or choose another --disk-dir", dir, f.Name())
	case err != nil:
		err = fmt.Errorf("lock %s: %w", f.Name(), err)
	default:
		err = format.load(initial)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return format, nil
}

// StoredEpoch returns the epoch of the data in a directory that the caller has locked.
func StoredEpoch(dir string) (uint64, error) {
	epoch, _, err := listEpochs(vfs.OS{}, dir)
	return epoch, err
}

func dataDir(dir string) string { return filepath.Join(dir, "data") }

func epochDir(dir string, epoch uint64) string {
	return filepath.Join(dataDir(dir), fmt.Sprintf("%s%010d", epochPrefix, epoch))
}

func epochOf(name string) (uint64, bool) {
	number, ok := strings.CutPrefix(name, epochPrefix)
	epoch, err := strconv.ParseUint(number, 10, 64)
	return epoch, ok && err == nil
}

// listEpochs returns the current epoch, and the directories left by others.
func listEpochs(fsys vfs.FS, dir string) (current uint64, stale []string, err error) {
	names, err := fsys.List(dataDir(dir))
	for _, name := range names {
		if strings.HasPrefix(name, epochPrefix) {
			stale = append(stale, filepath.Join(dataDir(dir), name))
		}
		if epoch, ok := epochOf(name); ok {
			current = max(current, epoch)
		}
	}
	for i, path := range stale {
		if path == epochDir(dir, current) {
			return current, append(stale[:i], stale[i+1:]...), err
		}
	}
	return current, stale, err
}
