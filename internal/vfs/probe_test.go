package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProbeNoticesThatItsFolderHasGoneAndReturned(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	must(t, os.Mkdir(dir, 0o700))
	probe, err := NewProbe(OS{}, filepath.Join(dir, "PROBE"))
	must(t, err)
	must(t, probe.Check())

	must(t, os.Rename(dir, dir+".away"))
	if err := probe.Check(); !errors.Is(err, ErrGone) {
		t.Errorf("with the folder gone: %v", err)
	}
	must(t, os.CopyFS(dir, os.DirFS(dir+".away")))
	if err := probe.Check(); !errors.Is(err, ErrGone) {
		t.Errorf("with a copy in its place: %v", err)
	}
	must(t, errors.Join(os.RemoveAll(dir), os.Rename(dir+".away", dir), probe.Check(), probe.Close()))
}

type unsyncable struct {
	File
	err error
}

func (f unsyncable) Sync() error { return f.err }

func TestAProbeTellsAFailureFromAShortage(t *testing.T) {
	for errno, fails := range map[syscall.Errno]bool{syscall.EIO: true, syscall.EROFS: true, syscall.ENOSPC: false} {
		probe, err := NewProbe(new(Memory), "PROBE")
		must(t, err)
		probe.file = unsyncable{probe.file, errno}
		if err := probe.Check(); (err != nil) != fails {
			t.Errorf("a sync that fails with %q gave %v", errno, err)
		}
	}
}
