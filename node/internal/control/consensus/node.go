// Package consensus runs raftfsm on hashicorp/raft, and owns Raft's files,
// timeouts and connections. Servers are addressed by node id alone, so network
// addresses may change freely. It may import raftfsm and the packages under internal.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicedb/sluice/raftfsm"
)

const (
	// DefaultElectionTimeout replaces a dead leader within two seconds, and still allows for a round trip of 300 ms.
	DefaultElectionTimeout = 500 * time.Millisecond

	cachedEntries   = 8
	rpcTimeout      = 5 * time.Second
	snapshotEvery   = 1024 // entries
	trailingEntries = 256
)

// ErrNotLeader means that nothing was proposed. After any other error from a
// change, its outcome is unknown.
var ErrNotLeader = errors.New("this node is not the leader")

// Config is what a Node needs. The callbacks run one at a time.
type Config struct {
	ID              string
	Log             *slog.Logger
	Dial            func(ctx context.Context, id string) (net.Conn, error)
	ElectionTimeout time.Duration // zero means the default
	Observer        Observer      // may be nil

	// Applied gets the state after each entry but a batch of decisions. A restart replays old ones.
	Applied func(raftfsm.State)
	// Halted reports a committed entry that this version cannot apply.
	Halted func(error)
}

// Node is one Raft server.
type Node struct {
	id      string
	raft    *raft.Raft
	store   *Store
	guard   guard
	machine *machine
	network *network
	closed  chan struct{}
	closing sync.Once

	compacting sync.Mutex // held while the log is given a shorter tail than usual
}

