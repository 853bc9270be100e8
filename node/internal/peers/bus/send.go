package bus

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// The bytes that may wait for one peer before publishers wait too, before
// messages to it are dropped, and before its connection is given up.
const (
	crowdedBacklog = 4 << 20
	fullBacklog    = 64 << 20
	maxBacklog     = 512 << 20

	// roomPatience is how long a publisher waits for a peer that takes nothing.
	roomPatience = time.Second
)

// Subscribers implements pubsub.Peers.
func (b *Bus) Subscribers(kind pubsub.Kind, name string, count int) {
	b.post(note{kind: kind, name: name}, uint64(count))
}

// Waiting implements waiting.Peers.
func (b *Bus) Waiting(line string, ticket uint64, waits bool) {
	var count uint64
	if waits {
		count = 1
	}
	b.post(note{waiter, ticket, line}, count)
}

func (b *Bus) post(n note, count uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes[n] = count
	if count == 0 {
		delete(b.notes, n)
	}
	if n.kind != waiter {
		b.version++
	}
	for _, p := range b.peers {
		if p.pipe != nil && p.pipe.Send(n.withCount(count)) && p.pipe.Backlog() > maxBacklog {
			p.pipe.Close()
		}
	}
}

// AwaitHeard implements pubsub.Peers. As with writes, a peer that misses the wait is not waited for until it answers again.
func (b *Bus) AwaitHeard(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	version := b.version
	for _, p := range b.peers {
		if p.pipe != nil && p.confirmed < version {
			p.pipe.Send(numbered(sendsAsk, version))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, b.Patience)
	defer cancel()
	for missing := b.missing(version); missing != nil; missing = b.missing(version) {
		if ctx.Err() != nil {
			missing.late = true
			continue
		}
		heard := b.heard
		b.mu.Unlock()
		select {
		case <-heard:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
}

// missing returns a peer that is worth waiting for, or nil.
func (b *Bus) missing(version uint64) *peer {
	for id, p := range b.peers {
		if p.confirmed < version && !p.late && b.Cluster.Sites().Near(id) {
			return p
		}
	}
	return nil
}

func (b *Bus) confirm(p *peer, version uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p.confirmed, p.late = version, false
	close(b.heard)
	b.heard = make(chan struct{})
}

// Forward implements pubsub.Peers.
func (b *Bus) Forward(id string, batch pubsub.Batch, after crdt.Frontier) {
	// A connection can outlast a repair that has lost some of its writes, and no peer will get those.
	if len(after.Vector) > 0 {
		after.Vector = after.Vector.Meet(b.Applied().Vector)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[id]
	sent := p != nil && p.pipe != nil && p.pipe.Backlog() < fullBacklog &&
		p.pipe.Send(func(dst []byte) []byte { return codec.AppendLong(after.Append(append(dst, sendsMessages)), batch) })
	switch {
	case !sent:
		b.drop(batch, "a peer is not taking them")
	case p.pipe.Backlog() <= crowdedBacklog:
		p.stalled = false
	case !p.stalled:
		b.congested.Store(true)
	}
}

func (b *Bus) drop(batch pubsub.Batch, cause string) {
	for range batch.Messages {
		b.dropped.Add(1)
	}
	b.Log.Warn("dropped published messages", "cause", cause)
}

// Congested implements pubsub.Peers.
func (b *Bus) Congested() bool { return b.congested.Load() }

// AwaitRoom implements pubsub.Peers.
func (b *Bus) AwaitRoom(ctx context.Context) {
	for deadline := time.Now().Add(roomPatience); b.crowded(time.Now().After(deadline)) && ctx.Err() == nil; {
		concurrent.Sleep(ctx, time.Millisecond)
	}
}

// crowded reports whether publishers should go on waiting. With giveUp they should not, until the slow peers have caught up.
func (b *Bus) crowded(giveUp bool) (crowded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.peers {
		if p.pipe != nil && !p.stalled && p.pipe.Backlog() > crowdedBacklog {
			p.stalled, crowded = giveUp, !giveUp
		}
	}
	b.congested.Store(crowded)
	return crowded
}
