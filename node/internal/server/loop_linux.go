package server

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// roundSize is the most connections served together. Their replies wait for the
	// last of them, so more would leave their clients idle for longer.
	roundSize = 16
	// passSize is the most that are taken from epoll at once. With --fsync always, they share one sync.
	passSize = 8 * roundSize
)

// loop is the fast path for busy connections. One goroutine reads all that are ready,
// runs their commands, writes the log once, and replies. That spares each batch a read
// that finds nothing, a wake-up of another thread, and a turn at a contended lock.
//
// It never waits for one connection. At the first thing that is not quick, it gives the
// connection back to its own goroutine, which can do anything.
type loop struct {
	epoll, wake int
	done        chan struct{}

	mu     sync.Mutex
	guests map[int32]*guest // by descriptor
}

// guest is a connection while the loop has it.
type guest struct {
	*conn
	fd      int
	batches int
	left    chan struct{}
}

func newLoop() (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &loop{epoll: epoll, done: make(chan struct{}), guests: map[int32]*guest{}}
	l.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	if err := l.watch(l.wake); err != nil {
		return nil, errors.Join(err, unix.Close(epoll), unix.Close(l.wake))
	}
	go l.run()
	return l, nil
}

func (l *loop) watch(fd int) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// close ends a loop that has no guests.
func (l *loop) close() {
	_, _ = unix.Write(l.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // the counter cannot be full
	<-l.done
	_, _ = unix.Close(l.wake), unix.Close(l.epoll)
}

// host serves c on the descriptor fd until it has to leave, and returns how many batches that was.
func (l *loop) host(c *conn, fd int) int {
	g := &guest{conn: c, fd: fd, left: make(chan struct{})}
	l.mu.Lock()
	err := l.watch(fd)
	if err == nil {
		l.guests[int32(fd)] = g
	}
	l.mu.Unlock()
	if err != nil {
		return 0
	}
	if c.out.share.evicted.Load() { // the nudge may have come before the watch
		l.nudge(fd)
	}
	<-g.left
	return g.batches
}

// nudge gives a guest a turn although it has sent nothing, so that the loop sees its eviction.
func (l *loop) nudge(fd int) {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT, Fd: int32(fd)}
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, fd, &event) // it may have left already
}

func (l *loop) dismiss(g *guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, g.fd, nil) // it is open, and was added
	delete(l.guests, int32(g.fd))
	close(g.left)
}

func (l *loop) run() {
	defer close(l.done)
	var events [passSize]unix.EpollEvent
	var ready [passSize]*guest
	for {
		n, _ := unix.EpollWait(l.epoll, events[:], -1) // only a signal can make it fail
		pass := ready[:0]
		l.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			pass = append(pass, l.guests[event.Fd])
		}
		l.mu.Unlock()
		if len(pass) > 0 && pass[0] == nil { // it is the call to close
			return
		}
		l.serveAll(pass)
		clear(pass)
	}
}

func (l *loop) serveAll(pass []*guest) {
	for round := range slices.Chunk(pass, roundSize) {
		l.serve(round)
	}
	for _, g := range pass { // the first waits for the sync, which covers the others too
		if g != nil {
			l.answer(g)
		}
	}
}

// serve leaves in round only the guests whose replies need a sync.
func (l *loop) serve(round []*guest) {
	for i, g := range round {
		if !g.receive() {
			l.dismiss(g) // its goroutine meets the end of the input for itself
			round[i] = nil
		}
	}
	for _, g := range round {
		if g != nil {
			g.next = g.client.RunQuick(&g.batch)
		}
	}
	for i, g := range round {
		if g != nil && !g.client.MustSync() {
			l.answer(g)
			round[i] = nil
		}
	}
}

func (l *loop) answer(g *guest) {
	if !g.reply() || g.hasWork() {
		l.dismiss(g)
	}
}

func (g *guest) receive() bool {
	g.batch.Reset()
	space := g.parser.Space()
	n, errno := transfer(unix.SYS_READ, g.fd, space)
	if n > 0 {
		g.received(n, len(space))
	}
	g.parse(maxBatch)
	return n > 0 || errno == unix.EAGAIN
}

// reply reports whether the socket took all. The rest stays with the client.
func (g *guest) reply() bool {
	g.client.Commit()
	if g.account() != nil {
		return false
	}
	replies := g.client.Replies()
	g.batches++
	if replies.Len() > 0 {
		n, _ := transfer(unix.SYS_WRITE, g.fd, replies.Bytes())
		replies.Discard(n)
	}
	return replies.Len() == 0 && g.account() == nil
}

// transfer reads or writes a socket that does not block, so the scheduler need not be told.
func transfer(call uintptr, fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	return max(int(n), 0), errno
}
