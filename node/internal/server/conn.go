package server

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

const (
	maxBatch = 256 // commands run under one hold of the database's lock

	loginTime             = 10 * time.Second // for the TLS handshake and authentication together
	unauthenticatedOutput = 64 << 10
	lingerTime            = time.Second
)

var errQuit = errors.New("the client said QUIT")

// conn is one client connection. Only its own goroutine uses it, or a loop while that
// waits, but see client.Conn.
type conn struct {
	server        *Server
	local, remote netip.AddrPort
	out           *outbox
	stream        net.Conn // out, or TLS over it
	early         []byte   // input that arrived while a command was blocked

	cutOff atomic.Bool

	parser      *resp.Parser
	batch       resp.Batch
	next        int   // the first command of batch that has yet to run
	more        bool  // the parser may hold further commands
	holding     bool  // replies wait for those of the next batch
	parseErr    error // what follows batch
	client      *client.Client
	trusted     bool      // it has authenticated, or need not
	deadline    time.Time // by which it must be trusted
	maxOutput   int64
	attached    bool // client has been given the node
	held        int  // bytes, as last told to the budget
	heldEarly   int  // the part of that which is early
	reads, stay int  // see visitLoop
}

func newConn(s *Server, tcp *net.TCPConn) (*conn, error) {
	out, err := newOutbox(tcp, s.budget)
	if err != nil {
		return nil, err
	}
	c := &conn{server: s, local: addrPort(tcp.LocalAddr()), remote: addrPort(tcp.RemoteAddr()), out: out, stream: out, maxOutput: unauthenticatedOutput}
	if s.tls != nil {
		c.stream = tls.Server(out, s.tls)
	}
	return c, nil
}

// Addr returns the client's address.
func (c *conn) Addr() netip.AddrPort { return c.remote }

// LocalAddress returns the address that the client connected to.
func (c *conn) LocalAddress() netip.AddrPort { return c.local }

// Backlog returns the replies that the socket has yet to take.
func (c *conn) Backlog() (chunks int, bytes int64) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	return len(c.out.backlog), c.out.size
}

// HangUp closes the socket. The connection's goroutine ends at its next read or write.
func (c *conn) HangUp() { _ = c.out.Close() }

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

func (c *conn) log(level slog.Level, message string, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("client", c.Addr().String()))
	c.server.log.LogAttrs(c.server.ctx, level, message, attrs...)
}

