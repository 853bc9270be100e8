package web

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// A new connection has this long to send its request before it counts as idle.
	requestGrace = time.Second

	fullResponse = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Length: 39\r\n\r\n" +
		"the HTTP port has too many connections\n"
)

// crowd bounds the port's connections. One past the bound takes the place of the longest idle,
// so that idle sockets cannot keep the probes out. If none is idle, it is told so and closed.
type crowd struct {
	most int

	mu       sync.Mutex
	idleFrom map[net.Conn]time.Time // zero while a request is being served
}

// track is an http.Server's ConnState. The server calls it for a new connection before it accepts the next.
func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, admitted := c.idleFrom[conn]
	switch {
	case state == http.StateNew && c.makeRoom():
		c.idleFrom[conn] = time.Now().Add(requestGrace)
	case state == http.StateNew:
		if _, secure := conn.(*tls.Conn); !secure { // TLS would need a handshake, and so a descriptor, for that long
			_, _ = io.WriteString(conn, fullResponse) // a new socket takes this without blocking
		}
		hangUp(conn)
	case !admitted:
	case state == http.StateActive:
		c.idleFrom[conn] = time.Time{}
	case state == http.StateIdle:
		c.idleFrom[conn] = time.Now()
	default:
		delete(c.idleFrom, conn)
	}
}

func (c *crowd) makeRoom() bool {
	if len(c.idleFrom) < c.most {
		return true
	}
	var idlest net.Conn
	earliest := time.Now()
	for conn, from := range c.idleFrom {
		if !from.IsZero() && from.Before(earliest) {
			idlest, earliest = conn, from
		}
	}
	if idlest == nil {
		return false
	}
	delete(c.idleFrom, idlest)
	hangUp(idlest)
	return true
}

// hangUp skips the goodbye of TLS, which can block.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
