package server

import (
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A connection moves to a loop after so many reads. If it comes back sooner than
// that many batches, it waits twice as long the next time.
const (
	firstStay = 16
	lastStay  = 4096
)

// visitLoop lends a busy connection to a loop until that gives it back, and reports whether it did.
func (c *conn) visitLoop() bool {
	c.reads++
	if c.reads < max(c.stay, firstStay) || !c.trusted || !c.attached || c.server.tls != nil || len(c.early) > 0 || c.client.Subscriber() {
		return false
	}
	l, batches := c.server.loops.next(), 0
	if l != nil {
		c.out.lend(l, func(fd int) { batches = l.host(c, fd) })
	}
	c.reads, c.stay = 0, min(2*max(c.stay, firstStay), lastStay)
	if batches >= firstStay {
		c.stay = firstStay
	}
	return batches > 0
}

// lend calls use with a descriptor of the socket, unless replies are waiting. Go's own poller
// would wake a thread for every packet, and lets go of a socket only by closing it. So the
// descriptor is a copy, and takes the place of the original afterwards.
func (o *outbox) lend(to *loop, use func(fd int)) {
	fd := -1
	o.mu.Lock()
	if o.size == 0 && o.err == nil {
		_ = o.raw.Control(func(own uintptr) { fd, _ = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }) // on any failure fd is -1
	}
	o.lent, o.borrower = fd, to
	if fd >= 0 {
		_ = o.Conn.Close()
	}
	o.mu.Unlock()
	if fd < 0 {
		return
	}
	use(fd)
	o.mu.Lock()
	defer o.mu.Unlock()
	file := os.NewFile(uintptr(fd), "client")
	o.Conn, o.lent = fileConn{file, o.LocalAddr(), o.RemoteAddr()}, -1
	o.raw, o.err = file.SyscallConn()
	if o.closed {
		_ = file.Close()
	}
}

// Close may be called by any goroutine. A loop sees the end of the input, and gives the socket back.
func (o *outbox) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.lent >= 0 {
		return syscall.Shutdown(o.lent, syscall.SHUT_RDWR)
	}
	return o.Conn.Close()
}

// fileConn is a socket that has come back. net.FileConn would need another descriptor, and so could fail.
type fileConn struct {
	*os.File
	local, remote net.Addr
}

func (c fileConn) LocalAddr() net.Addr  { return c.local }
func (c fileConn) RemoteAddr() net.Addr { return c.remote }
