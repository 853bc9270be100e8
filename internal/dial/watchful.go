package dial

import (
	"net"
	"time"
)

// Watchful gives up a connection on which a read or a write makes no progress. One
// deadline for a whole message would never let a large one through a slow link.
func Watchful(conn net.Conn, silence time.Duration) net.Conn {
	return watchful{conn, silence, conn.SetWriteDeadline}
}

// WatchfulExchange is Watchful for a caller that waits for a reply while it is still sending the
// request, as net/http does. Progress in writing then also counts for the read that is waiting.
func WatchfulExchange(conn net.Conn, silence time.Duration) net.Conn {
	return watchful{conn, silence, conn.SetDeadline}
}

type watchful struct {
	net.Conn
	silence     time.Duration
	beforeWrite func(deadline time.Time) error
}

func (c watchful) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c watchful) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		err = c.beforeWrite(time.Now().Add(c.silence))
		if err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(len(p), written+128<<10)])
			written += n
		}
	}
	return written, err
}
