// Package rpc owns JSON calls between nodes: one call at a time on a
// connection, with a pool of idle connections for each peer. It may import
// transport and admin.
package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/transport"
)

const (
	maxHeaderSize = 64 << 10
	maxBodySize   = 64 << 20
	writeTimeout  = 30 * time.Second
)

// A message is two frames: this header, then the JSON of a request or a reply.
type header struct {
	Method  string        `json:"method,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"` // what is left of the caller's deadline
	Error   *admin.Error  `json:"error,omitempty"`
}

type handler func(ctx context.Context, from transport.Identity, request []byte) ([]byte, error)

// Server is a table of methods. The zero Server is empty and ready.
type Server struct {
	mu      sync.RWMutex
	methods map[string]handler
	shared  sync.Map // of a Method for each name that was given to HandleShared
}

// Method answers one kind of call.
type Method[Req, Resp any] = func(context.Context, transport.Identity, Req) (Resp, error)

// Handle adds a method. An error reaches the caller as an *admin.Error.
func Handle[Req, Resp any](s *Server, method string, fn Method[Req, Resp]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.methods == nil {
		s.methods = map[string]handler{}
	}
	s.methods[method] = func(ctx context.Context, from transport.Identity, body []byte) ([]byte, error) {
		var request Req
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, fmt.Errorf("malformed %s request: %w", method, err)
		}
		reply, err := fn(ctx, from, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// HandleShared is Handle for a method whose requests and replies nobody changes.
// A caller on the same node then needs no copy of them; see Shared.
func HandleShared[Req, Resp any](s *Server, method string, fn Method[Req, Resp]) {
	Handle(s, method, fn)
	s.shared.Store(method, fn)
}

// Shared returns a method that was given to HandleShared, to be called with no JSON in between.
func Shared[Req, Resp any](s *Server, method string) (Method[Req, Resp], bool) {
	stored, _ := s.shared.Load(method)
	fn, ok := stored.(Method[Req, Resp])
	return fn, ok
}

// Local is the route to the server's own methods, called as from.
func (s *Server) Local(from transport.Identity) Route {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		s.mu.RLock()
		run, ok := s.methods[method]
		s.mu.RUnlock()
		if !ok {
			return nil, fmt.Errorf("this node does not know the call %q; run the same version on every node", method)
		}
		return run(ctx, from, request)
	}
}

// Serve answers calls until conn fails. It keeps reading while a call runs, so
// that a caller who hangs up cancels it.
func (s *Server) Serve(ctx context.Context, conn *transport.Conn) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader := bufio.NewReader(conn)
	for {
		head, body, err := readMessage(reader)
		if err != nil {
			return
		}
		running.Wait()
		running.Go(func() {
			if s.answer(ctx, conn, head, body) != nil {
				_ = conn.Close()
			}
		})
	}
}

func (s *Server) answer(ctx context.Context, conn *transport.Conn, head header, request []byte) error {
	if head.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, head.Timeout)
		defer cancel()
	}
	body, err := s.Local(conn.Peer)(ctx, head.Method, request)
	if len(body) > maxBodySize {
		body, err = nil, fmt.Errorf("the reply to %s is over the limit of %d bytes", head.Method, maxBodySize)
	}
	var reply header
	if err != nil && !errors.As(err, &reply.Error) {
		reply.Error = &admin.Error{Code: admin.Failed, Message: err.Error()}
	}
	if err := conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	return writeMessage(conn, reply, body)
}

func writeMessage(w io.Writer, head header, body []byte) error {
	encoded, err := json.Marshal(head)
	if err != nil {
		return err
	}
	_, err = w.Write(transport.AppendFrame(transport.AppendFrame(nil, encoded), body))
	return err
}

func readMessage(r io.Reader) (header, []byte, error) {
	head, err := transport.ReadJSON[header](r, maxHeaderSize)
	if err != nil {
		return head, nil, err
	}
	body, err := transport.ReadFrame(r, maxBodySize)
	return head, body, err
}
