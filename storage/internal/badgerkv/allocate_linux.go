package badgerkv

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate backs the first size bytes of f with blocks, where the file system can.
func allocate(f *os.File, size int64) error {
	for {
		switch err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			return err
		default:
			return nil
		}
	}
}
