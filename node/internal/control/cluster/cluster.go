// Package cluster owns a node's place in its cluster: founding and joining,
// membership, the flush epoch, and the connections between members. It reaches
// the data only through the Data interface. It may import raftfsm, admin,
// transport, rpc, consensus and the packages under internal.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

// Config is what a Cluster is opened with.
type Config struct {
	Dir   string   // empty means memory-only; the caller keeps other processes out
	Addr  string   // advertised, host:port[:name]; port 0 picks a free one
	Bind  string   // host to listen on; empty means the host of Addr
	Seeds []string // in the form of Addr

	AllowFlush   bool
	AllowFlushDB bool
	Policy       string // as in raftfsm.Member
	Rejoin       bool   // join anew after a removal or another node's recovery
	Version      string
	Heartbeat    time.Duration
	ElectionTime time.Duration // zero means the default
	Site         string
	Secrets      [][]byte // the first is presented, any is accepted
	Blocked      []string // see Block
	Log          *slog.Logger
	Data         Data

	// HoldLevel keeps the cluster's level from rising above it. Zero holds nothing.
	HoldLevel raftfsm.Level
}

// Data is the data plane. Its methods are called concurrently. Advance and
// Discard must not wait for a call to AdoptEpoch.
type Data interface {
	Epoch() uint64
	Keys() int64
	// ClientKeys leaves out the key that holds the functions.
	ClientKeys() int64
	// HoldsImages reports whether the node has a kept epoch, a fixture or a staged restore, all of which Discard destroys.
	HoldsImages() bool
	// Advance durably swaps in the database of an epoch, unless it is there already. That is empty unless the
	// beginning is of that epoch. With onlyIfEmpty it returns false rather than drop any key.
	Advance(epoch uint64, beginning raftfsm.Beginning, onlyIfEmpty bool) (bool, error)
	// Discard puts a node that holds no keys in any epoch, also a lower one.
	// It returns false if the node holds keys.
	Discard(epoch uint64) (bool, error)
	// Level is the highest whose formats the data may be in. RaiseLevel durably
	// keeps the releases below a level from opening the data.
	Level() raftfsm.Level
	RaiseLevel(raftfsm.Level) error
	// Leaving hands unsent writes to a peer, before a memory-only node leaves.
	Leaving(ctx context.Context)
}

// server holds the running Raft server. It is nil while the node is in no cluster.
type server = atomic.Pointer[consensus.Node]

// Cluster is one node's control plane.
type Cluster struct {
	addr      Address
	log       *slog.Logger
	heartbeat time.Duration
	data      Data

	raft    *server
	ledger  *ledger
	notices *notices
	network *network
	peers   *peers
	steward *steward
	life    *lifecycle
	joiner  *joiner
	gate    *gate

	wake    concurrent.Signal
	behind  concurrent.Signal // a member is in a later epoch
	stop    context.CancelFunc
	loop    sync.WaitGroup
	closing sync.Once
}

// Open loads the control state and opens the cluster port.
func Open(cfg Config) (*Cluster, error) {
	addr, err := ParseAddress(cfg.Addr)
	if err != nil {
		return nil, err
	}
	seeds, err := parseSeeds(cfg.Seeds)
	if err != nil {
		return nil, err
	}
	rec, err := loadRecord(cfg.Dir)
	if err != nil {
		return nil, err
	}
	c := assemble(cfg, seeds)
	bind := net.JoinHostPort(cmp.Or(cfg.Bind, addr.Host), strconv.Itoa(addr.Port))
	c.network.transport, err = transport.Listen(bind, cfg.Secrets, c.network)
	if err != nil {
		c.stop()
		return nil, err
	}
	c.Block(cfg.Blocked)
	addr.Port = c.network.transport.Port()
	addr.Name = cmp.Or(addr.Name, rec.Self.Name, makeUpName())
	c.addr = addr
	self := raftfsm.Member{
		ID: rec.Self.ID, Name: addr.Name, Addr: addr.HostPort(), Version: cfg.Version,
		Disk: cfg.Dir != "", AllowFlush: cfg.AllowFlush, AllowFlushDB: cfg.AllowFlushDB, Policy: cfg.Policy,
	}
	if err := c.resume(rec, self); err != nil {
		c.stop()
		c.network.transport.Close()
		return nil, err
	}
	return c, nil
}

