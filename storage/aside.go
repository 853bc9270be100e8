package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
)

// The folders of damaged data, under data/. None begins as an epoch's does, so every release leaves them alone.
const (
	repairingPrefix = "repairing-" // and the epoch: its repair has begun and has not ended
	damagedPrefix   = "damaged-"   // and the time: the node repaired itself, and keeps only the latest that is not lossy
	originalPrefix  = "original-"  // and the time: an operator repaired it, and only an operator removes it
	lossySuffix     = "-lossy"     // follows the time if the repair may not have saved everything

	// rebuildingName is the folder in which Repair makes the new epoch.
	rebuildingName = "rebuilding"
)

// The files that a repair puts in an epoch's folder.
const (
	findingName    = "DAMAGE.json" // in the damaged one
	endStreamsName = "END-STREAMS" // in the rebuilt one; see StreamsOutdated
)

// finding is why an epoch was set aside, and what was known of it then. It lies in that folder.
type finding struct {
	Cause string   `json:"cause"`
	Seen  sighting `json:"seen"`
	// Had is all that the DB had applied. It is nil unless the DB was running when the damage was found.
	Had *crdt.Vector `json:"had,omitempty"`
}

// Loss is a repair that may not have saved everything.
type Loss struct {
	Dir string // holds the damaged files; the Loss is forgotten at the first start without it
}

// aside is the damaged data that a data directory holds.
type aside struct {
	opts    *Options
	pending atomic.Pointer[finding] // nil unless there is a repairing- folder
	loss    atomic.Pointer[Loss]    // the latest
}

func (a *aside) path(name string) string { return filepath.Join(dataDir(a.opts.Dir), name) }

func (a *aside) repairingDir(epoch uint64) string {
	return a.path(fmt.Sprintf("%s%010d", repairingPrefix, epoch))
}

// load finds the repair under way, and the last loss.
func (a *aside) load() error {
	names, err := a.opts.World.FS.List(dataDir(a.opts.Dir))
	latest := ""
	for _, name := range names {
		number, repairing := strings.CutPrefix(name, repairingPrefix)
		if epoch, err := strconv.ParseUint(number, 10, 64); repairing && err == nil {
			a.pending.Store(a.readFinding(epoch))
		}
		if _, when, _ := strings.Cut(name, "-"); strings.HasSuffix(name, lossySuffix) && when > latest {
			latest = when
			a.loss.Store(&Loss{Dir: a.path(name)})
		}
	}
	return err
}

// readFinding reads why an epoch was set aside. If the file is unreadable, as it may be
// on a bad disk, it returns a finding that says nothing about the log.
func (a *aside) readFinding(epoch uint64) *finding {
	unknown := &finding{Cause: "the files in " + a.repairingDir(epoch) + " were found damaged", Seen: sighting{Epoch: epoch}}
	file, err := a.opts.World.FS.Open(filepath.Join(a.repairingDir(epoch), findingName))
	if err != nil {
		return unknown
	}
	var found finding
	err = json.NewDecoder(io.NewSectionReader(file, 0, 1<<20)).Decode(&found)
	if errors.Join(err, file.Close()) != nil || found.Seen.Epoch != epoch {
		return unknown
	}
	return &found
}

// repairing returns the finding if an epoch is under repair, and otherwise nil.
func (a *aside) repairing(epoch uint64) *finding {
	if found := a.pending.Load(); found != nil && found.Seen.Epoch == epoch {
		return found
	}
	return nil
}

// take moves an epoch's folder aside, and so begins its repair. If that has begun
// before, the folder holds only what the repair had brought, and the first one stays the source.
func (a *aside) take(found finding) error {
	fsys, epoch := a.opts.World.FS, found.Seen.Epoch
	dir := epochDir(a.opts.Dir, epoch)
	if err := fsys.Mkdir(dir); err != nil { // its loss may be the damage
		return err
	}
	if a.repairing(epoch) != nil {
		_, err := a.shelve(dir, damagedPrefix, "")
		return err
	}
	text, err := json.Marshal(found)
	if err != nil {
		return err
	}
	if err := writeFile(fsys, filepath.Join(dir, findingName), text); err != nil {
		return err
	}
	if err := fsys.Rename(dir, a.repairingDir(epoch)); err != nil {
		return err
	}
	a.pending.Store(&found)
	return fsys.SyncDir(dataDir(a.opts.Dir))
}

// finish ends the repair under way, if there is one, and returns where its files are kept.
func (a *aside) finish(prefix string, lossy bool) (kept string, err error) {
	found, suffix := a.pending.Load(), ""
	if found == nil {
		return "", nil
	}
	if lossy {
		suffix = lossySuffix
	}
	kept, err = a.shelve(a.repairingDir(found.Seen.Epoch), prefix, suffix)
	if kept == "" {
		return "", err
	}
	if lossy {
		a.loss.Store(&Loss{Dir: kept})
	}
	a.pending.Store(nil)
	return kept, err
}

// shelve gives a folder its lasting name, which it returns unless the renaming failed.
func (a *aside) shelve(dir, prefix, suffix string) (kept string, err error) {
	if prefix == damagedPrefix {
		if err := a.removeSpent(); err != nil {
			return "", err
		}
	}
	fsys := a.opts.World.FS
	kept = a.path(prefix + a.opts.World.Now().UTC().Format("20060102T150405.000Z") + suffix)
	if err := fsys.Rename(dir, kept); err != nil {
		return "", err
	}
	return kept, fsys.SyncDir(dataDir(a.opts.Dir))
}

// removeSpent removes the damaged files from which everything was saved.
func (a *aside) removeSpent() error {
	names, err := a.opts.World.FS.List(dataDir(a.opts.Dir))
	for _, name := range names {
		if strings.HasPrefix(name, damagedPrefix) && !strings.HasSuffix(name, lossySuffix) {
			err = errors.Join(err, a.opts.World.FS.RemoveAll(a.path(name)))
		}
	}
	return err
}

// makeRoom gives up damaged files from which everything was saved, rather than have writes refused.
func (a *aside) makeRoom(db *DB) error {
	if !errors.Is(db.Stats().Refusal, ErrDiskFull) {
		return nil
	}
	return a.removeSpent()
}

// writeFile makes a small file and its name durable.
func writeFile(fsys vfs.FS, name string, content []byte) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(content, 0)
	return errors.Join(err, file.Truncate(int64(len(content))), file.Sync(), file.Close(), fsys.SyncDir(filepath.Dir(name)))
}

func exists(fsys vfs.FS, name string) (bool, error) {
	names, err := fsys.List(filepath.Dir(name))
	return slices.Contains(names, filepath.Base(name)), err
}
