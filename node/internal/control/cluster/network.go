package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// The kinds of connection. The first three are open to any node that has the
// secret, the rest only within one cluster.
const (
	kindProbe  = "probe" // a handshake and no more, to see who is there
	kindSeed   = "seed"  // likewise, from a member that lists the address as a seed
	kindGuest  = "guest" // calls of a node that has not joined
	kindCall   = "call"
	kindRaft   = "raft"
	kindStream = "stream/" // then the name given to HandleStream

	// kindHandover is the one stream that a removed node may open.
	kindHandover = kindStream + "handover"
)

const probeTimeout = time.Second

// neighbours decides how this node stands to other clusters.
type neighbours interface {
	// met reports a node of another cluster; invited means that it dialled this
	// node as one of its own.
	met(peer transport.Identity, invited bool)
	// yields reports whether this node would give up its cluster if invited.
	yields() bool
}

// network opens and admits the connections between nodes.
type network struct {
	ctx        context.Context // ends when the cluster closes
	instance   string
	ledger     *ledger
	notices    *notices
	raft       *server
	transport  *transport.Transport
	neighbours neighbours
	refresh    func(ctx context.Context, from raftfsm.Member) // fetches a peer's newer state

	book   book
	atlas  atlas
	pool   rpc.Pool
	calls  rpc.Server
	guests rpc.Server

	mu      sync.Mutex
	streams map[string]func(raftfsm.Member, net.Conn)
}

func newNetwork(ctx context.Context, ledger *ledger, notices *notices, raft *server) *network {
	return &network{
		ctx: ctx, instance: NewID(), ledger: ledger, notices: notices, raft: raft,
		book:    book{hints: map[string]string{}, instances: map[string]string{}},
		streams: map[string]func(raftfsm.Member, net.Conn){},
	}
}

// dial connects to a member, wherever it is now.
func (l *network) dial(ctx context.Context, to raftfsm.Member, kind string) (net.Conn, error) {
	now := l.ledger.now.Load()
	if now.halt != nil || !now.joined() {
		return nil, now.refusal()
	}
	if record, ok := now.State.Member(to.ID); ok {
		to = record
	}
	addr := l.book.addr(to)
	hello := transport.Hello{Kind: kind, To: to.ID, Expects: &to.Name}
	conn, err := l.open(ctx, addr, hello)
	if err != nil && addr != to.Addr {
		l.book.failed(to.ID, addr)
		conn, err = l.open(ctx, to.Addr, hello)
	}
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", to.Name, err)
	}
	if l.outdated(conn) {
		_ = conn.Close()
		return nil, fmt.Errorf("reach %s: it is not a member of this node's cluster", to.Name)
	}
	l.book.saw(conn.Peer)
	l.atlas.saw(conn.Peer)
	l.notices.resolve(conn.Peer.Member.Addr)
	return conn, nil
}

// open dials an address, and learns from a refusal.
func (l *network) open(ctx context.Context, addr string, hello transport.Hello) (*transport.Conn, error) {
	conn, err := l.transport.Dial(ctx, addr, hello)
	if refusal, ok := errors.AsType[*transport.Refusal](err); ok {
		aboutToJoin := refusal.By.Yields && invites(hello, refusal.By.Member)
		switch {
		case refusal.Outdated:
			l.ledger.halt(health.CannotApply{Entry: fmt.Sprintf("level %d, which its cluster has reached", refusal.By.Level)})
		case refusal.Duplicate:
			l.ledger.halt(health.RunsOnCopy{Refusal: refusal.Message})
		case refusal.By.Cluster != l.ledger.now.Load().State.ClusterID && !aboutToJoin:
			l.neighbours.met(refusal.By, false)
		}
	}
	return conn, err
}

// invites reports whether the dialer takes node for one of its cluster's own. An address
// is no proof of that: any node may be started where a member used to run.
func invites(hello transport.Hello, node raftfsm.Member) bool {
	return hello.Expects == nil || namesAgree(*hello.Expects, node.Name)
}

// probe says who listens at addr.
func (l *network) probe(ctx context.Context, addr string) (transport.Identity, error) {
	return l.greet(ctx, addr, transport.Hello{Kind: kindProbe})
}

// greet makes a handshake and hangs up.
func (l *network) greet(ctx context.Context, addr string, hello transport.Hello) (transport.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := l.open(ctx, addr, hello)
	if err != nil {
		return transport.Identity{}, err
	}
	_ = conn.Close()
	return conn.Peer, nil
}

// answers reports whether the node with that id runs at addr.
func (l *network) answers(ctx context.Context, addr, id string) bool {
	peer, err := l.probe(ctx, addr)
	return err == nil && peer.Member.ID == id
}

// call runs a method on a member. If that is this node, a shared method is called directly.
func call[Req, Resp any](ctx context.Context, l *network, to raftfsm.Member, method string, request Req) (Resp, error) {
	now := l.ledger.now.Load()
	if to.ID != now.Self.ID {
		dial := func(ctx context.Context) (net.Conn, error) { return l.dial(ctx, to, kindCall) }
		return rpc.Call[Req, Resp](ctx, l.pool.Route(to.ID, dial), method, request)
	}
	self := transport.Identity{Member: now.Self, Instance: l.instance, Cluster: now.State.ClusterID}
	if direct, shared := rpc.Shared[Req, Resp](&l.calls, method); shared {
		return direct(ctx, self, request)
	}
	return rpc.Call[Req, Resp](ctx, l.calls.Local(self), method, request)
}

// guestRoute leads to the calls that any node may make.
func (l *network) guestRoute(addr string) rpc.Route {
	return rpc.Once(func(ctx context.Context) (net.Conn, error) {
		return l.open(ctx, addr, transport.Hello{Kind: kindGuest})
	})
}

// prune lets go of all that belongs to a former member or a former cluster.
func (l *network) prune() {
	state := l.ledger.now.Load().State
	l.transport.CloseIf(l.outdated)
	l.pool.Retain(state.Has)
	l.book.retain(state.Has)
	l.atlas.retain(state.Has)
}

// outdated reports whether the node's standing no longer allows conn. Calls
// outlive a removal: that is how the removed node hears of it.
func (l *network) outdated(conn *transport.Conn) bool {
	now := l.ledger.now.Load()
	switch {
	case conn.Kind == kindProbe || conn.Kind == kindSeed || conn.Kind == kindGuest:
		return false
	case now.halt != nil || conn.Local.Cluster != now.State.ClusterID || conn.Local.Member.ID != now.Self.ID:
		return true
	case reads(conn.Peer) < now.State.Level():
		return true
	case conn.Kind == kindHandover || !strings.HasPrefix(conn.Kind, kindStream):
		return false
	default:
		return now.removed() || !now.State.Has(conn.Peer.Member.ID)
	}
}
