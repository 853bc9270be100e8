package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const maxIdlePerPeer = 4

// Route carries one encoded call to a Server and returns the encoded reply.
type Route func(ctx context.Context, method string, request []byte) ([]byte, error)

// Dialer opens a connection to a Server.
type Dialer func(ctx context.Context) (net.Conn, error)

// NotSentError wraps the failure of a call that certainly did not run.
type NotSentError struct{ Err error }

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// resentError wraps the refusal of a call's second copy. The first may have run.
type resentError struct{ error }

func (e resentError) Unwrap() error { return e.error }

// Call runs a method at the end of route.
func Call[Req, Resp any](ctx context.Context, route Route, method string, request Req) (Resp, error) {
	var reply Resp
	body, err := json.Marshal(request)
	if err != nil {
		return reply, &NotSentError{err}
	}
	body, err = route(ctx, method, body)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("malformed reply to %s: %w", method, err)
	}
	return reply, nil
}

// Once is a route that uses a new connection for each call.
func Once(dial Dialer) Route {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		var pool Pool
		defer pool.Retain(func(string) bool { return false })
		return pool.Route("", dial)(ctx, method, request)
	}
}

// Pool keeps idle connections by peer. The zero Pool is empty and ready.
type Pool struct {
	mu   sync.Mutex
	idle map[string][]*link
}

// Route returns the route to a peer. A call that fails on a pooled connection
// is sent again on a new one, so a method must be safe to run twice.
func (p *Pool) Route(peer string, dial Dialer) Route {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, &NotSentError{err}
		}
		l := p.take(peer)
		pooled := l != nil
		for {
			fresh := l == nil
			if fresh {
				conn, err := dial(ctx)
				if err != nil && pooled {
					return nil, resentError{err}
				} else if err != nil {
					return nil, &NotSentError{err}
				}
				l = &link{conn: conn, reader: bufio.NewReader(conn)}
			}
			head, body, err := l.exchange(ctx, method, request)
			if err == nil {
				p.put(peer, l)
				if head.Error != nil && pooled && fresh {
					return nil, resentError{head.Error}
				} else if head.Error != nil {
					return nil, head.Error
				}
				return body, nil
			}
			if fresh || ctx.Err() != nil {
				return nil, err
			}
			// The peer restarted, most likely, and the rest are as stale.
			p.Retain(func(other string) bool { return other != peer })
			l = nil
		}
	}
}

// Retain closes the idle connections of every peer that keep rejects.
func (p *Pool) Retain(keep func(peer string) bool) {
	var dropped []*link
	p.mu.Lock()
	for peer, links := range p.idle {
		if !keep(peer) {
			dropped = append(dropped, links...)
			delete(p.idle, peer)
		}
	}
	p.mu.Unlock()
	for _, l := range dropped {
		_ = l.conn.Close()
	}
}

func (p *Pool) take(peer string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	links := p.idle[peer]
	if len(links) == 0 {
		return nil
	}
	p.idle[peer] = links[:len(links)-1]
	return links[len(links)-1]
}

func (p *Pool) put(peer string, l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[peer]) >= maxIdlePerPeer {
		_ = l.conn.Close()
		return
	}
	if p.idle == nil {
		p.idle = map[string][]*link{}
	}
	p.idle[peer] = append(p.idle[peer], l)
}

type link struct {
	conn   net.Conn
	reader *bufio.Reader
}

// exchange makes one call, and closes the connection if that fails.
func (l *link) exchange(ctx context.Context, method string, request []byte) (reply header, body []byte, err error) {
	head := header{Method: method}
	if deadline, ok := ctx.Deadline(); ok {
		head.Timeout = max(time.Until(deadline), 1)
	}
	stop := context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	err = writeMessage(l.conn, head, request)
	if err == nil {
		reply, body, err = readMessage(l.reader)
	}
	if !stop() {
		return reply, nil, ctx.Err()
	}
	if err != nil {
		_ = l.conn.Close()
		return reply, nil, fmt.Errorf("the connection broke during the call: %w", err)
	}
	return reply, body, nil
}

// NotSent reports whether err is that of a call that certainly did not run.
func NotSent(err error) bool {
	_, ok := errors.AsType[*NotSentError](err)
	return ok
}

// Resent reports whether err speaks only of a second copy of the call.
func Resent(err error) bool {
	_, ok := errors.AsType[resentError](err)
	return ok
}
