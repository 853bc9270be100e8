package cluster

import (
	"context"
	"errors"
	"net"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

// HandleStream serves the long-lived connections of one kind. serve blocks for
// as long as it uses conn, and must return once conn is closed, which happens
// when the cluster closes, its id changes or either end is removed. The kind
// "handover" is the exception: a removed node may open it, and it stays open.
func (c *Cluster) HandleStream(kind string, serve func(from raftfsm.Member, conn net.Conn)) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.network.streams[kindStream+kind] = serve
}

// DialStream opens a connection to the HandleStream of a member. ctx bounds
// only the dial.
func (c *Cluster) DialStream(ctx context.Context, to raftfsm.Member, kind string) (net.Conn, error) {
	return c.network.dial(ctx, to, kindStream+kind)
}

// Handle serves a method to the members. A call may arrive twice, if its
// connection broke. fn's ctx ends with the caller's.
func Handle[Req, Resp any](c *Cluster, method string, fn func(ctx context.Context, from raftfsm.Member, req Req) (Resp, error)) {
	rpc.Handle(&c.network.calls, method, func(ctx context.Context, from transport.Identity, req Req) (Resp, error) {
		if from.Instance != c.network.instance && !c.network.isMember(ctx, from) {
			var none Resp
			return none, refuse(admin.Fenced, "%s was removed from the cluster; %s", from.Member.Name, rejoinWayOut)
		}
		reply, err := fn(ctx, from.Member, req)
		return reply, AsRefusal(err)
	})
}

// Call runs a method on a member, which may be this node. An *admin.Error from
// the handler arrives as it was.
func Call[Req, Resp any](ctx context.Context, c *Cluster, to raftfsm.Member, method string, req Req) (Resp, error) {
	return call[Req, Resp](ctx, c.network, to, method, req)
}

// AsRefusal gives a handler's error the form that it has after a trip over the network, so that
// this node's own answer in a poll is not taken for that of a member which could not be reached.
func AsRefusal(err error) error {
	if _, isOne := errors.AsType[*admin.Error](err); isOne || err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	return refuse(admin.Failed, "%v", err)
}
