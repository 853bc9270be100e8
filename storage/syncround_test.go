package storage

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
)

// heldFS counts the syncs of the log, and holds the first up until it is let go.
type heldFS struct {
	vfs.FS
	entered, release chan struct{}
	syncs            atomic.Int64
}

type heldFile struct {
	vfs.File
	fs *heldFS
}

func (s *heldFS) Open(name string) (vfs.File, error) {
	file, err := s.FS.Open(name)
	if err == nil && strings.HasSuffix(name, ".log") {
		file = heldFile{file, s}
	}
	return file, err
}

func (f heldFile) Sync() error {
	if f.fs.syncs.Add(1) == 1 {
		close(f.fs.entered)
		<-f.fs.release
	}
	return f.File.Sync()
}

func TestClientsThatWriteDuringASyncShareTheNext(t *testing.T) {
	f := start(t, true, 1<<20)
	disk := &heldFS{FS: f.opts.World.FS, entered: make(chan struct{}), release: make(chan struct{})}
	f.opts.World.FS, f.opts.FsyncAlways = disk, true
	f.restart()
	var clients sync.WaitGroup
	for i := range 20 {
		s := f.NewSession()
		f.check(s.Write(key(crdt.GCount, "n"), func(k *crdt.Key, c *crdt.Change) error { crdt.GCountInc(k, c, 1); return nil }))
		s.Unlock()
		clients.Go(func() {
			if err, log := s.Commit(), f.DB().log; err != nil || i > 0 && log.Synced() < log.Written() || log.Synced() == 0 {
				t.Errorf("client %d was answered with %d bytes of %d synced: %v", i, log.Synced(), log.Written(), err)
			}
		})
		<-disk.entered
	}
	close(disk.release)
	clients.Wait()
	if syncs := disk.syncs.Load(); syncs != 2 {
		t.Errorf("%d syncs, where one for the first client and one for the rest would do", syncs)
	}
}
