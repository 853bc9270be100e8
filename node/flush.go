package node

import (
	"context"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

// program is the caller of Node's own methods.
var program = admin.Caller{User: "program"}

// Flush is FLUSHALL, and needs the same consent of every member.
func (n *Node) Flush(ctx context.Context) error {
	_, err := n.flush(ctx, program, false)
	return err
}

func (n *Node) flush(ctx context.Context, by admin.Caller, force bool) (admin.Flush, error) {
	_ = n.ready(ctx) // give a node that is joining the time to; Flush words the refusal
	result, err := n.cluster.Flush(ctx, by, cluster.FlushOrder{Force: force})
	return result, n.resets.count(resetFlush, err)
}

// Unflush brings back the last epoch that is kept, and keeps the writes made since.
func (n *Node) Unflush(ctx context.Context) error {
	_, err := n.unflush(ctx, program, admin.UnflushRequest{})
	return err
}

func (n *Node) unflush(ctx context.Context, by admin.Caller, req admin.UnflushRequest) (result admin.Unflush, err error) {
	if err = n.ready(ctx); err == nil {
		result, err = n.epochs.Unflush(ctx, by, req)
	}
	if req.DryRun {
		return result, err
	}
	return result, n.resets.count(resetUnflush, err)
}

// SaveFixture keeps the data as it is now under a name, on every member.
func (n *Node) SaveFixture(ctx context.Context, name string) error {
	if err := (served{n}).Require(ctx, raftfsm.Level2, "a fixture"); err != nil {
		return err
	}
	_, err := n.epochs.SaveFixture(ctx, program, name)
	return err
}

// LoadFixture resets the cluster to a fixture, and needs the same consent as a flush.
func (n *Node) LoadFixture(ctx context.Context, name string) error {
	_, err := n.loadFixture(ctx, program, name, false)
	return err
}

func (n *Node) loadFixture(ctx context.Context, by admin.Caller, name string, force bool) (result admin.Flush, err error) {
	if err = n.ready(ctx); err == nil {
		result, err = n.epochs.LoadFixture(ctx, by, name, force)
	}
	return result, n.resets.count(resetFlush, err)
}
