package consensus

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData is Sync without the file's times, which would cost a second write to the disk.
func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}
