package ordering

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/raftfsm"
)

// raft stands in for hashicorp/raft, and promises no more than that does: one order of committed entries, to
// which only the leader of a majority can add. A node may go on believing that it leads, an entry may linger on
// its way into the log, and one that was reported as failed may be committed all the same.
type raft struct {
	log       []entry
	leader    *node // nil during an election
	proposals []*proposal
}

// entry is a committed command or batch, and the state after it.
type entry struct {
	command *raftfsm.Command
	batch   *raftfsm.Batch
	after   raftfsm.State
	outcome raftfsm.Outcome
}

// proposal is an entry on its way.
type proposal struct {
	entry
	by       *process
	from     *node
	results  []result       // of a batch
	reserved *reservedBatch // nil unless it is a batch that has written
	appendAt time.Duration
	index    int  // once it is committed
	told     bool // its Decider has heard of an outcome
}

func (l *raft) state() raftfsm.State { return l.log[len(l.log)-1].after }

func (l *raft) commit(e entry) entry {
	var before raftfsm.State
	if len(l.log) > 0 {
		before = l.state()
	}
	if index := uint64(len(l.log) + 1); e.batch != nil {
		e.after, e.outcome = before.Decide(index, e.batch)
	} else {
		e.after, e.outcome = before.Apply(index, *e.command)
	}
	l.log = append(l.log, e)
	return e
}

func (l *raft) flush(r *run) {
	l.commit(entry{command: &raftfsm.Command{Flush: &raftfsm.Flush{}}})
	r.history.flush()
	r.tally["flushes"]++
	r.logf("a flush is committed")
}

// majority returns the nodes that can reach each other, if they are most of them.
func (r *run) majority() []*node {
	able := slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return !n.up() || n.cut() || n.paused() })
	if len(able) <= len(r.nodes)/2 {
		return nil
	}
	return able
}

func (l *raft) elect(r *run) {
	l.leader = nil
	if able := r.majority(); able != nil {
		l.leader = oneOf(r, able...)
		r.logf("%s is elected", l.leader.id)
	}
}

func (l *raft) propose(n *node, e entry, results []result, reserved *reservedBatch) {
	p := &proposal{entry: e, by: n.process, from: n, results: results, reserved: reserved, appendAt: n.elapsed + n.duration(n.latency)}
	if n.lossRate > 0 && n.chance(0.1) {
		p.appendAt += n.duration(100 * n.pace)
	}
	l.proposals = append(l.proposals, p)
}

func (l *raft) turn(r *run) {
	leads := slices.Contains(r.majority(), l.leader)
	if !leads && r.chance(0.1) {
		l.elect(r)
	}
	l.proposals = slices.DeleteFunc(l.proposals, func(p *proposal) bool {
		alive, due := p.from.process == p.by, r.elapsed >= p.appendAt
		// A follower that has the entry can commit it after its proposer has died or been deposed, but only before anything else.
		inherited := !leads && l.leader == p.from && r.chance(0.3)
		if p.index == 0 && due && (leads && alive && l.leader == p.from || inherited) {
			l.accept(r, p)
		}
		lost := p.index == 0 && due && l.leader != p.from
		switch {
		case !alive:
			return due
		case p.from.paused() || p.told:
		case p.index > 0 && p.from.applied >= p.index:
			p.tell(p.outcome.Rejection == "")
		case lost || p.from.believes != p.from.id || r.lossRate > 0 && r.chance(0.02):
			p.tell(false)
		}
		return p.told && (p.index > 0 || lost)
	})
}

func (p *proposal) tell(accepted bool) {
	if !accepted && p.index > 0 && p.outcome.Rejection == "" {
		p.from.tally["commits taken for failures"]++
	}
	p.told = true
	p.by.decider.Proposed(accepted)
}

