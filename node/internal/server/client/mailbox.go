package client

import (
	"context"
	"sync"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// MaxUnread is how far a subscriber or a monitor may fall behind before it is cut off, as in Redis.
const MaxUnread = 32 << 20

// mailbox is a client as publishers see it. A goroutine of its own sends what they leave
// there, so that the messages of many publishers share one write.
type mailbox struct {
	conn Conn
	wake concurrent.Signal
	stop func()

	// sending is held to write to the connection, and to keep messages back while a subscription changes.
	sending sync.Mutex
	sent    resp.Writer // the last messages, for their memory

	mu      sync.Mutex
	waiting resp.Writer
}

func newMailbox(conn Conn) *mailbox {
	m := &mailbox{conn: conn, wake: concurrent.NewSignal()}
	m.stop = concurrent.Start(func(ctx context.Context) {
		for {
			select {
			case <-m.wake:
				m.sending.Lock()
				m.flush()
				m.sending.Unlock()
			case <-ctx.Done():
				return
			}
		}
	})
	return m
}

// Receive implements pubsub.Subscriber.
func (m *mailbox) Receive(message pubsub.Message, pattern []byte) {
	m.post(func(w *resp.Writer) { writeMessage(w, message, pattern) })
}

// post has write add to what is waiting. It never waits for the client.
func (m *mailbox) post(write func(*resp.Writer)) {
	m.mu.Lock()
	w := &m.waiting
	before := w.Len()
	if before <= MaxUnread { // beyond that, the next flush ends the connection
		write(w)
	}
	after := w.Len()
	m.mu.Unlock()
	// What the connection holds counts against the clients' budget, so a large backlog goes there at once.
	if after > batchOutput && m.sending.TryLock() {
		m.flush()
		m.sending.Unlock()
	} else if before == 0 {
		m.wake.Raise()
	}
}

func writeMessage(w *resp.Writer, message pubsub.Message, pattern []byte) {
	switch {
	case pattern != nil:
		w.Push(4)
		w.Raw([]byte("$8\r\npmessage\r\n"))
		w.Bulk(pattern)
	case message.Kind == pubsub.Shard:
		w.Push(3)
		w.Raw([]byte("$8\r\nsmessage\r\n"))
	default:
		w.Push(3)
		w.Raw([]byte("$7\r\nmessage\r\n"))
	}
	w.Bulk(message.Channel)
	w.Bulk(message.Text)
}

// flush needs m.sending.
func (m *mailbox) flush() {
	m.mu.Lock()
	m.sent.RESP3 = m.waiting.RESP3
	m.waiting, m.sent = m.sent, m.waiting
	m.mu.Unlock()
	if m.sent.Len() > MaxUnread {
		m.conn.CutOff()
	} else if m.sent.Len() > 0 {
		m.conn.Push(m.sent.Bytes())
	}
	m.sent.Reset()
}

// setProtocol follows HELLO. A nil mailbox has none.
func (m *mailbox) setProtocol(resp3 bool) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.waiting.RESP3 = resp3
	}
}
