package libraries

import (
	"io"
	"net"
	"sync"
	"testing"
)

// balancer passes each connection to the first of some servers that takes it.
type balancer struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
}

func startBalancer(t *testing.T, addrs ...string) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &balancer{Listener: listener}
	t.Cleanup(func() { _ = b.Close(); b.hangUp() })
	go func() {
		for client, err := b.Accept(); err == nil; client, err = b.Accept() {
			go b.pass(client, addrs)
		}
	}()
	return b
}

func (b *balancer) url() string { return urlOf(b.Addr().String()) }

func (b *balancer) pass(client net.Conn, addrs []string) {
	defer func() { _ = client.Close() }()
	for _, addr := range addrs {
		server, err := net.Dial("tcp", addr)
		if err != nil {
			continue
		}
		b.mu.Lock()
		b.conns = append(b.conns, client, server)
		b.mu.Unlock()
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
		return
	}
}

// hangUp breaks every connection so far.
func (b *balancer) hangUp() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.conns {
		_ = conn.Close()
	}
	b.conns = nil
}
