package consensus

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 250 * time.Millisecond
)

// network is Raft's transport. Embedding the concrete type keeps pre-vote on.
type network struct {
	*raft.NetworkTransport
	streams *streams
	node    atomic.Pointer[Node]
}

var _ raft.WithPreVote = (*network)(nil)

func newNetwork(cfg Config, logger hclog.Logger) *network {
	ctx, cancel := context.WithCancel(context.Background())
	s := &streams{cfg: cfg, ctx: ctx, cancel: cancel, inbound: make(chan net.Conn)}
	return &network{streams: s, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: logger, MaxPool: 2, MaxRPCsInFlight: 1, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
	})}
}

// AppendEntries retries for as long as this server leads the follower. Raft's
// own backoff grows to ten seconds, which a returning voter would sit out.
func (n *network) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := n.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil || !n.leads(string(id), request.Term) {
			return err
		}
		select {
		case <-n.streams.ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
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
	bound, _ := s.bind(conn)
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
