package ordering

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/integration/internal/simdisk"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// node is one machine, which outlives the processes that run on it.
type node struct {
	*run
	id       string
	site     int
	disk     *simdisk.Disk
	skew     time.Duration
	snapshot int // the index that its Raft snapshot has reached
	logged   int // the entries that its Raft log has been sent, which outlast a crash

	downUntil, cutUntil, pausedUntil, mutedUntil time.Duration

	*process // nil while it is down
}

// process is all that a crash takes.
type process struct {
	store    *storage.Store
	replica  *replication.Replica
	receiver *replication.Receiver
	senders  map[string]*replication.Sender
	nextTick time.Time

	applied  int
	state    *raftfsm.State
	believes string // who leads

	docket   *decision.Docket
	decider  *decision.Decider
	caller   *decision.Caller
	linkTo   string
	link     int            // counts the connections to a decider
	trial    *storage.Trial // the latest
	results  []result       // of the jobs that have run in it
	errands  []func() (done bool)
	securing map[string]bool
	asked    uint64   // the id of the latest reservation that it has asked for
	grants   []*grant // of that one
	granted  *grant   // by this node, until it has ended

	calls     []*call
	waits     []*wait
	decidedAt time.Duration // when the latest call that was decided began
}

func (r *run) found(size, sites int) {
	var members []raftfsm.Member
	for i := range size {
		n := &node{run: r, id: fmt.Sprint("n", i), site: i % sites, snapshot: 1, skew: oneOf(r, 0, 0, time.Hour, -time.Hour)}
		n.disk = simdisk.New(r.random, n.id)
		r.nodes, members = append(r.nodes, n), append(members, raftfsm.Member{ID: n.id, Name: n.id, AllowFlush: true})
	}
	state := raftfsm.Founded("sim", members[0], 0)
	state.Members, state.Voters = members, nil
	for _, m := range members {
		state.Voters = append(state.Voters, m.ID)
	}
	r.raft.commit(entry{command: &raftfsm.Command{Found: &state}})
	r.history.flush()
}

func (n *node) up() bool     { return n.process != nil }
func (n *node) cut() bool    { return n.elapsed < n.cutUntil }
func (n *node) paused() bool { return n.elapsed < n.pausedUntil }

func (n *node) db() *storage.DB { return n.store.DB() }

func (n *node) start() {
	n.logf("%s starts", n.id)
	quiet := slog.New(slog.DiscardHandler)
	store, err := storage.Open(storage.Options{
		Dir: "/" + n.id, CacheSize: oneOf[int64](n.run, 1<<10, 1<<20), LogRetention: oneOf[int64](n.run, 512, 1<<20, 1<<20), Log: quiet,
		World: &storage.World{
			FS: n.disk, OpenRows: n.disk.OpenRows, Now: func() time.Time { return n.now().Add(n.skew) }, Random: n.random.Uint64, StepBytes: 2 << 10, Work: 1 << 14,
		},
	})
	if err != nil {
		n.fail("recovery: %s cannot start: %v", n.id, err)
		return
	}
	n.process = &process{store: store, senders: map[string]*replication.Sender{}, securing: map[string]bool{}}
	n.replica = &replication.Replica{Store: store, Heartbeat: 10 * n.pace, Log: quiet, Adopt: n.adopt, Limiter: replication.NewLimiter(2, 1<<30)}
	n.replica.Rounds.Patience = 15 * n.pace
	n.receiver = n.replica.NewReceiver(func(id string, m replication.Message) { n.replicate(n.node(id), m) })
	n.docket, n.decider = decision.NewDocket(n.lead), decision.NewDecider(n.id, store, patience/2, n.lead, world{n})
	n.caller = decision.NewCaller(n.random.Uint64()|1, patience, n.sendRequest)
	n.history.changeLeaders()
	n.jump(n.snapshot)

	var near []string
	for _, peer := range n.nodes {
		if peer != n && peer.site == n.site {
			near = append(near, peer.id)
		}
	}
	n.replica.Rounds.SetPeers(near, func(string) func() { return func() {} }) // each turn runs the Senders anyway
	for _, peer := range n.nodes {
		if peer != n {
			n.receiver.AddPeer(peer.id, peer.id)
		}
		if peer != n && peer.up() {
			n.connect(peer)
			peer.connect(n)
		}
	}
}

// connect gives n a new connection on which peer serves it.
func (n *node) connect(peer *node) {
	if old := peer.senders[n.id]; old != nil {
		old.Close()
	}
	peer.senders[n.id] = peer.replica.NewSender(n.id, n.id)
	n.receiver.SetConnected(peer.id, true)
}

