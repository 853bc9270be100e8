// Package node wires one Sluice node together: storage, the control plane,
// replication, streams, and the client and HTTP ports. It may import every package but cli.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/jobs/backup"
	"github.com/sluicedb/sluice/node/internal/jobs/dr"
	"github.com/sluicedb/sluice/node/internal/jobs/epochs"
	"github.com/sluicedb/sluice/node/internal/jobs/export"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/node/internal/jobs/restore"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/node/internal/peers/bus"
	"github.com/sluicedb/sluice/node/internal/peers/links"
	"github.com/sluicedb/sluice/node/internal/peers/ordering"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/node/internal/scripting"
	"github.com/sluicedb/sluice/node/internal/server"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/node/internal/syslog"
	"github.com/sluicedb/sluice/node/internal/web"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// electionsPerCall is how many --election-time a command waits for a decider. That is room for one election that fails.
const electionsPerCall = 5

// Node is a running node.
type Node struct {
	config   Config
	started  time.Time
	log      *slog.Logger
	syslog   *syslog.Ring
	logLevel slog.LevelVar

	credentials *credentials.Store
	store       *storage.Store
	cluster     *cluster.Cluster
	replica     *replication.Replica
	links       *links.Links
	replicas    *replicas.Replicas
	evictor     *replicas.Evictor
	ordering    *ordering.Ordering
	bus         *bus.Bus
	scripts     *scripting.Scripts
	fill        *replicas.Fill
	repair      *replicas.Repair
	epochs      *epochs.Epochs
	tags        *tags.Tags
	streams     *feed.Streams
	dr          *dr.DR
	exports     *export.Exports
	commands    *engine.Table
	operations  operations
	server      *server.Server
	service     *client.Service
	web         *web.Server // nil without HTTPAddr
	forgets     forgets
	resets      *resets
	monitor     monitor

	caughtUp     atomic.Bool
	stopCatchUp  func() // nil without HTTPAddr
	stopRestores func()

	stdoutMu  sync.Mutex
	closeOnce sync.Once
	closeErr  error
}

