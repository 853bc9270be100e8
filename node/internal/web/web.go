// Package web owns the HTTP port: the status page, the metrics and the probes.
// It changes nothing, and never sees a key. It may import admin, command,
// credentials, storage and the packages under internal.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/peers/ordering"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/storage"
)

// Node is what the port reports on. Its methods are called concurrently.
type Node interface {
	// Unready returns why the node should be sent no clients, or nil.
	Unready() error
	// Status asks the members, so it can take seconds.
	Status(ctx context.Context) admin.Status
	Figures() Figures
	// Pulse returns the commands so far, and the longest lag of a peer.
	Pulse() (calls int64, lag time.Duration)
}

// Figures is what a node knows without asking another.
type Figures struct {
	Version   string
	Storage   storage.Stats
	CacheSize int64
	FreeDisk  int64 // negative on a memory-only node
	Expired   int64
	Evicted   int64
	MaxMemory int64 // zero if the data has no bound
	Policy    storage.Policy
	Usage     client.Usage
	Traffic   client.Traffic
	Resets    map[Reset]int64
	Ordering  ordering.Counts
}

// Reset is one way in which a request for one kind of reset can end.
type Reset struct{ Kind, Outcome string }

// Config is what a Server is made from.
type Config struct {
	Addr           string
	Profiling      bool
	MaxConnections int
	Credentials    *credentials.Store
	Log            *slog.Logger
}

// Server is the HTTP port of one node.
type Server struct {
	config Config
	url    string
	http   *http.Server
	watch  atomic.Pointer[watch] // nil until Serve

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen opens the port and answers the probes at once, so that a long recovery is not taken for a hang.
func Listen(config Config) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", config.Addr)
	if err != nil {
		return nil, fmt.Errorf("cannot open the HTTP port: %w; choose another --http-addr", err)
	}
	s := &Server{config: config, url: "http://" + listener.Addr().String()}
	if config.Credentials.TLS() != nil {
		s.url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config.Credentials.TLS())
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.routes(), ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		ConnState:   (&crowd{most: config.MaxConnections, idleFrom: map[net.Conn]time.Time{}}).track,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
	}
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			config.Log.Error("the HTTP port has failed; restart the node", "error", err)
		}
	})
	return s, nil
}

// URL is the address of the status page.
func (s *Server) URL() string { return s.url }

// Serve begins to report on node.
func (s *Server) Serve(node Node) {
	w := newWatch(s.ctx, node)
	s.watch.Store(w)
	s.running.Go(w.sample)
}

// Close drops every connection.
func (s *Server) Close() error {
	s.stop()
	err := s.http.Close()
	s.running.Wait()
	return err
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", s.started(serveReadiness))
	mux.Handle("GET /metrics", s.started(serveMetrics))
	mux.Handle("GET /{$}", s.login(false, s.started(servePage)))
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	if s.config.Profiling {
		mux.Handle("GET /debug/pprof/", s.login(true, http.HandlerFunc(pprof.Index)))
		mux.Handle("GET /debug/pprof/profile", s.login(true, http.HandlerFunc(pprof.Profile)))
		mux.Handle("GET /debug/pprof/trace", s.login(true, http.HandlerFunc(pprof.Trace)))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) started(serve func(*watch, http.ResponseWriter, *http.Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if watch := s.watch.Load(); watch != nil {
			serve(watch, w, r)
		} else {
			http.Error(w, "the node is reading its data", http.StatusServiceUnavailable)
		}
	})
}

func serveReadiness(watch *watch, w http.ResponseWriter, _ *http.Request) {
	if err := watch.node.Unready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		_, _ = fmt.Fprintln(w, "ready")
	}
}