// assemble wires the parts together, each after those it uses.
func assemble(cfg Config, seeds []Address) *Cluster {
	ctx, stop := context.WithCancel(context.Background())
	c := &Cluster{
		log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)), data: cfg.Data,
		heartbeat: min(cmp.Or(cfg.Heartbeat, maxHeartbeat), maxHeartbeat),
		raft:      &server{}, wake: concurrent.NewSignal(),
		behind: concurrent.NewSignal(), stop: stop,
	}
	c.notices = &notices{log: c.log, open: map[string]notice{}}
	c.ledger = newLedger(cfg.Dir, cfg.Data, c.log)
	c.network = newNetwork(ctx, c.ledger, c.notices, c.raft)
	c.network.atlas.now.Store(&Sites{own: cfg.Site, members: map[string]string{}, Changed: make(chan struct{})})
	folder := &folder{ledger: c.ledger, notices: c.notices, raft: c.raft, log: c.log}
	c.peers = newPeers(c.network, folder, c.wake, cfg.HoldLevel)
	c.steward = newSteward(c.peers, c.log)
	c.gate = newGate(cfg.HoldLevel, c.steward, c.log)
	c.life = &lifecycle{network: c.network, steward: c.steward, gate: c.gate, folder: folder, log: c.log, wake: c.wake, seeds: newSeeds(seeds, c.network)}
	c.life.electionTime = cfg.ElectionTime
	c.life.rejoin.Store(cfg.Rejoin)
	c.joiner = newJoiner(c.life, c.peers)

	c.network.neighbours = c.life
	c.network.refresh = c.peers.refresh
	c.ledger.onMembers = func() {
		c.network.prune()
		c.wake.Raise()
	}
	return c
}

// resume takes up the place that rec describes, now running as self.
func (c *Cluster) resume(rec record, self raftfsm.Member) error {
	before := rec.Self
	if !rec.joined() {
		// An id that never joined is not worth keeping, and a copy may share it.
		self.ID = NewID()
	}
	rec.Self = self
	c.ledger.load(rec)
	if rec.joined() && before.Addr != self.Addr && c.network.answers(c.network.ctx, before.Addr, self.ID) {
		return fmt.Errorf("%s is a copy of the data directory of %s, which is running at %s; %s",
			c.ledger.dir, before.Name, before.Addr, copyWayOut)
	}
	if self == before {
		return nil // so that a node can start on a full disk
	}
	return c.ledger.save()
}

// Start begins to serve the cluster port, once the handlers are registered. A
// node that is in a cluster, or needs nobody else to found one, has joined when
// Start returns.
func (c *Cluster) Start() error {
	if err := c.life.start(); err != nil {
		return err
	}
	if err := c.data.RaiseLevel(c.Level()); err != nil {
		return err
	}
	c.network.transport.Start()
	// Hear of a flush or a removal that was missed before clients are let in.
	ctx, cancel := context.WithTimeout(c.network.ctx, firstSurveyTimeout)
	defer cancel()
	c.peers.survey(ctx)
	c.loop.Go(func() { c.run(c.network.ctx) })
	c.loop.Go(func() { c.askWhenBehind(c.network.ctx) })
	return nil
}

// Close stops the control plane within seconds, quorum or not. A memory-only
// member tries to leave the cluster first, since it can never come back.
func (c *Cluster) Close() error {
	var err error
	c.closing.Do(func() {
		c.life.rejoin.Store(false)
		c.leave()
		c.stop()
		c.loop.Wait()
		err = c.life.close()
		c.network.transport.Close()
		if err := c.ledger.sync(); err != nil {
			c.log.Warn("cannot save the control state; the next start catches up from the Raft log", "error", err)
		}
	})
	return err
}

// Address is the advertised address, with the port and name that were picked.
func (c *Cluster) Address() Address { return c.addr }

// View returns the current view. It costs one atomic load.
func (c *Cluster) View() *View { return c.ledger.view.Load() }

// SetSecrets replaces the cluster secrets, and closes only the connections
// that rest on one that was withdrawn.
func (c *Cluster) SetSecrets(secrets [][]byte) error { return c.network.transport.SetSecrets(secrets) }

// Block cuts the links to the nodes with these names, and mends all others.
func (c *Cluster) Block(names []string) { c.network.transport.Block(names) }

// Traffic returns the bytes that have crossed the cluster port.
func (c *Cluster) Traffic() (sent, received int64) { return c.network.transport.Traffic() }
