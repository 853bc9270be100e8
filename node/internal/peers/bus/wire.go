package bus

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// The first byte of what a pipe carries, and what follows it.
const (
	sendsNote     = 1 // kind, ticket, count, name
	sendsAsk      = 2 // a version of the notes so far
	sendsAck      = 3 // that of an ask
	sendsMessages = 4 // the frontier that they follow, a pubsub.Batch
)

// note is something that a node has some number of: subscribers to one name, or the one waiter with a ticket.
type note struct {
	kind   pubsub.Kind // or waiter
	ticket uint64
	name   string
}

const waiter = pubsub.Kinds

// withCount returns the encoder of a note. A count of zero withdraws it.
func (n note) withCount(count uint64) func([]byte) []byte {
	return func(dst []byte) []byte {
		dst = binary.AppendUvarint(append(dst, sendsNote, byte(n.kind)), n.ticket)
		return append(binary.AppendUvarint(dst, count), n.name...)
	}
}

func readNote(r *codec.Reader) (n note, count uint64) {
	n.kind, n.ticket, count, n.name = pubsub.Kind(r.Byte()), r.Uvarint(), r.Uvarint(), string(r.Rest())
	if n.kind > waiter {
		r.Fail()
	}
	return n, count
}

func numbered(sends byte, version uint64) func([]byte) []byte {
	return func(dst []byte) []byte { return binary.AppendUvarint(append(dst, sends), version) }
}
