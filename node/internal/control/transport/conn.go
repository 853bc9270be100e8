package transport

import (
	"net"
	"slices"
)

// Conn is a connection whose handshake is complete.
type Conn struct {
	net.Conn
	Kind  string
	Local Identity // as it was at the handshake
	Peer  Identity // likewise

	raw   net.Conn
	proof proof
	owner *Transport
}

func (t *Transport) newConn(raw net.Conn) *Conn {
	raw = metered{raw, &t.meter}
	return &Conn{Conn: raw, raw: raw, owner: t}
}

// Close never blocks: it skips the TLS goodbye, which waits for a peer that
// may have stopped reading. Every protocol on the port frames its messages.
func (c *Conn) Close() error {
	t := c.owner
	t.mu.Lock()
	delete(t.conns, c)
	t.dequeue(c)
	t.mu.Unlock()
	return c.raw.Close()
}

// CloseIf closes the established connections that match. match must not block.
func (t *Transport) CloseIf(match func(*Conn) bool) {
	t.closeWhere(func(c *Conn, established bool) bool { return established && match(c) })
}

func (t *Transport) closeWhere(match func(c *Conn, established bool) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c, established := range t.conns {
		if match(c, established) {
			delete(t.conns, c)
			_ = c.raw.Close()
		}
	}
}

func (t *Transport) track(c *Conn, established bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil || (!established && len(t.conns) >= t.maxConns) {
		return ErrClosed
	}
	t.conns[c] = established
	if established {
		t.dequeue(c)
	}
	return nil
}

// queue makes room for an inbound handshake by ending the oldest. Turning the
// newest away instead would let a few idle sockets lock every member out.
func (t *Transport) queue(c *Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) >= min(maxPending, t.maxConns/3) {
		_ = t.pending[0].raw.Close()
		delete(t.conns, t.pending[0])
		t.dequeue(t.pending[0])
	}
	t.pending = append(t.pending, c)
}

func (t *Transport) dequeue(c *Conn) {
	t.pending = slices.DeleteFunc(t.pending, func(p *Conn) bool { return p == c })
}
