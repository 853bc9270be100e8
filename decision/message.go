// Package decision lets one node decide the commands that must have one winner, as three state
// machines. A Caller forwards a node's commands to the decider, which is Raft's leader. The Decider
// runs a batch of them on copies of their keys, and commits the resulting frame through Raft. Only
// then does each node's Docket apply it, after which it is a frame like any other.
//
// None has a goroutine, a clock or a socket, so a simulator can run them. They stay correct if
// messages are lost or delayed without bound, but a Request must not arrive twice.
// docs/internals/decisions.md has the argument. The package may import crdt, storage, raftfsm and internal/codec.
package decision

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/raftfsm"
)

// ID names a call. The zero ID names none.
type ID struct {
	Process uint64 // random for each Caller
	Number  uint64
}

func (id ID) append(dst []byte) []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, id.Process), id.Number)
}

func readID(r *codec.Reader) ID { return ID{r.Uint64(), r.Uvarint()} }

// Request goes from a Caller to the Decider. One with the zero ID asks for the end of its Term.
type Request struct {
	ID   ID
	Term uint64        // the only one in which it may be decided
	Have crdt.Frontier // what the caller had applied, which the decider must first apply too
	// Synced says that the caller has Have safe from a power loss. A caller at another site sees to
	// that, since it can spare the decider a round trip.
	Synced bool
	// Withdraws asks that the earlier Request with this ID be refused, if it is still queued. It has no answer of its own.
	Withdraws bool
	Body      []byte // the commands; see World.Parse
}

// Append encodes r.
func (r *Request) Append(dst []byte) []byte {
	dst = r.Have.Append(binary.AppendUvarint(r.ID.append(dst), r.Term))
	return codec.AppendLong(append(dst, flag(r.Synced), flag(r.Withdraws)), r.Body)
}

// ReadRequest decodes what Append wrote. The Request aliases b.
func ReadRequest(b []byte) (Request, error) {
	r := codec.NewReader(b)
	request := Request{ID: readID(&r), Term: r.Uvarint(), Have: crdt.ReadFrontier(&r), Synced: r.Byte() != 0, Withdraws: r.Byte() != 0, Body: r.Rest()}
	return request, r.Err()
}

// Answer goes from the Decider to a Caller.
type Answer struct {
	ID   ID
	Term uint64 // of the Request
	// Refusal says why the Request has had no effect and never will. It is empty if there is a Result.
	Refusal string
	Result
}

// Result is a decided call.
type Result struct {
	After crdt.Frontier // a node that has applied this shows all that the call saw and did
	Wrote bool
	Reply []byte
}

// Append encodes a.
func (a *Answer) Append(dst []byte) []byte {
	dst = codec.AppendBytes(binary.AppendUvarint(a.ID.append(dst), a.Term), []byte(a.Refusal))
	return codec.AppendLong(append(a.After.Append(dst), flag(a.Wrote)), a.Reply)
}

// ReadAnswer decodes what Append wrote. The Answer aliases b.
func ReadAnswer(b []byte) (Answer, error) {
	r := codec.NewReader(b)
	a := Answer{ID: readID(&r), Term: r.Uvarint(), Refusal: string(r.Bytes())}
	a.After, a.Wrote, a.Reply = crdt.ReadFrontier(&r), r.Byte() != 0, r.Rest()
	return a, r.Err()
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// maxReceiptReply is the longest reply that goes into Raft's log. A longer one goes only to its caller.
const maxReceiptReply = 1 << 20

// appendReceipt adds a call that has written to the receipts of a raftfsm.Batch. No reply is empty.
func appendReceipt(receipts []byte, id ID, reply []byte) []byte {
	if len(reply) > maxReceiptReply {
		reply = nil
	}
	return codec.AppendBytes(id.append(receipts), reply)
}

// Frontier returns what a replica must have applied to have a decision, and all before it.
func Frontier(last raftfsm.Decided) crdt.Frontier {
	f := crdt.Frontier{Epoch: last.Epoch}
	f.Vector.Advance(crdt.Dot{Origin: crdt.Origin(last.Origin), Seq: last.Seq})
	return f
}
