package transport

import (
	"net"
	"sync/atomic"
)

// meter counts the bytes of all connections, those of TLS included.
type meter struct{ sent, received atomic.Int64 }

// Traffic returns the bytes that have crossed the cluster port.
func (m *meter) Traffic() (sent, received int64) { return m.sent.Load(), m.received.Load() }

type metered struct {
	net.Conn
	meter *meter
}

func (c metered) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.received.Add(int64(n))
	return n, err
}

func (c metered) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.sent.Add(int64(n))
	return n, err
}
