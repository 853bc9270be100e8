package node

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

const (
	handOverTimeout = 3 * time.Second
	refillTimeout   = 5 * time.Second
)

// forgets lets one forget run at a time.
type forgets struct {
	turn chan struct{} // a lock that can be waited for with a deadline
	last time.Time
}

func newForgets() forgets { return forgets{turn: make(chan struct{}, 1)} }

func (n *Node) forget(ctx context.Context, by admin.Caller) error {
	if err := n.resets.count(resetForget, n.reboot(ctx)); err != nil {
		return n.refused("forget", by, err)
	}
	n.resets.noteForget(admin.Event{Time: time.Now().UTC(), Action: resetForget, User: by.User, Node: n.cluster.Address().Name, Outcome: "dropped its memory"})
	n.log.Info("forgot: the data was booted afresh", "user", by.User, "client", by.Client)
	if len(n.cluster.View().Peers) > 0 {
		// A courtesy, so that a read after the reply usually sees the data. The refill goes on regardless.
		ctx, cancel := context.WithTimeout(ctx, refillTimeout)
		defer cancel()
		_, _ = n.replicas.Refill(ctx)
		_ = n.fill.Await(ctx)
	}
	return nil
}

func (n *Node) reboot(ctx context.Context) error {
	select {
	case n.forgets.turn <- struct{}{}:
		defer func() { <-n.forgets.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := n.ready(ctx); err != nil {
		return err
	}
	member := len(n.cluster.View().Peers) > 0
	if wait := time.Until(n.forgets.last.Add(n.config.ForgetInterval)); member && wait > 0 {
		return &admin.Error{Code: admin.RateLimited, Message: fmt.Sprintf(
			"a node with peers may forget once every %s (--forget-interval), because they must refill it; retry in %gs",
			n.config.ForgetInterval, math.Ceil(wait.Seconds()*10)/10)}
	}
	if member && n.config.DiskDir == "" {
		ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
		defer cancel()
		resume, err := n.replicas.HandOver(ctx)
		defer resume()
		if err != nil {
			return err
		}
	}
	reload := n.store.Reload
	if member && n.config.DiskDir == "" { // a node with a disk reads its data back from that
		reload = func() error { return n.fill.Again(n.store.Reload) }
	}
	if err := reload(); err != nil {
		return err
	}
	if member {
		n.forgets.last = time.Now()
	}
	return nil
}

// refused logs why an admin action did not happen, and returns that.
func (n *Node) refused(action string, by admin.Caller, err error) error {
	n.log.Warn("refused a "+action, "user", by.User, "client", by.Client, "error", err)
	return err
}
