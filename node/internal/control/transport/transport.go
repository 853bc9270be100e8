// Package transport owns the cluster port: listening, dialling, the versioned
// handshake, and mutual TLS derived from the cluster secret. Who may open which
// kind of connection is its caller's decision. It may import raftfsm and descriptors.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/descriptors"
)

const (
	handshakeTimeout = 5 * time.Second
	maxPending       = 128 // inbound handshakes under way, and at most a third of all connections
	acceptPause      = 50 * time.Millisecond
)

// ErrClosed is returned by Dial once the transport is closed or full.
var ErrClosed = errors.New("the cluster port is closed or has too many connections")

// Host is the node behind a Transport. Its methods are called concurrently.
type Host interface {
	// Identity describes the node as it is now.
	Identity() Identity
	// Admit decides on a dialer that has proved the secret.
	Admit(ctx context.Context, hello Hello) *Refusal
	// Serve handles an admitted connection, which is closed when it returns.
	Serve(conn *Conn)
	// Mismatch reports a node whose secret or protocol version does not fit.
	Mismatch(peer string, err *MismatchError)
}

// Transport is one node's end of all its cluster connections.
type Transport struct {
	host     Host
	listener net.Listener
	keys     atomic.Pointer[keyring]
	blocked  atomic.Pointer[[]string] // see Block
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	maxConns int // open connections, in both directions
	meter

	mu      sync.Mutex
	conns   map[*Conn]bool // true once the handshake is complete
	pending []*Conn        // inbound handshakes, oldest first
}

// Listen opens the port. Nothing is accepted until Start.
func Listen(bind string, secrets [][]byte, host Host) (*Transport, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", bind)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("cannot open the cluster port %s: %w; choose another with --addr", bind, err)
	}
	t := &Transport{host: host, listener: listener, ctx: ctx, cancel: cancel, maxConns: descriptors.Divide().Cluster, conns: map[*Conn]bool{}}
	t.keys.Store(keys)
	return t, nil
}

// Port is the port that the transport listens on.
func (t *Transport) Port() int {
	if addr, ok := t.listener.Addr().(*net.TCPAddr); ok {
		return addr.Port
	}
	return 0
}

// Start begins to accept connections.
func (t *Transport) Start() { t.workers.Go(t.acceptLoop) }

// Close closes the port and every connection, and waits for Serve to return.
func (t *Transport) Close() {
	t.cancel()
	_ = t.listener.Close()
	t.closeWhere(func(*Conn, bool) bool { return true })
	t.workers.Wait()
}

// SetSecrets replaces the secrets, and closes the connections that rest on one
// that is no longer among them.
func (t *Transport) SetSecrets(secrets [][]byte) error {
	if len(secrets) == 0 && t.keys.Load().secure() {
		return errors.New("the cluster secret cannot be taken away from a running node; restart it without one")
	}
	keys, err := newKeyring(secrets)
	if err != nil {
		return err
	}
	t.keys.Store(keys)
	t.CloseIf(func(c *Conn) bool { return !keys.covers(c.proof) })
	return nil
}

// Dial opens a connection of a kind to the node with id to, or to whoever
// listens at addr if to is empty. A *Refusal error says who answered.
func (t *Transport) Dial(ctx context.Context, addr string, hello Hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn := t.newConn(raw)
	err = t.establish(ctx, conn, addr, func() error {
		hello.From = t.host.Identity()
		return conn.greet(t.keys.Load(), hello)
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (t *Transport) acceptLoop() {
	for {
		raw, err := t.listener.Accept()
		if err != nil {
			// Out of descriptors, most likely: the port must outlive that.
			select {
			case <-t.ctx.Done():
				return
			case <-time.After(acceptPause):
				continue
			}
		}
		conn := t.newConn(raw)
		t.queue(conn)
		t.workers.Go(func() { t.receive(conn) })
	}
}

func (t *Transport) receive(conn *Conn) {
	ctx, cancel := context.WithTimeout(t.ctx, handshakeTimeout)
	peer, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	err := t.establish(ctx, conn, peer, func() error { return conn.answer(ctx, t.keys.Load(), t.host) })
	cancel()
	if err == nil {
		t.host.Serve(conn)
		_ = conn.Close()
	}
}

// establish runs one side of the handshake until ctx ends, and closes conn if it fails.
func (t *Transport) establish(ctx context.Context, conn *Conn, peer string, handshake func() error) error {
	err := t.track(conn, false)
	if err == nil {
		stop := context.AfterFunc(ctx, func() { _ = conn.raw.Close() })
		err = handshake()
		if !stop() {
			err = fmt.Errorf("no handshake with %s: %w", peer, ctx.Err())
		}
	}
	if err == nil {
		err = t.track(conn, true)
	}
	if err == nil && !t.keys.Load().covers(conn.proof) {
		err = errors.New("the cluster secret changed during the handshake")
	}
	if err == nil && t.blocks(conn.Peer) {
		err = errBlocked
	}
	if err != nil {
		_ = conn.Close()
	}
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		t.host.Mismatch(peer, mismatch)
	}
	return err
}
