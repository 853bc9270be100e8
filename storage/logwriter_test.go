package storage

import (
	"errors"
	"math"
	"os"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

func TestWritesAreRefusedFromAFailedLogWriteUntilItsRetry(t *testing.T) {
	f, faults := start(t, true, 1<<20), &faultFS{cause: syscall.EIO}
	f.opts.World.FS = faults
	f.restart()
	f.set("first", "v")
	write := func() error {
		return f.session.Write(key(crdt.MVReg, "k"), func(k *crdt.Key, c *crdt.Change) error {
			crdt.MVRegSet(k, c, []byte("v"))
			return nil
		})
	}
	faults.upTo = math.MaxInt
	f.check(write())
	if err := f.session.Commit(); !errors.Is(err, syscall.EIO) {
		t.Errorf("the commit: %v", err)
	}
	faults.upTo = 0
	if err := errors.Join(write(), f.session.Commit()); !errors.Is(err, syscall.EIO) {
		t.Errorf("the next write: %v", err)
	}
	f.check(f.DB().writer.retry())
	f.set("last", "v")
	f.kill()
	f.check(f.open())
	f.expect("k", "v")
	f.expect("last", "v")
}

func TestAHarmedLogIsWrittenOffAndCostsNoData(t *testing.T) {
	f := start(t, true, 1<<20)
	f.setMany(100)
	want, wear := f.contents(), &f.DB().wear
	file, err := os.OpenFile(f.files("log/*")[0], os.O_WRONLY, 0)
	f.check(err)
	_, err = file.WriteAt([]byte("harm"), 500)
	f.check(errors.Join(err, file.Close()))
	wear.scrub(1 << 20)
	if wear.check() == nil {
		t.Fatal("the scrub found nothing")
	}
	f.check(errors.Join(wear.writeOff(), wear.check()))
	if f.DB().Tail().Rewind(nil) {
		t.Error("a peer could still be sent the harmed log")
	}
	f.restart()
	f.expectContents(f.contents(), want)
}
