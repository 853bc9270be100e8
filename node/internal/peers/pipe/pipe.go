// Package pipe carries messages both ways on one connection between members, for senders that must not wait.
// It may import transport and the packages under internal.
package pipe

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/node/internal/control/transport"
)

const (
	// Each end of a quiet Pipe sends an empty message this often, and gives up one that stays silent.
	pulseEvery = time.Second
	silence    = 4 * time.Second
)

// Pipe puts each message's length before it. Its users bound what waits to be sent.
type Pipe struct {
	conn    net.Conn
	ready   concurrent.Signal
	backlog atomic.Int64

	mu     sync.Mutex
	unsent []byte
	ended  bool
}

// New returns a Pipe that sends nothing until Run.
func New(conn net.Conn) *Pipe { return &Pipe{conn: conn, ready: concurrent.NewSignal()} }

// Send queues the message that encode appends, and reports false if the Pipe has ended. It never blocks.
func (p *Pipe) Send(encode func(dst []byte) []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return false
	}
	start := len(p.unsent)
	p.unsent = encode(append(p.unsent, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(p.unsent[start:], uint32(len(p.unsent)-start-4))
	p.backlog.Add(int64(len(p.unsent) - start))
	p.ready.Raise()
	return true
}

// Backlog returns the bytes that the connection has yet to take.
func (p *Pipe) Backlog() int64 { return p.backlog.Load() }

// Close ends Run.
func (p *Pipe) Close() { _ = p.conn.Close() }

// Run gives each message to receive, which may keep it, until something fails or ctx ends. It closes the connection.
func (p *Pipe) Run(ctx context.Context, maxMessage int, receive func(message []byte) error) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = p.conn.Close() })
	var writer sync.WaitGroup
	writer.Go(func() { defer cancel(); p.write(ctx) })
	for reader := bufio.NewReaderSize(dial.Watchful(p.conn, silence), 32<<10); ; {
		message, err := transport.ReadFrame(reader, maxMessage)
		if err != nil || len(message) > 0 && receive(message) != nil {
			break
		}
	}
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	cancel()
	writer.Wait()
}

func (p *Pipe) write(ctx context.Context) {
	pulse := time.NewTicker(pulseEvery)
	defer pulse.Stop()
	for conn, spare := dial.Watchful(p.conn, silence), []byte(nil); ; {
		select {
		case <-p.ready:
		case <-pulse.C:
			p.Send(func(dst []byte) []byte { return dst })
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		spare, p.unsent = p.unsent, spare[:0]
		p.mu.Unlock()
		if _, err := conn.Write(spare); err != nil {
			return
		}
		p.backlog.Add(-int64(len(spare)))
		if cap(spare) > 1<<20 {
			spare = nil
		}
	}
}
