package ordering

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	streamKind = "decide"
	// maxMessage is the longest reply, and room for what is around it.
	maxMessage = engine.MaxReply + 128<<20
	// Each end of a quiet link sends an empty message this often, and gives up one that stays silent.
	pulseEvery = time.Second
	silence    = 4 * time.Second
)

// link is a connection between a caller and the decider. Each message has its length before it.
// What waits to be sent is bounded by the callers, each of which has one call under way.
type link struct {
	conn  net.Conn
	ready concurrent.Signal

	mu     sync.Mutex
	unsent []byte
	ended  bool
}

func newLink(conn net.Conn) *link { return &link{conn: conn, ready: concurrent.NewSignal()} }

// send queues the message that encode appends, and reports false if the link has ended. It never blocks.
func (l *link) send(encode func(dst []byte) []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return false
	}
	start := len(l.unsent)
	l.unsent = encode(append(l.unsent, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(l.unsent[start:], uint32(len(l.unsent)-start-4))
	l.ready.Raise()
	return true
}

// run gives each message to receive, which may keep it, until something fails or ctx ends. It closes the connection.
func (l *link) run(ctx context.Context, receive func(message []byte) error) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	var writer sync.WaitGroup
	writer.Go(func() { defer cancel(); l.write(ctx) })
	for reader := bufio.NewReaderSize(dial.Watchful(l.conn, silence), 32<<10); ; {
		message, err := transport.ReadFrame(reader, maxMessage)
		if err != nil || len(message) > 0 && receive(message) != nil {
			break
		}
	}
	l.mu.Lock()
	l.ended = true
	l.mu.Unlock()
	cancel()
	writer.Wait()
}

func (l *link) write(ctx context.Context) {
	pulse := time.NewTicker(pulseEvery)
	defer pulse.Stop()
	for conn, spare := dial.Watchful(l.conn, silence), []byte(nil); ; {
		select {
		case <-l.ready:
		case <-pulse.C:
			l.send(func(dst []byte) []byte { return dst })
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		spare, l.unsent = l.unsent, spare[:0]
		l.mu.Unlock()
		if _, err := conn.Write(spare); err != nil {
			return
		}
		if cap(spare) > 1<<20 {
			spare = nil
		}
	}
}
