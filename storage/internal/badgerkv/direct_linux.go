package badgerkv

import (
	"os"

	"golang.org/x/sys/unix"
)

// bypassCache makes reads of f come from the disk, where the file system can do that.
func bypassCache(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_DIRECT) }
