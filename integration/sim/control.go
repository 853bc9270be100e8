package sim

import (
	"fmt"
	"strconv"

	"github.com/sluicedb/sluice/raftfsm"
)

// control stands in for Raft: one order of committed entries, which each node
// feeds to the real state machine at its own pace.
type control struct {
	log   []entry
	epoch uint64 // worked out here, not by the state machine
	retry *raftfsm.Command
}

type entry struct {
	command raftfsm.Command
	epoch   uint64 // that must follow from it
}

func (c *control) commit(command raftfsm.Command) { c.log = append(c.log, entry{command, c.epoch}) }

// found starts the cluster.
func (r *run) found() {
	for i := range r.plan.nodes {
		r.nodes = append(r.nodes, r.newNode(i))
	}
	founder := r.nodes[0]
	founder.member = raftfsm.Member{ID: "0", Name: founder.name, AllowFlush: true}
	state := raftfsm.Founded("sim", founder.member, 0)
	r.control.commit(raftfsm.Command{Found: &state})
	for _, n := range r.nodes {
		n.restart()
	}
}

// proposeFlush commits a flush, the retry of an old one, or one that a member vetoes.
func (n *node) proposeFlush() {
	c := &n.control
	flush := raftfsm.Command{Request: fmt.Sprint("flush-", len(c.log)), Flush: &raftfsm.Flush{}}
	switch {
	case c.retry != nil && n.chance(0.25):
		c.commit(*c.retry)
	case n.chance(0.25):
		unwilling := n.member
		unwilling.AllowFlush = false
		flush.Flush.Live = []raftfsm.Member{unwilling}
		c.commit(flush)
		c.commit(raftfsm.Command{Update: &raftfsm.Update{Members: []raftfsm.Member{n.member}}})
		n.tally[vetoedFlushes]++
	default:
		c.epoch, c.retry = c.epoch+1, &flush
		c.commit(flush)
		n.tally[flushes]++
		n.logf("commits a flush: epoch %d", c.epoch)
	}
}

// resumeControl loads the control state of a new process. Entries then come again
// from the first. A node with no state joins as a new member, and serves nobody
// until it has applied that.
func (n *node) resumeControl() bool {
	n.state = n.saved.state
	if n.state.Index > 0 {
		return n.up()
	}
	old := n.member.ID
	n.member = raftfsm.Member{ID: strconv.Itoa(len(n.control.log)), Name: n.name, AllowFlush: true}
	n.control.commit(raftfsm.Command{Join: &raftfsm.Join{Member: n.member, Replaces: []string{old}}})
	for n.up() && n.entries < len(n.control.log) {
		n.applyEntry()
	}
	if !n.up() {
		return false
	}
	n.saved.state = n.state
	for _, peer := range n.nodes {
		if peer != n && peer.up() {
			peer.receiver.RemovePeer(n.name)
			peer.receiver.AddPeer(n.name, n.name)
			peer.survived("replacing a member", nil)
		}
	}
	return true
}

func (n *node) applyEntry() {
	if n.entries < len(n.control.log) {
		n.entries++
		if uint64(n.entries) <= n.state.Index {
			n.tally[replayedEntries]++
		}
		n.state, _ = n.state.Apply(uint64(n.entries), n.control.log[n.entries-1].command)
	} else if n.db.Epoch() >= n.state.Epoch { // or else a full disk held a flush up
		return
	}
	if want := n.control.log[n.state.Index-1].epoch; n.state.Epoch != want {
		n.fail(Flush, "%s is in epoch %d after entry %d, not %d", n.name, n.state.Epoch, n.state.Index, want)
	}
	if want, based := n.beginnings[n.state.Epoch]; based && n.state.Beginning != want {
		n.fail(Flush, "%s knows the beginning %+v, not %+v", n.name, n.state.Beginning, want)
	}
	err := n.advance(n.state.Epoch)
	if !n.survived("a flush", err) {
		return
	}
	if n.saved.state.Index > 0 && n.chance(0.3) {
		n.saved.state = n.state
	}
	flushed := n.db != n.store.DB()
	n.observe()
	if flushed {
		n.afterLoss()
	}
}

// adopt takes an epoch from a peer. It runs inside the product, so it only notes a failure.
func (n *node) adopt(epoch uint64) {
	n.tally[adoptedEpochs]++
	if err := n.advance(epoch); err != nil && !n.halted() && !n.excuses(err) {
		n.fail(Health, "%s cannot adopt epoch %d: %v", n.name, epoch, err)
	}
}

func (n *node) advance(epoch uint64) (err error) {
	if live := n.store.DB(); live.Epoch() >= epoch { // a replay, which the store must ignore by itself
		if _, err = n.store.Advance(epoch, false); n.store.DB() != live {
			n.fail(Flush, "%s was in epoch %d, and flushed again for epoch %d", n.name, live.Epoch(), epoch)
		}
		return err
	}
	n.observe()
	old, next := n.holding(), holding{epoch: epoch}
	if b, based := n.beginnings[epoch]; based {
		next.writes, err = n.advanceFrom(b)
	} else {
		_, err = n.store.Advance(epoch, false)
	}
	if err != nil || n.halted() {
		return err
	}
	has := n.writesIn(n.store.DB().Vector())
	if id, lost := has.Lacks(next.writes); lost {
		n.fail(Durability, "%s began epoch %d without %s", n.name, epoch, n.describeWrite(id))
	}
	n.checkFlushed(old)
	n.saved.promise(next, true)
	return nil
}
