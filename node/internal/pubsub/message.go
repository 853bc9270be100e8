package pubsub

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Kind is one of the three things that can be subscribed to. The numbers are on the wire.
type Kind uint8

// The kinds. A Message goes to a Channel or to a Shard, whose names have nothing to do with each other.
const (
	Channel Kind = iota
	Pattern
	Shard
	Kinds // how many there are
)

// Message is one that has been published.
type Message struct {
	Kind          Kind
	Channel, Text []byte
	// Once is zero, unless several nodes may publish this same message. It then tells that from others with its text.
	Once uint64
}

// Batch is some messages, in order.
type Batch []byte

// Add returns the Batch with one more.
func (b Batch) Add(m Message) Batch {
	b = binary.AppendUvarint(append(b, byte(m.Kind)), m.Once)
	return codec.AppendLongBytes(codec.AppendBytes(b, m.Channel), m.Text)
}

// Messages yields them. They alias the Batch.
func (b Batch) Messages(yield func(Message) bool) {
	for r := codec.NewReader(b); r.More(); {
		m := Message{Kind: Kind(r.Byte()), Once: r.Uvarint(), Channel: r.Bytes(), Text: r.Bytes()}
		if r.Err() != nil || m.Kind >= Kinds || !yield(m) {
			return
		}
	}
}
