package transport

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluicedb/sluice/raftfsm"
)

// Version is the version of everything spoken on the cluster port.
const Version = 1

const (
	magic        = "SLUICE"
	maxHelloSize = 4 << 10
)

var errNotSluice = errors.New("the other end is not the cluster port of a Sluice node")

// Identity is what a node says about itself in a handshake.
type Identity struct {
	Member    raftfsm.Member `json:"member"`
	Instance  string         `json:"instance"`          // random for each process, to tell copies of a data directory apart
	Cluster   string         `json:"cluster,omitempty"` // empty until the node has joined
	Ancestors []string       `json:"ancestors,omitempty"`
	Size      int            `json:"size,omitempty"` // members in its cluster; 0 if it is not one of them
	Epoch     uint64         `json:"epoch,omitempty"`
	Yields    bool           `json:"yields,omitempty"` // it would give up its cluster to join the dialer's

	// Release 0.1 sends neither of these. It reads level 1 only.
	Reads raftfsm.Level `json:"reads,omitempty"` // the highest level that its release can read
	Level raftfsm.Level `json:"level,omitempty"` // of its cluster

	Site string `json:"site,omitempty"`
}

// Hello opens a connection.
type Hello struct {
	Kind string   `json:"kind"`
	From Identity `json:"from"`
	To   string   `json:"to,omitempty"` // the node id that the dialer expects
	// Expects is the name of the member that the dialer takes to be at this address, or empty
	// if it knows of none. Release 0.1 leaves it out.
	Expects *string `json:"expects,omitempty"`
}

// Refusal is a handshake that the other node understood and turned down.
type Refusal struct {
	Message   string `json:"message"`
	Duplicate bool   `json:"duplicate,omitempty"` // another process already runs under the dialer's id
	// Outdated says that the dialer's release cannot read the cluster's level. Duplicate
	// is then set too, because that is the only refusal that fences release 0.1.
	Outdated bool     `json:"outdated,omitempty"`
	By       Identity `json:"-"`
}

func (r *Refusal) Error() string { return r.Message }

// MismatchError means that two nodes cannot talk until an operator acts.
type MismatchError struct {
	What string // said of the other node
	Next string
}

func (e *MismatchError) Error() string { return "it " + e.What + "; " + e.Next }

type welcome struct {
	From    Identity `json:"from"`
	Refusal *Refusal `json:"refusal,omitempty"`
}

// greet is the dialer's side of the handshake.
func (c *Conn) greet(keys *keyring, hello Hello) error {
	if err := writePreamble(c, keys.secure()); err != nil {
		return err
	}
	if err := readPreamble(c, keys.secure()); err != nil {
		return err
	}
	keys.wrap(c, true)
	if err := WriteJSON(c, hello); err != nil {
		return explainTLS(err)
	}
	reply, err := ReadJSON[welcome](c, maxHelloSize)
	if err != nil {
		return explainTLS(err)
	}
	if reply.Refusal != nil {
		reply.Refusal.By = reply.From
		return reply.Refusal
	}
	c.Kind, c.Local, c.Peer = hello.Kind, hello.From, reply.From
	return nil
}

// answer is the listener's side of the handshake.
func (c *Conn) answer(ctx context.Context, keys *keyring, host Host) error {
	err := readPreamble(c, keys.secure())
	if _, mismatch := errors.AsType[*MismatchError](err); err == nil || mismatch {
		// After a mismatch too, so that the dialer can say what is wrong.
		err = errors.Join(err, writePreamble(c, keys.secure()))
	}
	if err != nil {
		return err
	}
	keys.wrap(c, false)
	hello, err := ReadJSON[Hello](c, maxHelloSize)
	if err != nil {
		return explainTLS(err)
	}
	if c.owner.blocks(hello.From) {
		return errBlocked
	}
	reply := welcome{From: host.Identity(), Refusal: host.Admit(ctx, hello)}
	if err := WriteJSON(c, reply); err != nil {
		return err
	}
	if reply.Refusal != nil {
		return reply.Refusal
	}
	c.Kind, c.Local, c.Peer = hello.Kind, reply.From, hello.From
	return nil
}

// The preamble is all that is sent in the clear: the magic, the version, and
// whether TLS follows.
func writePreamble(w io.Writer, secure bool) error {
	preamble := append([]byte(magic), Version, 0)
	if secure {
		preamble[len(magic)+1] = 1
	}
	_, err := w.Write(preamble)
	return err
}

func readPreamble(r io.Reader, secure bool) error {
	var preamble [len(magic) + 2]byte
	if _, err := io.ReadFull(r, preamble[:]); err != nil {
		return fmt.Errorf("no handshake: %w", err)
	}
	version, peerSecure := preamble[len(magic)], preamble[len(magic)+1] != 0
	switch {
	case string(preamble[:len(magic)]) != magic || version == 0:
		return errNotSluice
	case version > Version:
		return &MismatchError{
			What: fmt.Sprintf("speaks cluster protocol %d, newer than this node's %d", version, Version),
			Next: "upgrade this node",
		}
	case peerSecure && !secure:
		return &MismatchError{What: "has a cluster secret and this node has none", Next: shareSecret}
	case secure && !peerSecure:
		return &MismatchError{What: "has no cluster secret and this node has one", Next: shareSecret}
	}
	return nil
}
