package sim

import (
	"time"

	"github.com/sluicedb/sluice/integration/internal/simdisk"
)

// fault strikes a node that is up.
type fault func(*node)

var faults = []fault{
	func(n *node) { n.crash(kill) },
	func(n *node) { n.crash(powerLoss) },
	func(n *node) { n.crash(wipe) },
	func(n *node) { n.crash(rollback) },
	(*node).shutDown,
	(*node).forget,
	(*node).jumpClock,
	(*node).fillDisk,
	(*node).failDisk,
	(*node).cutLink,
	(*node).isolate,
	(*node).stallLink,
	(*node).resetConnection,
	func(n *node) { n.echo(n.somePeer()) },
	(*node).proposeFlush,
	(*node).proposeUnflush,
	(*node).useFixture,
	(*node).useBackup,
}

// injectFault favours a node that is applying a transfer, a state that is short and delicate.
func (r *run) injectFault() {
	victim := pick(r, r.nodes)
	for _, n := range r.nodes {
		if n.merge != nil && r.chance(0.3) {
			victim = n
		}
	}
	if victim.up() {
		pick(r, r.plan.faults)(victim)
	}
}

// jumpClock moves the node's wall clock either way, or pauses the whole cluster.
func (n *node) jumpClock() {
	n.tally[clockJumps]++
	if n.chance(0.3) {
		n.elapsed += n.duration(10 * time.Second)
		return
	}
	span := oneOf(n.run, time.Second, time.Hour, 100*365*24*time.Hour)
	n.skew = n.duration(2*span) - span
	n.logf("has its clock off by %s", n.skew)
}

func (n *node) fillDisk() {
	if n.disk != nil {
		n.logf("runs short of disk")
		n.tally[fullDisks]++
		n.elapsed += 20 * time.Millisecond // a node trusts its last measurement for less than this
		n.disk.Free, n.faultyUntil, n.faulty = oneOf[int64](n.run, 0, 512<<10), n.until(), true
	}
}

// failDisk has some of the writes, syncs and changes of names fail, or all.
func (n *node) failDisk() {
	if n.disk != nil {
		n.tally[failingDisks]++
		n.disk.Failing, n.faultyUntil, n.faulty = oneOf(n.run, 0.03, 0.3, 1), n.until(), true
		n.logf("has %.0f%% of its file operations fail", 100*n.disk.Failing)
	}
}

// mendDisk gives the disk its room back, and ends its errors.
func (n *node) mendDisk() { n.disk.Free, n.disk.Failing = simdisk.Plenty, 0 }

func (n *node) diskIsSound() bool { return n.disk.Free == simdisk.Plenty && n.disk.Failing == 0 }

// until returns when a fault that begins now should end.
func (n *node) until() time.Duration { return n.elapsed + n.duration(2*n.plan.outage) }

func (n *node) somePeer() *node {
	return n.nodes[(n.index+1+n.random.IntN(len(n.nodes)-1))%len(n.nodes)]
}

// cut drops all that n sends to a peer. The other direction still works.
func (n *node) cut(to *node, until time.Duration) {
	n.logf("cannot reach %s until %.3f", to.name, until.Seconds())
	n.tally[cuts]++
	n.links[to.index].cutUntil = until
}

func (n *node) cutLink() { n.cut(n.somePeer(), n.until()) }

func (n *node) isolate() {
	until := n.until()
	for _, peer := range n.nodes {
		if peer != n {
			n.cut(peer, until)
			peer.cut(n, until)
		}
	}
}

// stallLink holds a link's messages, which then arrive in order, at whatever process is there.
func (n *node) stallLink() {
	to, until := n.somePeer(), n.until()
	n.logf("has its link to %s stalled until %.3f", to.name, until.Seconds())
	n.tally[stalls]++
	n.links[to.index].stalledUntil = until
}

func (n *node) resetConnection() {
	n.tally[reconnects]++
	n.connect(n.somePeer())
}