// Start opens a node's data and ports, and prints the ready lines.
func Start(config Config) (*Node, error) {
	level, err := config.check()
	if err != nil {
		return nil, err
	}
	config, err = config.Sized()
	if err != nil {
		return nil, err
	}
	config.Stdout, config.Stderr = cmp.Or(config.Stdout, io.Discard), cmp.Or(config.Stderr, io.Discard)
	n := &Node{config: config, started: time.Now(), forgets: newForgets(), resets: newResets()}
	n.logLevel.Set(level)
	n.log, n.syslog = syslog.New(config.Stderr, &n.logLevel, config.SystemLogTrim)
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.fill.Start()
	if err := n.store.DB().WriteOwedGuards(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.links.KnowSite()
	n.ordering.Start()
	n.bus.Start()
	n.service = n.server.Serve(served{n})
	if n.web != nil {
		n.web.Serve(observed{n})
		n.stopCatchUp = concurrent.Start(n.catchUp)
	}
	n.announce("server listener ready on port %d", n.Port())
	n.announce("cluster listener ready with address %s", n.Addr())
	n.links.Start()
	n.replicas.Start(n.commands.Hub, n.log)
	n.evictor.Start()
	n.repair.Start()
	n.epochs.Start()
	n.streams.Start()
	n.tags.Run()
	n.monitor.start(n)
	return n, nil
}

// open binds the ports first, so that a busy one is reported before a long recovery.
func (n *Node) open() error {
	secrets, err := n.config.readSecrets(n.log)
	if err == nil {
		err = n.listen()
	}
	var filled replicas.FillRecord
	if err == nil {
		filled, err = replicas.OpenFillRecord(n.config.DiskDir)
	}
	if err == nil {
		err = n.openStore()
	}
	if err != nil {
		return err
	}
	c := &n.config
	n.cluster, err = cluster.Open(cluster.Config{
		Dir: controlDir(c.DiskDir), Addr: c.Addr, Bind: c.ClusterBind, Seeds: c.Seeds, Rejoin: c.Rejoin,
		AllowFlush: c.AllowFlush, AllowFlushDB: c.AllowFlushDB, Policy: c.recordedPolicy(), Version: Version,
		Heartbeat: c.Heartbeat, Secrets: secrets, Blocked: c.Blocked, Log: n.log, Data: dataPlane{n},
		HoldLevel: raftfsm.Level(c.HoldLevel), Site: c.Site, ElectionTime: c.ElectionTime,
	})
	if err != nil {
		return err
	}
	n.wire(filled)
	if err := n.refuseUnrepairable(); err != nil {
		return err
	}
	return n.cluster.Start()
}

func (n *Node) listen() (err error) {
	c := &n.config
	n.credentials, err = credentials.Load(credentials.Files{
		Password: c.PasswordFile, AdminPassword: c.AdminPasswordFile, TLSCert: c.TLSCertFile, TLSKey: c.TLSKeyFile,
	})
	if err != nil {
		return err
	}
	n.warnOfPasswords()
	shares := c.fitDescriptors(n.log)
	n.scripts = scripting.New(scripting.Limits{Time: c.ScriptTime, Memory: c.ScriptMemory}, syslog.LimitRepeats(n.log), n.tellScripts)
	n.commands = newTable(n)
	n.server, err = server.Listen(server.Config{
		Bind: c.Bind, Port: c.Port, Credentials: n.credentials,
		MaxClients: c.MaxClients, MaxRefusals: shares.Refusals, MaxClientOutput: c.MaxClientOutput, MaxClientBuffers: c.MaxClientBuffers,
		Commands: n.commands,
		Starting: client.Info{Version: Version, Disk: c.DiskDir != "", MaxMemory: c.bound(), Policy: c.policy(), MaxClients: c.MaxClients},
		Log:      n.log,
	})
	if err != nil || c.HTTPAddr == "" {
		return err
	}
	n.web, err = web.Listen(web.Config{
		Addr: c.HTTPAddr, Profiling: c.HTTPPprof, MaxConnections: shares.HTTP, Credentials: n.credentials, Log: syslog.LimitRepeats(n.log),
	})
	if err == nil {
		n.log.Info("serving the status page and metrics", "url", n.web.URL())
	}
	return err
}

func (n *Node) openStore() (err error) {
	c := &n.config
	if c.MemoryLimit > 0 {
		n.log.Info("sized by the memory limit", "limit_mib", c.MemoryLimit/mib, "cache_mib", c.CacheSize/mib, "client_buffers_mib", c.MaxClientBuffers/mib)
	}
	n.store, err = storage.OpenEvenIfDamaged(storage.Options{
		Dir: c.DiskDir, FsyncAlways: c.FsyncAlways, CacheSize: c.CacheSize, MaxMemory: c.MaxMemory, Policy: c.policy(),
		LogRetention: c.LogRetention, MinFreeDisk: c.MinFreeDisk, FlushRetention: c.FlushRetention, AwaitKeep: true, AwaitGuard: true, Log: n.log,
		InitialFormat: storage.Format1, // until the node is known to be in a cluster of a higher level
	})
	if err != nil {
		return err
	}
	if c.DiskDir == "" {
		n.log.Warn("this node is memory-only: it writes no file, and loses its data when it stops; give it a --disk-dir to keep the data")
	} else if cause := n.store.Unfit(); cause != nil {
		n.log.Error("the data cannot be served until it has been repaired", "cause", cause)
	} else {
		st := n.store.DB().Stats()
		n.log.Info("opened the data directory", "dir", c.DiskDir, "epoch", st.Epoch, "keys", st.Keys)
	}
	return nil
}

// wire makes the parts that rest on both planes, each after those it uses.
func (n *Node) wire(filled replicas.FillRecord) {
	c := &n.config
	n.store.Guard(n.refusesWrites)
	n.store.CarryLibraries(n.carriesLibraries)
	n.store.FollowLevel(func() bool { return n.cluster.Level() >= raftfsm.Level2 })
	limiter := replication.NewLimiter(c.MaxTransfers, c.TransferRate)
	n.replica = &replication.Replica{
		Store: n.store, Heartbeat: min(c.Heartbeat, links.MaxHeartbeat), Log: n.log,
		Limiter: limiter, Adopt: n.cluster.AdoptEpoch,
	}
	n.replica.Rounds.Patience = c.SiteWait
	n.links = links.New(n.cluster, n.replica, func(m raftfsm.Member) { n.announce("active cluster connection established to: %s:%s", m.Addr, m.Name) })
	decided := func(ctx context.Context) (crdt.Frontier, error) { return n.ordering.CatchUp(ctx) }
	n.replicas = replicas.New(n.cluster, n.store, n.links.Hurry, facts{n}.untypedProblems, decided)
	n.fill = n.replicas.NewFill(filled, n.log)
	n.repair = n.replicas.NewRepair(n.log)
	n.evictor = n.replicas.NewEvictor(n.commands.Hub)
	n.ordering = ordering.New(ordering.Config{
		Cluster: n.cluster, Store: n.store, Replicas: n.replicas, Rounds: &n.replica.Rounds, Commands: n.commands, Node: served{n}, Log: n.log,
		Patience: electionsPerCall * c.ElectionTime, Hurry: n.links.Hurry, Refusal: n.refusesData, Stall: n.links.Stall,
	})
	n.bus = bus.New(bus.Config{
		Cluster: n.cluster, Hub: n.commands.Hub, Lines: n.commands.Lines, Log: syslog.LimitRepeats(n.log), Patience: c.SiteWait,
		Applied: func() crdt.Frontier { return n.store.DB().Frontier() }, Cover: n.ordering.Cover,
	})
	n.epochs = epochs.New(epochs.Config{Cluster: n.cluster, Store: n.store, Replicas: n.replicas, Retention: c.FlushRetention, Log: n.log})
	n.tags = tags.New(n.cluster, n.log)
	n.streams = feed.New(n.cluster, n.store, n.log)
	parts := feed.Parts{Cluster: n.cluster, Store: n.store, Replicas: n.replicas, Tags: n.tags, Streams: n.streams, Log: n.log}
	n.dr = dr.Register(parts, dr.Host{Bind: c.Bind, Port: n.server.Port(), Hurry: n.links.Hurry, Stall: n.links.Stall, Limiter: limiter})
	cluster.Handle(n.cluster, methodLog, n.recentLog)
	cluster.Handle(n.cluster, methodScripts, n.obeyScripts)
	cluster.Handle(n.cluster, methodLag, n.lags)
	cluster.Handle(n.cluster, methodProblems, facts{n}.answer)
	restores, stopRestores := restore.Register(parts, n.epochs)
	n.stopRestores = stopRestores
	n.exports = export.New(n.store)
	n.operations = operations{
		streams: n.streams.Operations(), problems: engine.Operations{"DISMISS": engine.JSON(n.dismiss)},
		backup: backup.Register(parts, c.BackupRoot), restore: restores, dr: n.dr.Operations,
		consistency: engine.Operations{"SET": engine.JSON(n.setMode)}, export: n.exports.Operations(),
	}
	n.operations.streams["RESET"] = n.resets.counting(resetStreams, n.operations.streams["RESET"])
}

func controlDir(diskDir string) string {
	if diskDir == "" {
		return ""
	}
	return filepath.Join(diskDir, "control")
}

// announce prints one of the lines that scripts wait for.
func (n *Node) announce(format string, args ...any) {
	n.stdoutMu.Lock()
	defer n.stdoutMu.Unlock()
	_, _ = fmt.Fprintf(n.config.Stdout, format+"\n", args...) // nobody need be reading
}

// Port is the client port.
func (n *Node) Port() int { return n.server.Port() }

// Addr is the cluster address, as host:port:name.
func (n *Node) Addr() string { return n.cluster.Address().String() }

// StatusURL is the address of the status page, or empty without Config.HTTPAddr.
func (n *Node) StatusURL() string {
	if n.web == nil {
		return ""
	}
	return n.web.URL()
}

// Block cuts this node's links to the nodes with these names, and mends all its
// others. It makes partitions in tests; clients are not affected.
func (n *Node) Block(names ...string) { n.cluster.Block(names) }

// Status asks the members how the cluster stands, as SYSTEM STATUS does.
func (n *Node) Status(ctx context.Context) admin.Status { return n.status(ctx) }

// Sync returns once every member has all that any had at the call, or ctx ends.
func (n *Node) Sync(ctx context.Context) error {
	if err := n.ready(ctx); err != nil {
		return err
	}
	return n.replicas.Sync(ctx)
}

// Forget is a clean boot of the node's data, as SYSTEM FORGETALL is, but needs no --allow-forget.
func (n *Node) Forget(ctx context.Context) error { return n.forget(ctx, admin.Caller{User: "signal"}) }

// Reload reads the certificate, the passwords and the cluster secret again. The
// secret is one half and the rest the other: a half that cannot be read stays as
// it was, and does not hold up a revocation in the other.
func (n *Node) Reload() error {
	secrets, secretErr := n.config.readSecrets(n.log)
	if secretErr == nil && secrets != nil {
		secretErr = n.cluster.SetSecrets(secrets)
	}
	credentialsErr := n.credentials.Reload()
	n.warnOfPasswords()
	err := errors.Join(secretErr, credentialsErr)
	switch {
	case err == nil:
		n.log.Info("reloaded certificates, passwords and the cluster secret")
	case credentialsErr == nil:
		n.log.Error("the reload failed for the cluster secret, and the old one stays in use; the passwords and the certificate were read again", "error", err)
	case secretErr == nil && secrets != nil:
		n.log.Error("the reload failed for the passwords and the certificate, and the old ones stay in use; the cluster secret was read again", "error", err)
	default:
		n.log.Error("the reload failed, and the old values stay in use", "error", err)
	}
	return err
}

// Close stops the node within seconds, quorum or not.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		if n.web != nil {
			n.closeErr = n.web.Close()
		}
		n.monitor.close()
		if n.stopCatchUp != nil {
			n.stopCatchUp()
		}
		if n.epochs != nil {
			n.stopRestores()
			n.epochs.Close()
		}
		if n.dr != nil { // before the server, which waits for the operations under way
			n.dr.Close()
		}
		if n.server != nil {
			n.closeErr = errors.Join(n.closeErr, n.server.Close())
		}
		if n.exports != nil {
			n.exports.Close()
		}
		if n.tags != nil {
			n.tags.Close()
			n.streams.Close()
		}
		if n.cluster != nil { // before the links: a memory-only node hands over its writes as it leaves
			n.closeErr = errors.Join(n.closeErr, n.cluster.Close())
		}
		if n.links != nil {
			n.evictor.Close()
			n.bus.Close()
			n.ordering.Close()
			n.repair.Close()
			n.fill.Close()
			n.links.Close()
			n.replicas.Close()
		}
		if n.store != nil {
			n.closeErr = errors.Join(n.closeErr, n.store.Close())
		}
	})
	return n.closeErr
}
