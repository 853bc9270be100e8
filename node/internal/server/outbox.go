package server

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	chunkSize = 64 << 10
	stallTime = 5 * time.Second // without progress, for a reader that is being waited for
)

var errStalled = errors.New("the client does not read its replies")

// outbox is a connection whose Write never blocks. Many clients send a whole
// pipeline before they read, so a server that blocked on a full socket would
// stop reading, and both would wait for ever.
//
// What the socket does not take at once goes to a backlog, which a goroutine
// sends for as long as there is one. The owner bounds it with waitBelow. TLS
// sits on top, so it works the same way.
type outbox struct {
	net.Conn
	raw      syscall.RawConn
	progress chan struct{} // the backlog shrank, or sending failed
	sender   sync.WaitGroup
	share    *share

	// A closure made for each write would allocate, so one is made for all of them.
	writeUnsent func(fd uintptr) bool
	unsent      []byte

	mu       sync.Mutex
	borrower *loop // while lent
	backlog  [][]byte
	size     int64 // includes the chunk being sent; the sender runs while it is above 0
	err      error
	lent     int // see lend; otherwise -1
	closed   bool
}

func newOutbox(tcp *net.TCPConn, b *budget) (*outbox, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	o := &outbox{Conn: tcp, raw: raw, lent: -1, progress: make(chan struct{}, 1)}
	o.share = &share{budget: b, interrupt: o.interrupt}
	o.writeUnsent = func(fd uintptr) bool {
		// On any error the bytes stay unsent, and the sender finds out whether it lasts.
		if n, err := syscall.Write(int(fd), o.unsent); err == nil {
			o.unsent = o.unsent[n:]
		}
		return true
	}
	return o, nil
}

// Write sends or queues all of p.
func (o *outbox) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rest, idle := p, o.size == 0
	if idle && o.err == nil {
		o.unsent = p
		o.err = o.raw.Write(o.writeUnsent)
		rest, o.unsent = o.unsent, nil
	}
	if o.err != nil {
		return 0, o.err
	}
	if len(rest) > 0 {
		o.enqueue(rest)
		if idle {
			o.sender.Go(o.sendBacklog)
		}
	}
	return len(p), nil
}

// SetWriteDeadline does nothing. TLS sets one when it closes, which would cut off the backlog.
func (o *outbox) SetWriteDeadline(time.Time) error { return nil }

func (o *outbox) enqueue(p []byte) {
	o.size += int64(len(p))
	o.share.add(int64(len(p)))
	for len(p) > 0 {
		if len(o.backlog) == 0 || len(o.backlog[len(o.backlog)-1]) == chunkSize {
			o.backlog = append(o.backlog, make([]byte, 0, chunkSize))
		}
		last := &o.backlog[len(o.backlog)-1]
		n := min(len(p), chunkSize-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

func (o *outbox) sendBacklog() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size > 0 && o.err == nil {
		chunk := o.backlog[0]
		o.backlog[0], o.backlog = nil, o.backlog[1:]
		o.mu.Unlock()
		_, err := o.Conn.Write(chunk)
		o.share.add(-int64(len(chunk)))
		o.mu.Lock()
		o.size, o.err = o.size-int64(len(chunk)), err
		select {
		case o.progress <- struct{}{}:
		default:
		}
	}
	o.backlog = nil
}

// waitBelow returns once the backlog is at most limit. A slow reader is waited
// for; one that has stopped gets errStalled.
func (o *outbox) waitBelow(limit int64) error {
	for {
		o.mu.Lock()
		size, err := o.size, o.err
		o.mu.Unlock()
		if size <= limit || err != nil {
			return err
		}
		select {
		case <-o.progress:
		case <-time.After(stallTime):
			return errStalled
		}
	}
}

// closeWrite tells the client that no more will come.
func (o *outbox) closeWrite() {
	_ = o.raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) }) // it may have gone
}

// close drops the backlog and waits for the sender.
func (o *outbox) close() {
	_ = o.Close()
	o.sender.Wait()
}
