// Package server owns the client port: the listener, one goroutine for each
// connection, loops that serve the busy ones, and the limits that keep one client from hurting the others.
// The state of a connection is left to package client. It may import client, engine,
// credentials, resp, syslog and the packages under internal.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/node/internal/syslog"
)

const (
	acceptRetry = 100 * time.Millisecond
	fullLine    = "ERR max number of clients reached"
)

// Config is what a Server is made from. Every field is required.
type Config struct {
	Bind             string
	Port             int // 0 picks a free one
	Credentials      *credentials.Store
	MaxClients       int
	MaxRefusals      int   // connections being told at once that the server is full
	MaxClientOutput  int64 // unread reply bytes held for one client
	MaxClientBuffers int64 // bytes held for all clients together
	Commands         *engine.Table
	Starting         client.Info // what INFO says until Serve
	Log              *slog.Logger
}

// Server is the client port of one node.
type Server struct {
	config   Config
	log      *slog.Logger
	tls      *tls.Config
	listener *net.TCPListener
	loops    *loops
	service  *client.Service
	startup  startup
	budget   *budget

	clients  chan struct{} // one token for each connection being served
	refusals chan struct{} // and for each being turned away

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen binds the port, and tells clients that the node is loading until Serve.
func Listen(config Config) (*Server, error) {
	address := net.JoinHostPort(config.Bind, strconv.Itoa(config.Port))
	listener, err := listenTCP(address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("client port %s: %w; stop what holds it, or choose another --port", address, syscall.EADDRINUSE)
	}
	if err != nil {
		return nil, fmt.Errorf("client port %s: %w; check --bind and --port", address, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{
		config:   config,
		log:      syslog.LimitRepeats(config.Log),
		tls:      config.Credentials.TLS(),
		listener: listener,
		loops:    newLoops(),
		clients:  make(chan struct{}, config.MaxClients),
		refusals: make(chan struct{}, config.MaxRefusals),
		startup:  startup{patienceEnds: time.Now().Add(startPatience), over: make(chan struct{})},
		budget:   newBudget(config.MaxClientBuffers),
		ctx:      ctx,
		stop:     stop,
	}
	s.service = client.NewService(config.Commands, config.Starting, config.Credentials, s.log, s.Port())
	s.running.Go(s.accept)
	return s, nil
}

func listenTCP(address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", resolved)
}

// Port returns the port that was bound.
func (s *Server) Port() int { return int(addrPort(s.listener.Addr()).Port()) }

// Serve starts answering clients on behalf of node, and returns at once.
func (s *Server) Serve(node client.Node) *client.Service {
	s.startup.node = node
	close(s.startup.over)
	s.running.Go(func() { s.service.Measure(s.ctx) })
	return s.service
}

// Close drops every connection, ends blocked commands, and returns once no
// goroutine of the server is left.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	s.running.Wait()
	s.loops.close()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (s *Server) accept() {
	for s.ctx.Err() == nil {
		tcp, err := s.listener.AcceptTCP()
		if err == nil {
			s.admit(tcp)
		} else if s.ctx.Err() == nil {
			s.log.Error("cannot accept a client; if files have run out, raise ulimit -n or lower --max-clients", "error", err)
			concurrent.Sleep(s.ctx, acceptRetry)
		}
	}
}

func (s *Server) admit(tcp *net.TCPConn) {
	if s.start(s.clients, tcp, (*conn).serve) {
		return
	}
	s.service.CountRejection()
	s.log.Warn("refused a client: --max-clients reached", "client", tcp.RemoteAddr().String(), "max", s.config.MaxClients)
	if s.start(s.refusals, tcp, (*conn).refuse) {
		return
	}
	// There is no descriptor to linger with. A new socket takes one line without blocking.
	if s.tls == nil {
		_, _ = tcp.Write([]byte("-" + fullLine + "\r\n"))
	}
	_ = tcp.Close()
}

// start hands tcp to a new goroutine, if there is a token for one.
func (s *Server) start(tokens chan struct{}, tcp *net.TCPConn, run func(*conn)) bool {
	select {
	case tokens <- struct{}{}:
	default:
		return false
	}
	s.running.Go(func() {
		defer func() { <-tokens }()
		c, err := newConn(s, tcp)
		if err != nil {
			_ = tcp.Close()
			return
		}
		defer c.out.share.end()
		defer c.out.close()
		defer context.AfterFunc(s.ctx, c.HangUp)()
		run(c)
	})
	return true
}