func (l *raft) accept(r *run, p *proposal) {
	p.entry = l.commit(p.entry)
	p.index = len(l.log)
	holders := r.majority()
	if !slices.Contains(holders, p.from) { // the entry was inherited, so it had reached the others before the fault
		holders = r.nodes
	}
	for _, n := range holders {
		if n.logged == p.index-1 {
			n.logged = p.index
		}
	}
	r.logf("entry %d of %s is committed: batch=%t results=%v %s", p.index, p.from.id, p.batch != nil, p.results, p.outcome.Rejection)
	switch {
	case p.batch == nil && p.after.Decisions.AbandonedAt != 0:
		r.fail("durability: %s gave decisions up, though no disk was lost", p.from.id)
	case p.batch == nil:
		r.tally["terms"]++
	case p.outcome.Rejection != "":
		r.tally["deposed batches"]++
	default:
		r.history.commit(r, p.results)
		if p.reserved != nil {
			l.checkLead(r)
			r.history.batches = append(r.history.batches, *p.reserved)
		}
	}
}

// checkLead follows the commit of a frame. It fails if the earlier ones that no majority has applied are more than a Docket keeps.
func (l *raft) checkLead(r *run) {
	ahead := 0
	for _, e := range slices.Backward(l.log[:len(l.log)-1]) {
		if e.batch == nil || len(e.batch.Frame) == 0 || e.outcome.Rejection != "" {
			continue
		}
		frame, holders := decision.Frontier(e.batch.Last), 0
		for _, n := range r.nodes {
			holders += count(!n.up() || n.db().Epoch() > frame.Epoch || n.db().Frontier().Covers(frame)) // one that is down may have it
		}
		if frame.Epoch < l.state().Epoch || holders > len(r.nodes)/2 {
			break
		}
		ahead += len(e.batch.Frame)
	}
	if ahead > r.lead {
		r.fail("lead: the decider is %d bytes ahead of a majority's data, and may be %d", ahead, r.lead)
	}
}

// follow has a node learn a little more of the log, and of who leads.
func (n *node) follow() {
	l := &n.raft
	hears := l.leader != nil && l.leader.up() && !n.cut() && !l.leader.cut() && !l.leader.paused()
	switch {
	case !hears && n.chance(0.05):
		n.believe("")
	case hears && (n.believes != l.leader.id && n.chance(0.5)):
		n.believe(l.leader.id)
	}
	if !hears {
		return
	}
	if snapshot := l.leader.snapshot; n.logged < snapshot { // a leader sends its snapshot only for entries that the follower's log lacks
		n.tally["jumps"]++
		n.logf("%s is sent the snapshot of entry %d, with %d logged and %d applied", n.id, snapshot, n.logged, n.applied)
		n.jump(snapshot)
	}
	for n.applied < len(l.log) && n.chance(0.7) {
		e := l.log[n.applied]
		n.applied, n.state = n.applied+1, &e.after
		n.adopt(e.after.Epoch)
		if e.outcome.Rejection == "" && (e.batch != nil || e.command.Takeover != nil) {
			n.docket.Follow(e.after.Decisions, e.batch)
			n.caller.Follow(n.now(), e.after.Decisions, e.batch)
		}
	}
	n.logged = len(l.log)
	if n.chance(0.02) && n.secureLog() {
		n.snapshot = n.applied
	}
}

// secureLog is ordering's Secure, which comes before a snapshot.
func (n *node) secureLog() bool {
	need := decision.Frontier(n.state.Decisions.Last)
	if need.Epoch < n.db().Epoch() {
		return true
	}
	holders := 0
	for _, peer := range n.nodes {
		if (world{n}).reaches(peer) && peer.db().Frontier().Covers(need) {
			n.check(peer.db().Sync())
			holders++
		}
	}
	return holders > len(n.nodes)/2
}

func (n *node) believe(leader string) {
	if n.believes != leader {
		n.believes = leader
		n.history.changeLeaders()
		n.caller.SetLeader(leader)
		n.store.ReadIn(uint16(count(leader == n.id)))
	}
}

func (n *node) jump(index int) {
	n.applied, n.snapshot, n.state = index, index, &n.raft.log[index-1].after
	n.adopt(n.state.Epoch)
	n.caller.Skipped()
	n.docket.Follow(n.state.Decisions, nil)
	n.caller.Follow(n.now(), n.state.Decisions, nil)
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
