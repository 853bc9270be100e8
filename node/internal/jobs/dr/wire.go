package dr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

// A destination calls its source as SYSTEM DR <operation> <message>, and the reply
// is a message too: a version byte, a JSON head with its length before it, and a body.
const wireVersion = 1

// The operations of a source.
const (
	opHello   = "HELLO"   // who are you, and where are your members?
	opGrant   = "GRANT"   // let this token read my stream
	opOpen    = "OPEN"    // a new stream
	opCheck   = "CHECK"   // may I read the stream?
	opClaim   = "CLAIM"   // hand it to my next token, or change its cap
	opPull    = "PULL"    // send what my cursor lacks
	opAck     = "ACK"     // my cursor is durable, and I am alive
	opRelease = "RELEASE" // end the stream
	opReverse = "REVERSE" // lock yourself, and get ready to follow me

	opFormer   = "FORMER"   // which streams did you leave with me, when you were my destination?
	opReleased = "RELEASED" // I have ended one of those
	opLineage  = "LINEAGE"  // where did your data come from?
	opHoldings = "HOLDINGS" // which writes do your members have?
	opPush     = "PUSH"     // take this part of a transfer of my writes
)

type request struct {
	Cluster string   `json:"cluster,omitempty"` // that the caller means; empty in its first HELLO
	Stream  string   `json:"stream,omitempty"`
	Tokens  []string `json:"tokens,omitempty"` // one of them is the holder of the stream
	Next    string   `json:"next,omitempty"`
	Digest  []byte   `json:"digest,omitempty"` // of the token that a GRANT is for

	Processes []string `json:"processes,omitempty"` // the caller's, then others that it answers for
	Reader    string   `json:"reader,omitempty"`    // the caller's address
	// Sure says that the caller is in touch with its quorum, so that no other member has taken its place.
	Sure bool `json:"sure,omitempty"`

	Tag         string `json:"tag,omitempty"`
	MaxRetained int64  `json:"max_retained,omitempty"`

	Cursor       []byte `json:"cursor,omitempty"`       // in an ACK, or in the PULL that begins a conversation
	Conversation string `json:"conversation,omitempty"` // pulls that follow on from each other
	Taken        uint64 `json:"taken,omitempty"`        // steps of it that have arrived; in a PUSH, parts
	Copy         bool   `json:"copy,omitempty"`         // begin with a state transfer

	Reverse *raftfsm.Tag `json:"reverse,omitempty"`

	IDs      []string `json:"ids,omitempty"`      // of the caller's cluster, as in a lineage
	Released string   `json:"released,omitempty"` // the id of a former stream

	Epoch uint64 `json:"epoch,omitempty"` // of the source, into which the caller merges
	Step  step   `json:"step,omitempty"`  // that a PUSH brings, or brings a part of
	More  bool   `json:"more,omitempty"`  // the body goes on in the next PUSH

	Level raftfsm.Level `json:"level,omitempty"` // of the caller's cluster; release 0.1, at level 1, sends none

	body []byte
}

type reply struct {
	Start replication.Succession `json:"start,omitempty"` // of the epoch after a flush

	Verdict *verdict      `json:"verdict,omitempty"` // if set, nothing else is
	Cluster string        `json:"cluster,omitempty"`
	Epoch   uint64        `json:"epoch,omitempty"` // of the stream's cursor; after a flush, the next
	Holder  string        `json:"holder,omitempty"`
	Level   raftfsm.Level `json:"level,omitempty"` // of the source

	Members   map[string]string `json:"members,omitempty"`   // client addresses by id; empty for one that is away
	Follows   string            `json:"follows,omitempty"`   // the cluster whose destination the source is
	Following bool              `json:"following,omitempty"` // and its tag is running

	Step    step          `json:"step,omitempty"`
	Age     time.Duration `json:"age,omitempty"`     // of a mark or of the latest frame, by the source's clock
	Missing []string      `json:"missing,omitempty"` // source members that a mark does not speak for
	Cursor  []byte        `json:"cursor,omitempty"`  // of a source that has locked itself

	Former    []formerStream `json:"former,omitempty"`
	Processes []string       `json:"processes,omitempty"` // of the source's members, which read those streams
	Lineage   lineage        `json:"lineage,omitzero"`
	Holdings  holdings       `json:"holdings,omitzero"`

	body    []byte
	message []byte // all of it, once it is sealed
}

// sealed returns r with its message. Its body is then the end of that, and no longer the bytes that it was given.
func (r reply) sealed() (reply, error) {
	if r.message != nil {
		return r, nil
	}
	message, err := encode(r, r.body)
	r.message, r.body = message, message[len(message)-len(r.body):]
	return r, err
}

// step is what a pull brings.
type step string

const (
	stepWait      step = "wait"
	stepLost      step = "lost" // the source has dropped the conversation
	stepFrames    step = "frames"
	stepMark      step = "mark"
	stepFlush     step = "flush"
	stepAhead     step = "destination-is-ahead" // it holds writes that the source has lost
	stepCopyStart step = "copy-start"           // the body is a storage.Transfer
	stepCopyChunk step = "copy-chunk"
	stepCopyEnd   step = "copy-end"
)

// verdict is a source's word on why a stream cannot be read. Unlike a failure to
// answer, it can be acted on.
type verdict struct {
	Kind    verdictKind `json:"kind"`
	Why     string      `json:"why"`
	Cluster string      `json:"cluster,omitempty"` // of a recovered source
	Epoch   uint64      `json:"epoch,omitempty"`
}

type verdictKind string

const (
	gone       verdictKind = "gone"
	overflowed verdictKind = "overflowed"
	displaced  verdictKind = "displaced" // another reader holds the stream
	contested  verdictKind = "contested" // the token is right, but another process is using it
	recovered  verdictKind = "recovered" // the source lives on under a new id

	unmergeable verdictKind = "unmergeable" // a merge cannot go on
)

func (v *verdict) Error() string { return v.Why }

func encode[Head request | reply](head Head, body []byte) ([]byte, error) {
	text, err := json.Marshal(head)
	// Join does not clear its result before filling it, as make would.
	return bytes.Join([][]byte{codec.AppendBytes([]byte{wireVersion}, text), body}, nil), err
}

func decode[Head request | reply](message []byte) (head Head, body []byte, err error) {
	r := codec.NewReader(message)
	if version := r.Byte(); version != wireVersion {
		return head, nil, fmt.Errorf("the message is in DR format %d and this build speaks %d; upgrade the older cluster", version, wireVersion)
	}
	if err := json.Unmarshal(r.Bytes(), &head); err != nil {
		return head, nil, fmt.Errorf("a DR message is malformed: %w", err)
	}
	return head, r.Rest(), nil
}

func readCursor(encoded []byte) (crdt.Frontier, error) {
	r := codec.NewReader(encoded)
	cursor := crdt.ReadFrontier(&r)
	if err := r.End(); err != nil {
		return cursor, fmt.Errorf("a DR cursor: %w", err)
	}
	return cursor, nil
}
