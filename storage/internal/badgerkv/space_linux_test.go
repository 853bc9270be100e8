package badgerkv

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
)

func TestWriteToAFullDiskFailsAndCanBeRepeated(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
		t.Skipf("needs the right to mount a tmpfs: %v", err)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	store, err := Open(dir, slog.New(slog.DiscardHandler))
	check(err)
	row, filler := []kv.Op{{Key: []byte("k"), Value: make([]byte, 100<<10)}}, filepath.Join(dir, "filler")
	check(store.Write(row))
	if os.WriteFile(filler, make([]byte, 8<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	if err := store.Write(row); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("a write to a full disk: %v", err)
	}
	check(os.Remove(filler))
	check(store.Write(row))
	check(store.Close())
}
