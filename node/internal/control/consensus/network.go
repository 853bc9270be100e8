package consensus

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicedb/sluice/internal/dial"
)

const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 250 * time.Millisecond
	// A follower that answers within this is worth waiting for, since Raft pauses for 10 ms after any failure.
	nearby = 8 * time.Millisecond
)

// network is Raft's transport. Embedding the concrete type keeps pre-vote on.
type network struct {
	*raft.NetworkTransport
	streams *streams
	calls   chan raft.RPC
	node    atomic.Pointer[Node]
	grown   atomic.Pointer[chan struct{}] // closed when the log next grows
}

var _ raft.WithPreVote = (*network)(nil)

func newNetwork(cfg Config, logger hclog.Logger) *network {
	ctx, cancel := context.WithCancel(context.Background())
	s := &streams{cfg: cfg, ctx: ctx, cancel: cancel, inbound: make(chan net.Conn)}
	n := &network{streams: s, calls: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: logger, MaxPool: 3, MaxRPCsInFlight: 1, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
	})}
	n.grown.Store(new(make(chan struct{})))
	return n
}

func (n *network) noteAppend() { close(*n.grown.Swap(new(make(chan struct{})))) }

// Consumer yields the inbound calls that relay passes on.
func (n *network) Consumer() <-chan raft.RPC { return n.calls }

// relay makes up for Raft looking only in its log for the entry before an append.
// Once the log has grown past an installed snapshot, an append that follows the
// snapshot would be refused, and the leader would send that snapshot for ever.
func (n *network) relay(server *raft.Raft) {
	for closed := n.streams.ctx.Done(); ; {
		var call raft.RPC
		select {
		case call = <-n.NetworkTransport.Consumer():
		case <-closed:
			return
		}
		if request, ok := call.Command.(*raft.AppendEntriesRequest); ok && followsSnapshot(server, request) {
			request.PrevLogEntry = 0 // it matches, so Raft need not check
		}
		select {
		case n.calls <- call:
		case <-closed:
			return
		}
	}
}

func followsSnapshot(server *raft.Raft, request *raft.AppendEntriesRequest) bool {
	if request.PrevLogEntry >= server.LastIndex() {
		return false
	}
	stats := server.Stats() // nothing else tells which snapshot has been restored
	return stats["last_snapshot_index"] == strconv.FormatUint(request.PrevLogEntry, 10) &&
		stats["last_snapshot_term"] == strconv.FormatUint(request.PrevLogTerm, 10)
}

// AppendEntries retries for as long as this server leads the follower. Raft's
// own backoff grows to ten seconds, which a returning voter would sit out.
func (n *network) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := n.appendOnce(id, target, request, reply)
		if node := n.node.Load(); err == nil && len(request.Entries) > 0 && node != nil {
			return node.guard.stored() // see storeBehind
		}
		if err == nil || errors.Is(err, errOvertaken) || !n.leads(string(id), request.Term) {
			return err
		}
		select {
		case <-n.streams.ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

var errOvertaken = errors.New("new entries have overtaken a call that had none")

// appendOnce gives up on a call without entries when the log grows. Raft makes one call at a time to each follower,
// and an idle leader is always telling them its commit index. Between sites, an entry would so often wait a whole round trip.
func (n *network) appendOnce(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	if heartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0; heartbeat || len(request.Entries) > 0 {
		return n.NetworkTransport.AppendEntries(id, target, request, reply)
	}
	// Raft uses both of its arguments again as soon as this returns.
	sent, answer, done, grown := *request, new(raft.AppendEntriesResponse), make(chan error, 1), *n.grown.Load()
	go func() { done <- n.NetworkTransport.AppendEntries(id, target, &sent, answer) }()
	for overdue := (<-chan time.Time)(nil); ; {
		select {
		case err := <-done:
			*reply = *answer
			return err
		case <-grown:
			grown, overdue = nil, time.After(nearby)
		case <-overdue:
			return errOvertaken
		}
	}
}

func (n *network) leadsOthers() bool {
	node := n.node.Load()
	if node == nil || !node.Leading() {
		return false
	}
	voters, _ := node.Servers()
	return len(voters) > 1
}

func (n *network) leads(id string, term uint64) bool {
	node := n.node.Load()
	if node == nil || !node.Leading() || node.raft.CurrentTerm() != term {
		return false
	}
	_, all := node.Servers()
	return slices.Contains(all, id)
}

// streams is a raft.StreamLayer whose addresses are node ids.
type streams struct {
	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	inbound chan net.Conn
}

func (s *streams) Dial(id raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	conn, err := s.cfg.Dial(ctx, string(id))
	if err != nil {
		return nil, err
	}
	// A batch of decisions can be long, so it is progress that must not stop, rather than the call that must end.
	bound, _ := s.bind(dial.WatchfulExchange(conn, rpcTimeout))
	return bound, nil
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.inbound:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) serve(conn net.Conn) {
	bound, done := s.bind(conn)
	select {
	case s.inbound <- bound:
		<-done
	case <-done:
	}
}

func (s *streams) Addr() net.Addr { return nodeAddr(s.cfg.ID) }

func (s *streams) Close() error {
	s.cancel()
	return nil
}

// bind closes conn with the layer: Raft leaves its connections open on shutdown.
func (s *streams) bind(conn net.Conn) (net.Conn, <-chan struct{}) {
	ctx, cancel := context.WithCancel(s.ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return boundConn{Conn: conn, cancel: cancel}, ctx.Done()
}

type boundConn struct {
	net.Conn
	cancel context.CancelFunc
}

func (c boundConn) Close() error {
	c.cancel()
	return nil
}

type nodeAddr string

func (nodeAddr) Network() string  { return "sluice" }
func (a nodeAddr) String() string { return string(a) }