func (c *conn) serve() {
	if !c.handshake(loginTime) {
		return
	}
	c.parser = resp.NewParser(resp.UnauthenticatedLimits())
	c.client = c.server.service.Connect(c.server.ctx, c)
	c.awaitStart()
	err := c.converse()
	c.client.Close()
	// Saying goodbye can take seconds, and needs none of the buffers.
	c.parser, c.batch, c.client, c.early = nil, resp.Batch{}, nil, nil
	c.out.share.add(-int64(c.held))

	var broken resp.ProtocolError
	switch {
	case c.out.share.evicted.Load():
		c.log(slog.LevelWarn, "closed the client that held the most memory; see --max-client-buffers", slog.Int64("max", c.server.budget.limit))
		_ = c.out.SetReadDeadline(time.Now().Add(stallTime))
		c.finish("ERR " + errEvicted.Error())
	case errors.Is(err, errQuit), errors.Is(err, io.EOF):
		c.finish("")
	case errors.As(err, &broken):
		c.log(slog.LevelInfo, "closed a client that broke the protocol", slog.String("error", err.Error()))
		c.finish("ERR " + err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.log(slog.LevelInfo, "closed a client that did not authenticate in time")
	case errors.Is(err, resp.ErrHTTP):
		c.log(slog.LevelWarn, "closed a client that sent an HTTP request; a web page may be attacking this port")
	case errors.Is(err, errStalled):
		c.log(slog.LevelWarn, "closed a client that does not read its replies; see --max-client-output", slog.Int64("max", c.maxOutput))
	}
}

func (c *conn) refuse() {
	if c.handshake(lingerTime) {
		c.finish(fullLine)
	}
}

// handshake starts the clock of a connection that is not yet trusted, and
// completes TLS if that is on.
func (c *conn) handshake(limit time.Duration) bool {
	c.deadline = time.Now().Add(limit)
	err := c.out.SetReadDeadline(c.deadline)
	if secure, ok := c.stream.(*tls.Conn); ok && err == nil {
		err = secure.HandshakeContext(c.server.ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			c.log(slog.LevelInfo, "closed a client whose TLS handshake failed", slog.String("error", err.Error()))
		}
	}
	var plain tls.RecordHeaderError
	if errors.As(err, &plain) && plain.Conn != nil {
		c.stream = c.out
		c.finish("ERR this port needs TLS; connect with rediss:// or redis-cli --tls")
	}
	return err == nil
}

// converse allocates nothing and touches no timer in its steady state.
func (c *conn) converse() error {
	for {
		if err := c.runBatch(); err != nil {
			return err
		}
		if c.parseErr != nil {
			return c.parseErr
		}
		limit := maxBatch
		if !c.trusted && !c.trust() {
			if time.Now().After(c.deadline) { // one read may hold minutes of failing AUTHs
				return os.ErrDeadlineExceeded
			}
			limit = 1 // the command after an AUTH is parsed under the full limits
		}
		if !c.more && c.visitLoop() {
			if err := c.send(); err != nil {
				return err
			}
			continue
		}
		if !c.more {
			if err := c.read(); err != nil {
				return err
			}
		}
		c.parse(limit)
	}
}

func (c *conn) parse(limit int) {
	c.parseErr = c.parser.Parse(&c.batch, limit)
	c.next, c.more = 0, c.batch.Len() == limit
}

// hasWork reports whether there is more to do before the next read.
func (c *conn) hasWork() bool { return c.next < c.batch.Len() || c.more || c.parseErr != nil }

// trust lifts the limits on strangers once the client has authenticated.
func (c *conn) trust() bool {
	c.trusted = c.client.Authenticated()
	if c.trusted {
		c.parser.Limits = resp.DefaultLimits()
		c.maxOutput = c.server.config.MaxClientOutput
		_ = c.out.SetReadDeadline(time.Time{}) // fails only if closed, which the next read reports
	}
	return c.trusted
}

func (c *conn) runBatch() error {
	if !c.attached {
		c.attach()
	}
	for c.next < c.batch.Len() {
		if err := c.out.waitBelow(c.maxOutput); err != nil {
			return err
		}
		c.next, c.holding = c.client.Run(&c.batch, c.next, c.more && c.parseErr == nil)
		if c.holding {
			return nil
		}
		if err := c.send(); err != nil {
			return err
		}
		if c.client.Quitting() {
			return errQuit
		}
	}
	if c.holding { // no further command had arrived in full after all
		c.holding = false
		c.client.Release()
		return c.send()
	}
	return nil
}

func (c *conn) send() error {
	replies := c.client.Replies()
	if replies.Len() == 0 {
		return nil
	}
	if err := c.account(); err != nil {
		return err
	}
	_, err := c.stream.Write(replies.Bytes())
	replies.Reset()
	if err != nil {
		return err
	}
	return c.account()
}

func (c *conn) read() error {
	c.batch.Reset()
	space := c.parser.Space()
	if err := c.account(); err != nil {
		return err
	}
	if len(c.early) > 0 {
		n := copy(space, c.early)
		c.received(n, len(space))
		c.early = c.early[n:]
		if len(c.early) == 0 {
			c.early = nil
		}
		return nil
	}
	n, err := c.stream.Read(space)
	c.received(n, len(space))
	if n > 0 {
		return nil // an error that came with data comes again
	}
	return err
}

func (c *conn) received(n, space int) {
	c.parser.Received(n)
	c.client.Received(n, space)
}

// finish sends what is left, then the error line if there is one. It reads on
// for a moment, because closing a socket with unread input resets it, and the
// client would lose the reply that explains why.
func (c *conn) finish(errorLine string) {
	// Nothing is left to do about a failure on a connection that is ending.
	if errorLine != "" {
		var w resp.Writer
		w.Error(errorLine)
		_, _ = c.stream.Write(w.Bytes())
	}
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite()
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(io.Discard, c.out)
	}()
	_ = c.out.waitBelow(0)
	c.out.closeWrite()
	_ = c.out.SetReadDeadline(time.Now().Add(lingerTime))
	<-drained
}
