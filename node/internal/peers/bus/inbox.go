package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/peers/pipe"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

const (
	// maxMessage is more than one batch of commands can publish.
	maxMessage = 1 << 30
	// A message waits this long for the writes that came before it, and is then dropped.
	writesPatience = 10 * time.Second
	// When this much waits for that, the connection is no longer read.
	maxHeldBatches = 4096
	maxHeldBytes   = 32 << 20
)

// inbox is what comes over one connection. Messages may have to wait, so another goroutine delivers them.
type inbox struct {
	*Bus
	from  *peer
	pipe  *pipe.Pipe
	notes map[note]struct{} // the peer's

	held      chan heldBatch
	heldBytes atomic.Int64
	delivered concurrent.Signal
}

type heldBatch struct {
	after crdt.Frontier
	batch pubsub.Batch
	came  time.Time
}

func newInbox(b *Bus, from *peer, p *pipe.Pipe) *inbox {
	return &inbox{
		Bus: b, from: from, pipe: p, notes: map[note]struct{}{},
		held: make(chan heldBatch, maxHeldBatches), delivered: concurrent.NewSignal(),
	}
}

// run returns when the connection has ended, and the peer's notes are gone.
func (in *inbox) run() {
	ctx, cancel := context.WithCancel(in.from.ctx)
	var delivering sync.WaitGroup
	delivering.Go(func() { in.deliver(ctx) })
	in.pipe.Run(ctx, maxMessage, in.receive)
	for n := range in.notes {
		in.take(n, 0)
	}
	close(in.held)
	cancel() // what need not wait is still delivered
	delivering.Wait()
}

func (in *inbox) receive(message []byte) error {
	r := codec.NewReader(message)
	switch r.Byte() {
	case sendsNote:
		if n, count := readNote(&r); r.Err() == nil {
			in.take(n, count)
		}
	case sendsAsk:
		in.pipe.Send(numbered(sendsAck, r.Uvarint()))
	case sendsAck:
		in.confirm(in.from, r.Uvarint())
	case sendsMessages:
		for in.heldBytes.Load() > maxHeldBytes {
			<-in.delivered
		}
		next := heldBatch{crdt.ReadFrontier(&r), r.Rest(), time.Now()}
		in.heldBytes.Add(int64(len(next.batch)))
		in.held <- next
	default:
		r.Fail()
	}
	return r.Err()
}

func (in *inbox) take(n note, count uint64) {
	in.notes[n] = struct{}{}
	if count == 0 {
		delete(in.notes, n)
	}
	if n.kind == waiter {
		in.Lines.SetRemote(in.from.id, n.name, n.ticket, count > 0)
	} else {
		in.Hub.SetRemote(in.from.id, n.kind, n.name, int(count))
	}
}

func (in *inbox) deliver(ctx context.Context) {
	for next := range in.held {
		if len(next.after.Vector) == 0 || in.Cover(ctx, next.after, writesPatience-time.Since(next.came)) {
			in.Hub.Deliver(next.batch)
		} else {
			in.drop(next.batch, "this node lacks writes that their publisher had made before them")
		}
		in.heldBytes.Add(-int64(len(next.batch)))
		in.delivered.Raise()
	}
}