func (n *node) stop(losePower bool, until time.Duration) {
	n.downUntil = until
	if !n.up() {
		return
	}
	n.logf("%s stops; power lost: %t", n.id, losePower)
	n.process = nil
	n.history.changeLeaders()
	if losePower {
		n.tally["power losses"]++
		n.disk.LosePower()
	} else {
		n.tally["kills"]++
	}
	n.disk.Resume()
	for _, peer := range n.nodes {
		if peer.up() && peer.linkTo == n.id {
			n.network.breakLink(n.run, peer)
		}
		if peer.up() {
			peer.forgetWaitsFor(n)
		}
	}
}

func (n *node) adopt(epoch uint64) {
	_, err := n.store.Advance(epoch, false)
	n.check(err)
}

func (n *node) turn(busy bool) {
	if !n.up() && n.elapsed >= n.downUntil {
		n.start()
	}
	if !n.up() || n.paused() || n.failure != "" {
		return
	}
	n.follow()
	if n.chance(0.8) {
		n.decide()
	}
	n.tendGrant()
	if busy && n.chance(n.callRate) {
		n.act()
	}
	n.tendCalls()
	n.tendWaits()
	n.serve()
	switch db := n.db(); {
	case db.Merging():
		_, err := db.StepMerge()
		n.check(err)
	case n.chance(0.02):
		n.check(db.Sync())
	case n.chance(0.05):
		_, err := db.StepCheckpoint()
		n.check(err)
		n.check(n.store.Tidy())
	}
}

func (n *node) serve() {
	if !n.now().Before(n.nextTick) {
		n.nextTick, _ = n.receiver.Tick(n.now())
	}
	for _, peer := range n.nodes {
		for left := 8; left > 0 && n.senders[peer.id] != nil; left-- {
			m, ok, _ := n.senders[peer.id].Next(n.now())
			if !ok {
				break
			}
			n.replicate(peer, m)
		}
	}
}

// decide is one turn of ordering's seat.
func (n *node) decide() {
	errands := n.errands
	n.errands = nil
	for _, errand := range errands {
		if !errand() {
			n.errands = append(n.errands, errand)
		}
	}
	n.check(n.docket.Drain(n.db()))
	n.decider.Step(n.now(), decision.Facts{State: n.state, Leading: n.believes == n.id})
}

// world implements decision.World.
type world struct{ *node }

func (w world) TakeOver(takeover raftfsm.Takeover) {
	w.raft.propose(w.node, entry{command: &raftfsm.Command{Takeover: &takeover}}, nil, nil)
}

func (w world) Propose(batch *raftfsm.Batch) {
	sent, err := raftfsm.DecodeBatch(batch.Encode())
	w.check(err)
	var reserved *reservedBatch
	if f, err := crdt.PeekFrame(sent.Frame); err == nil {
		w.tally["narrowed batches"] += count(f.First.Seq == 1 && !f.Deps.Covers(w.trial.Seen()))
		reserved = &reservedBatch{f.First, crdt.Frontier{Epoch: f.Epoch, Vector: w.trial.Seen()}, w.grants}
	}
	w.raft.propose(w.node, entry{batch: sent}, w.results, reserved)
}

func (w world) Hurry() {
	if w.chance(0.2) {
		w.receiver.Hurry()
		w.nextTick = time.Time{}
	}
}

func (w world) reaches(peer *node) bool {
	return peer == w.node || peer.up() && !peer.paused() && !peer.cut() && !w.cut()
}

func (w world) Secure(id string, need crdt.Frontier) {
	if w.securing[id] {
		return
	}
	w.securing[id] = true
	peer, deadline := w.node.node(id), w.elapsed+patience
	w.errands = append(w.errands, func() bool {
		has := w.reaches(peer) && peer.db().Frontier().Covers(need)
		if has {
			w.tally["secured writes"]++
			w.check(peer.db().Sync())
			w.decider.Secured(id, need)
		} else if w.reaches(peer) {
			world{peer}.Hurry()
		}
		w.securing[id] = !has && w.elapsed < deadline
		return !w.securing[id]
	})
}

// Gather succeeds once every member has what any had at its start, as replicas.Sync does.
func (w world) Gather() {
	var all crdt.Frontier
	present, deadline := true, w.elapsed+10*time.Second
	for _, peer := range w.nodes {
		present = present && w.reaches(peer)
		if present {
			all.Join(peer.db().Frontier())
		}
	}
	w.errands = append(w.errands, func() bool {
		done := present
		for _, peer := range w.nodes {
			// A member that reaches the decider has read Raft's log, and applied its Docket, long before the next gathering.
			done = done && w.reaches(peer) && peer.db().Frontier().Covers(all) && peer.applied >= w.applied
		}
		if !done && present && w.elapsed < deadline {
			return false
		}
		w.decider.Gathered(w.now(), done)
		return true
	})
}
