package replication

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// unreadableLinger keeps a fault that comes back on every new connection in sight in between.
const unreadableLinger = 5 * time.Second

// ErrUnknown is wrapped by the refusal of a message that this release does not know.
var ErrUnknown = errors.New("upgrade the older node")

// IsUnreadable reports whether err means that a peer's bytes arrived and could not be understood.
func IsUnreadable(err error) bool {
	return errors.Is(err, ErrUnknown) || errors.Is(err, crdt.ErrUnknown) || errors.Is(err, codec.ErrMalformed)
}

// Unreadable remembers the peers that have sent something which this node could not
// read. A peer is forgotten once this node has all that the peer held afterwards,
// because then nothing is missing. The zero value is ready, and safe for concurrent use.
type Unreadable struct {
	mu    sync.Mutex
	peers map[string]*unread // by name
}

type unread struct {
	cause error
	at    time.Time
	held  crdt.Vector // what the peer next said that it holds
	heard bool        // held is set
}

// Note records a failure to read what a peer sent, and logs the first of a series.
func (u *Unreadable) Note(now time.Time, peer string, cause error, log *slog.Logger) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.peers == nil {
		u.peers = map[string]*unread{}
	}
	if u.peers[peer] == nil {
		log.Error("cannot read what a peer sends", "peer", peer, "error", cause)
	}
	u.peers[peer] = &unread{cause: cause, at: now}
}

// Causes returns the latest failure of each peer, by name.
func (u *Unreadable) Causes() map[string]error {
	u.mu.Lock()
	defer u.mu.Unlock()
	causes := map[string]error{}
	for peer, failure := range u.peers {
		causes[peer] = failure.cause
	}
	return causes
}

// review is told what a peer now says that it holds.
func (u *Unreadable) review(now time.Time, peer string, theirs crdt.Vector, ours func() crdt.Vector) {
	u.mu.Lock()
	failure := u.peers[peer]
	if failure != nil && !failure.heard {
		failure.held, failure.heard = theirs.Clone(), true
	}
	u.mu.Unlock()
	// ours waits for the database, so it runs outside the lock: Causes must never wait.
	if failure == nil || now.Sub(failure.at) < unreadableLinger || !ours().Covers(failure.held) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.peers[peer] == failure {
		delete(u.peers, peer)
	}
}

func (u *Unreadable) forget(peer string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.peers, peer)
}