// Start runs a server on store, and takes ownership of it.
func Start(cfg Config, store *Store) (*Node, error) {
	cfg.Observer = cmp.Or[Observer](cfg.Observer, unobserved{})
	applied := cfg.Applied
	cfg.Applied = func(state raftfsm.State) {
		// The level has risen only after every member shut the earlier release out of its directory.
		if state.Level() >= raftfsm.Level2 {
			store.tailAllowed.Store(true)
		}
		applied(state)
	}
	electionTimeout, elected := cmp.Or(cfg.ElectionTimeout, DefaultElectionTimeout), make(chan bool)
	conf := raft.DefaultConfig()
	conf.NotifyCh = elected
	conf.LocalID = raft.ServerID(cfg.ID)
	conf.Logger = newLogger(cfg.Log)
	conf.HeartbeatTimeout = electionTimeout + 1 // see campaign
	conf.ElectionTimeout = electionTimeout + 1
	conf.LeaderLeaseTimeout = electionTimeout
	conf.SnapshotInterval = time.Second
	conf.SnapshotThreshold = snapshotEvery
	conf.TrailingLogs = trailingEntries
	conf.ShutdownOnRemove = false
	conf.NoLegacyTelemetry = true

	n := &Node{id: cfg.ID, store: store, machine: newMachine(cfg), network: newNetwork(cfg, conf.Logger), closed: make(chan struct{})}
	n.guard = guard{store: store, hangUp: n.network.streams.cancel, appended: n.network.noteAppend, leadsOthers: n.network.leadsOthers}
	cfg.Observer.Jump(raftfsm.Decisions{})
	go n.announceElections(elected, cfg.Observer)
	if err := n.startRaft(conf); err != nil {
		close(n.closed)
		return nil, errors.Join(fmt.Errorf("start Raft from %s: %w", store.name, err), n.network.Close(), store.Close())
	}
	n.network.node.Store(n)
	go n.network.relay(n.raft)
	if voters, _ := n.Servers(); slices.Equal(voters, []string{cfg.ID}) {
		if err := n.campaign(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	go n.compactBySize(n.network.streams.ctx)
	return n, nil
}

// announceElections runs until Close, which a failed server also needs: Raft waits for its news to be taken.
func (n *Node) announceElections(elected <-chan bool, to Observer) {
	for {
		select {
		case <-elected:
			to.Elected()
		case <-n.closed:
			return
		}
	}
}

// startRaft has a goroutine of its own, since the guard ends one that meets a failed store.
func (n *Node) startRaft(conf *raft.Config) (err error) {
	logs, err := raft.NewLogCache(cachedEntries, n.guard)
	if err != nil {
		return err
	}
	var starting sync.WaitGroup
	starting.Go(func() {
		n.raft, err = raft.NewRaft(conf, n.machine, logs, n.guard, snapshots{n.guard}, n.network)
	})
	starting.Wait()
	if n.raft == nil && err == nil {
		return n.store.failed()
	}
	return err
}

// campaign spares a lone voter the wait for a leader that cannot exist:
// lowering the heartbeat timeout fires the follower's timer at once.
func (n *Node) campaign() error {
	conf := n.raft.ReloadableConfig()
	conf.HeartbeatTimeout--
	return n.raft.ReloadConfig(conf)
}

// Close stops the server and closes its store.
func (n *Node) Close() error {
	stopped := n.raft.Shutdown()
	n.closing.Do(func() { close(n.closed) })
	// Raft waits for its calls before it closes the network, so end them first.
	return errors.Join(n.network.Close(), stopped.Error(), n.store.Close())
}

// Failure returns why the server has stopped by itself, if it has. Close it, and start another.
func (n *Node) Failure() error { return n.store.failed() }

// Serve hands Raft an inbound connection and waits until it is done with it.
func (n *Node) Serve(conn net.Conn) { n.network.streams.serve(conn) }

// State is the state after the last entry that this server applied.
func (n *Node) State() raftfsm.State { return *n.machine.state.Load() }

// SharedState is State without the copy. The caller does not change it.
func (n *Node) SharedState() *raftfsm.State { return n.machine.state.Load() }

// Leader is the id of the leader, or empty if none is known.
func (n *Node) Leader() string {
	_, id := n.raft.LeaderWithID()
	return string(id)
}

// Leading reports whether this server believes that it is the leader.
func (n *Node) Leading() bool { return n.raft.State() == raft.Leader && n.Failure() == nil }

// Elected signals when this server gains or loses the leadership.
func (n *Node) Elected() <-chan bool { return n.raft.LeaderCh() }

// Servers returns the sorted ids of the latest configuration, committed or not.
func (n *Node) Servers() (voters, all []string) {
	return serverIDs(n.raft.GetConfiguration().Configuration())
}

// Compacted reports whether a snapshot has replaced the start of the log.
func (n *Node) Compacted() bool {
	first, err := n.guard.FirstIndex()
	return err == nil && first != 1
}

// Propose commits a command and returns its outcome.
func (n *Node) Propose(ctx context.Context, cmd raftfsm.Command) (raftfsm.Outcome, error) {
	data, err := raftfsm.Encode(cmd)
	if err != nil {
		return raftfsm.Outcome{}, err
	}
	return n.commit(ctx, data)
}

// Result is the outcome of a command, and the state after it or a later one. The caller does not change that.
type Result struct {
	Outcome raftfsm.Outcome
	State   *raftfsm.State
}

// ProposeEarly is Propose, except that it may return while Config.Applied is still at work on the entry, and
// State does not show it yet. It does wait for an entry that is the state's Revision.
func (n *Node) ProposeEarly(ctx context.Context, cmd raftfsm.Command) (Result, error) {
	data, err := raftfsm.Encode(cmd)
	if err != nil {
		return Result{}, err
	}
	// Raft hands the leader's machine the very bytes that were proposed. A request's id would also match an earlier attempt.
	early, failure := make(chan Result, 2), make(chan error, 1)
	n.machine.early.Store(&data[0], early)
	go func() {
		defer n.machine.early.Delete(&data[0])
		if outcome, err := n.commit(ctx, data); err != nil {
			failure <- err
		} else {
			early <- Result{outcome, n.SharedState()}
		}
	}()
	select {
	case result := <-early:
		return result, nil
	case err := <-failure:
		return Result{}, err
	}
}

// Decide commits a batch of decisions and returns its outcome.
func (n *Node) Decide(ctx context.Context, batch *raftfsm.Batch) (raftfsm.Outcome, error) {
	return n.commit(ctx, batch.Encode())
}

func (n *Node) commit(ctx context.Context, data []byte) (raftfsm.Outcome, error) {
	future := n.raft.Apply(data, rpcTimeout)
	if err := n.await(ctx, future); err != nil {
		return raftfsm.Outcome{}, err
	}
	outcome, ok := future.Response().(raftfsm.Outcome)
	if !ok {
		return outcome, errors.New("the leader has stopped applying entries; see its log")
	}
	return outcome, nil
}

// Barrier proves the leadership, and waits until State holds all that is committed.
func (n *Node) Barrier(ctx context.Context) error { return n.await(ctx, n.raft.Barrier(rpcTimeout)) }

// Add makes id a server without a vote.
func (n *Node) Add(ctx context.Context, id string) error {
	return n.await(ctx, n.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, rpcTimeout))
}

// Promote gives id a vote, at once: it must have caught up.
func (n *Node) Promote(ctx context.Context, id string) error {
	return n.await(ctx, n.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, rpcTimeout))
}

// Demote takes away the vote of id.
func (n *Node) Demote(ctx context.Context, id string) error {
	return n.await(ctx, n.raft.DemoteVoter(raft.ServerID(id), 0, rpcTimeout))
}

// Drop takes id out of the configuration.
func (n *Node) Drop(ctx context.Context, id string) error {
	return n.await(ctx, n.raft.RemoveServer(raft.ServerID(id), 0, rpcTimeout))
}

// HandOver makes the voter id the leader.
func (n *Node) HandOver(ctx context.Context, id string) error {
	return n.await(ctx, n.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)))
}

// await gives a future a deadline, which Raft's own timeouts do not: they
// cover only the wait for its queue.
func (n *Node) await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-n.network.streams.ctx.Done():
		return raft.ErrRaftShutdown
	case err := <-done:
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) ||
			errors.Is(err, raft.ErrEnqueueTimeout) {
			return ErrNotLeader
		}
		return err
	}
}

func serverIDs(conf raft.Configuration) (voters, all []string) {
	for _, server := range conf.Servers {
		all = append(all, string(server.ID))
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	slices.Sort(voters)
	slices.Sort(all)
	return voters, all
}
