package node

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/node/internal/server/client"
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

// refusesData returns why the node's data cannot be used now, if it cannot. It never waits.
func (n *Node) refusesData() error {
	if refusal := n.cluster.View().Refusal; refusal != nil {
		return refusal
	}
	return cmp.Or(n.fill.Refusal(), n.store.Unfit())
}

// served is the node as the client port sees it. It keeps those calls out of Node's API.
type served struct{ n *Node }

func (s served) NewSession() *storage.Session { return s.n.store.NewSession() }

func (s served) Ready(ctx context.Context) error {
	if err := s.n.ready(ctx); err != nil {
		return err
	}
	return s.n.fill.Admit(ctx)
}

func (s served) ReadyNow() bool {
	view := s.n.cluster.View()
	return view.Refusal == nil && s.n.fill.Serves(view)
}

func (s served) Peers() engine.Peers { return s.n.ordering.Peers() }

func (s served) Facts() engine.Facts {
	view := s.n.cluster.View()
	facts := engine.Facts{HasPeers: len(view.Peers) > 0, ReadOnly: view.ReadOnly, Events: pubsub.Events(view.Events)}
	if view.Refusal == nil {
		facts.Level = s.n.cluster.Level()
	}
	return facts
}

func (s served) TokenDigests(stream string) [][sha256.Size]byte { return s.n.dr.TokenDigests(stream) }

// Require gives a node that is joining the time to learn its cluster's level.
func (s served) Require(ctx context.Context, level raftfsm.Level, feature string) error {
	if err := s.n.ready(ctx); err != nil {
		return err
	}
	return s.n.cluster.Require(level, feature)
}

func (s served) Info() client.Info {
	c, view := &s.n.config, s.n.cluster.View()
	yes := map[bool]string{true: "yes", false: "no"}
	verdict := s.n.monitor.summary()
	return client.Info{
		Follows: s.following(verdict),
		Name:    s.n.cluster.Address().Name, ClusterID: view.ClusterID, Version: Version,
		Peers: s.n.links.Connected(), Loading: view.Refusal != nil && view.Refusal.Code == admin.Loading || view.Refusal == nil && !s.n.fill.Serves(view),
		Stats: s.n.store.DB().Stats(), Expired: s.n.store.Expired(), Traffic: s.n.traffic(), Health: verdict,
		Dropped: s.n.bus.Dropped(), Scripts: s.n.scripts.Cached(), LastSave: s.n.store.LastSave(), Rewriting: s.n.store.CheckpointRequested(),
		Disk: c.DiskDir != "", FsyncAlways: c.FsyncAlways, MaxMemory: c.bound(), Policy: c.policy(), Evicted: s.n.store.Evicted(), MaxClients: c.MaxClients,
		Settings: map[string]string{
			"allow-flush": yes[c.AllowFlush], "allow-flushdb": yes[c.AllowFlushDB], "allow-forget": yes[c.AllowForget],
			"flush-retention": strconv.FormatFloat(c.FlushRetention.Seconds(), 'f', -1, 64),
			"cache-size":      strconv.FormatInt(c.CacheSize, 10), "log-retention": strconv.FormatInt(c.LogRetention, 10),
			"site": c.Site, "site-wait": strconv.FormatFloat(c.SiteWait.Seconds(), 'g', -1, 64),
			"lua-time-limit": strconv.FormatInt(c.ScriptTime.Milliseconds(), 10),
			"heartbeat-time": strconv.FormatFloat(c.Heartbeat.Seconds(), 'g', -1, 64),
		},
	}
}

func (s served) following(verdict health.Summary) *client.Following {
	control, _ := s.n.cluster.Control()
	tag, locked := control.Lock()
	if !locked {
		return nil
	}
	return &client.Following{Addr: tag.DR.Source.Addrs[0], Up: tag.State == raftfsm.Running && !verdict.DRStalled()}
}
