// Package replication is anti-entropy as two state machines. A Receiver says
// "here is my vector"; each peer's Sender answers with what it lacks: its own
// frames as they are logged, others' frames on request, and a state transfer
// when its log does not reach back far enough. On the same connections, Rounds lets
// writers wait until their site has applied their frames.
//
// Neither has a goroutine, a clock or a socket, so a simulator can run them.
// They stay correct if messages are lost, repeated or delayed without bound.
// The package may import crdt, storage and internal/codec.
package replication

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

// Kind tells what a Message is. The numbers are on the wire.
type Kind byte

// From a Receiver to a Sender.
const (
	Have  Kind = 1  // Vector: a heartbeat, answered by Status
	Fetch Kind = 2  // Vector: send all that it lacks; with Flag, by state transfer if need be
	Ack   Kind = 12 // Vector: what was asked for and has been applied; Body: nothing, or the receiver's vector and readings
)

// From a Sender to a Receiver.
const (
	Status  Kind = 3 // Vector: the sender's; with Flag, a Fetch is still being served
	Frames  Kind = 4 // Body: frames, each with its length before it
	Fetched Kind = 5 // the Fetch has been served from the log
	TooOld  Kind = 6 // the log does not reach back far enough for the Fetch
	Busy    Kind = 7 // the Fetch cannot be served now

	TransferStart Kind = 8  // ID; Body: a storage.Transfer
	TransferChunk Kind = 9  // ID, Index, Body
	TransferEnd   Kind = 10 // ID; Index: the number of chunks

	Ask Kind = 11 // Vector: say when it has been applied; ID: the sender's origin. Cluster level 2 brings this

	kindLimit Kind = 13 // one past the last kind
)

// Message is one message in either direction.
type Message struct {
	Kind      Kind
	Epoch     uint64
	Flag      bool
	Refill    bool // in a Fetch: only a state transfer will do
	ID, Index uint64
	Vector    crdt.Vector
	Body      []byte // belongs to whoever made the message, and lasts until it makes the next
}

// Replica is what the state machines of one node share.
type Replica struct {
	Store     *storage.Store
	Heartbeat time.Duration
	Limiter   *Limiter
	Log       *slog.Logger
	// Adopt is told of a later epoch, which is a committed fact. It moves the
	// Store there before it returns, unless the node may not drop its data, or cannot find out how that epoch began.
	Adopt func(epoch uint64)

	Sent, Received atomic.Int64 // bytes of state transfers
	Unreadable     Unreadable
	Rounds         Rounds
}

func (r *Replica) observe(epoch uint64) {
	if epoch > r.Store.DB().Epoch() {
		r.Adopt(epoch)
	}
}
