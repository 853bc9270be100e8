package node

import (
	"context"
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/command"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// A command waits this long for the node to join before it gets LOADING.
const joinPatience = 3 * time.Second

// ready returns nil once the node is a member in good standing. Data commands also need it to have filled.
func (n *Node) ready(ctx context.Context) error {
	view := n.cluster.View()
	if view.Refusal == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	for ; view.Refusal != nil; view = n.cluster.View() {
		if view.Refusal.Code != admin.Loading {
			return view.Refusal
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
			return view.Refusal
		}
	}
	return nil
}

// refusesWrites is asked under the database's lock. It stops a write that was admitted just before a forget emptied the node.
func (n *Node) refusesWrites() error {
	if !n.fill.Serves(n.cluster.View()) {
		return n.fill.Refusal()
	}
	return n.readOnly()
}

// backend is the node as commands see it. It keeps their calls out of Node's API.
type backend struct{ n *Node }

func (b backend) NewSession() *storage.Session { return b.n.store.NewSession() }

func (b backend) Ready(ctx context.Context) error {
	if err := b.n.ready(ctx); err != nil {
		return err
	}
	return b.n.fill.Admit(ctx)
}

func (b backend) ReadyNow() bool {
	view := b.n.cluster.View()
	return view.Refusal == nil && b.n.fill.Serves(view)
}

func (b backend) TokenDigests(stream string) [][sha256.Size]byte { return b.n.dr.TokenDigests(stream) }

func (b backend) Status(ctx context.Context) admin.Status { return b.n.status(ctx) }

func (b backend) Flush(ctx context.Context, by admin.Caller, force bool) (admin.Flush, error) {
	_ = b.n.ready(ctx) // give a node that is joining the time to; Flush words the refusal
	result, err := b.n.cluster.Flush(ctx, by, force)
	return result, b.n.resets.count(resetFlush, err)
}

func (b backend) FlushDB(ctx context.Context, by admin.Caller, db int) error {
	return b.n.resets.count(resetFlushDB, b.n.flushDB(ctx, by, db))
}

func (b backend) Forget(ctx context.Context, by admin.Caller) error {
	if !b.n.config.AllowForget {
		return b.n.refused("forget", by, b.n.resets.count(resetForget, &admin.Error{
			Code:    admin.NotAllowed,
			Message: b.n.cluster.Address().Name + " runs without --allow-forget; restart it with that flag, or send it SIGUSR2",
		}))
	}
	return b.n.forget(ctx, by)
}

func (b backend) Remove(ctx context.Context, by admin.Caller, name string) error {
	return b.n.cluster.Remove(ctx, by, name)
}

func (b backend) Recover(ctx context.Context, by admin.Caller) (admin.Recovery, error) {
	return b.n.cluster.Recover(ctx, by)
}

func (b backend) Verify(ctx context.Context) (admin.Verification, error) {
	result, err := b.n.replicas.Verify(ctx)
	if problem, split := health.Split(b.n.status(ctx).Problems); split {
		return admin.Verification{}, admin.Errorf(admin.Failed, "the nodes are split between two clusters, so not all replicas can be compared: %s", problem)
	}
	return result, err
}

func (b backend) History(ctx context.Context) (admin.History, error) { return b.n.cluster.History(ctx) }

func (b backend) Operate(ctx context.Context, by admin.Caller, subject, operation string, body []byte) ([]byte, error) {
	if err := b.n.ready(ctx); err != nil {
		return nil, err
	}
	reply, err := b.n.ops.Run(ctx, by, subject, operation, body)
	if subject == "STREAMS" && strings.EqualFold(operation, "RESET") {
		err = b.n.resets.count(resetStreams, err)
	}
	return reply, err
}

func (b backend) Sync(ctx context.Context) error {
	if err := b.n.ready(ctx); err != nil {
		return err
	}
	return b.n.replicas.Sync(ctx)
}

func (b backend) Wait(ctx context.Context, mark crdt.Frontier, replicas int) int {
	return b.n.replicas.Wait(ctx, mark, replicas)
}

func (b backend) SystemLog(ctx context.Context, count int) []admin.LogLine {
	return b.n.systemLog(ctx, count)
}

func (b backend) Info() command.Info {
	c, view := &b.n.config, b.n.cluster.View()
	yes := map[bool]string{true: "yes", false: "no"}
	verdict := b.n.monitor.summary()
	return command.Info{
		Follows: b.following(verdict),
		Name:    b.n.cluster.Address().Name, ClusterID: view.ClusterID, Version: Version,
		Peers: b.n.links.Connected(), Loading: view.Refusal != nil && view.Refusal.Code == admin.Loading || view.Refusal == nil && !b.n.fill.Serves(view),
		Stats: b.n.store.DB().Stats(), Expired: b.n.store.Expired(), Traffic: b.n.traffic(), Health: verdict,
		Disk: c.DiskDir != "", FsyncAlways: c.FsyncAlways, CacheSize: c.CacheSize, MaxClients: c.MaxClients,
		Settings: map[string]string{
			"allow-flush": yes[c.AllowFlush], "allow-flushdb": yes[c.AllowFlushDB], "allow-forget": yes[c.AllowForget],
			"cache-size": strconv.FormatInt(c.CacheSize, 10), "log-retention": strconv.FormatInt(c.LogRetention, 10),
			"heartbeat-time": strconv.FormatFloat(c.Heartbeat.Seconds(), 'g', -1, 64),
		},
	}
}

func (b backend) following(verdict health.Summary) *command.Following {
	control, _ := b.n.cluster.Control()
	tag, locked := control.Lock()
	if !locked {
		return nil
	}
	return &command.Following{Addr: tag.DR.Source.Addrs[0], Up: tag.State == raftfsm.Running && !verdict.DRStalled()}
}
