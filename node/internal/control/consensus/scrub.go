package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const scrubbedKey = "Scrubbed"

// Scrub returns once the store's file holds no trace of the entries up to an index. Batches of decisions
// hold users' values, and bbolt leaves what it deletes in its free pages until it needs those again.
func (n *Node) Scrub(ctx context.Context, through uint64) error {
	if done, _ := n.guard.GetUint64([]byte(scrubbedKey)); done >= through { // a missing key reads as 0
		return nil
	}
	for n.SharedState().Index < through {
		if !concurrent.Sleep(ctx, firstRetry) {
			return fmt.Errorf("its Raft log has yet to catch up: %w", ctx.Err())
		}
	}
	if err := n.snapshotKeeping(ctx, 0); err != nil {
		return err
	}
	if err := n.guard.do(func(backend) error { return n.store.zeroFreePages() }); err != nil {
		return err
	}
	return n.guard.SetUint64([]byte(scrubbedKey), through)
}

// zeroFreePages runs inside use. Raft's adapter does not show bbolt's pages, so the file is opened without it meanwhile.
func (s *Store) zeroFreePages() error {
	bolt, onDisk := s.backend.(io.Closer)
	if !onDisk {
		return nil
	}
	// Each opening gets the very file that the server has had, whatever its path leads to by now.
	held, err := duplicate(s.file)
	if err != nil {
		return err
	}
	defer func() { _ = held.Close() }() // what was written to it has been synced
	same := func(string, int, os.FileMode) (*os.File, error) { return duplicate(held) }
	if err := bolt.Close(); err != nil {
		return err
	}

	db, err := bbolt.Open(s.name, 0o600, &bbolt.Options{Timeout: time.Second, OpenFile: same})
	if err != nil {
		return err
	}
	zeros := make([]byte, db.Info().PageSize)
	err = db.View(func(tx *bbolt.Tx) error {
		for id := 0; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			if page.Type == "free" {
				if _, err := held.WriteAt(zeros, int64(id*len(zeros))); err != nil {
					return err
				}
			}
		}
	})
	if err := errors.Join(err, held.Sync(), db.Close()); err != nil {
		return err
	}
	return s.openBackend(same)
}

func duplicate(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}
