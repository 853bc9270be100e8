package sim

import (
	"github.com/sluicedb/sluice/integration/internal/simdisk"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// ending is how a process stops, and what becomes of its disk.
type ending = event

const (
	kill      ending = kills
	powerLoss ending = powerLosses
	cleanStop ending = cleanStops
	wipe      ending = wipes
	rollback  ending = rollbacks
)

// backup is a disk as it once was.
type backup struct {
	image simdisk.Image
	saved durable
}

// crash ends the process now, or at one of its next I/O calls.
func (n *node) crash(how ending) {
	if n.disk == nil || n.chance(0.3) {
		n.stop(how)
		return
	}
	n.fate = how
	n.disk.HaltAfter(n.random.IntN(oneOf(n.run, 4, 30)))
}

func (n *node) shutDown() {
	held := n.holding()
	err := n.store.Close()
	if !n.survived("stopping", err) {
		return
	}
	if err == nil {
		n.saved.promise(held, true)
	}
	n.stop(cleanStop)
}

func (n *node) stop(how ending) {
	if n.disk == nil {
		how = wipe
	}
	n.logf("stops: %s", eventNames[how])
	n.tally[how]++
	if n.merge != nil {
		n.tally[midMergeCrashes]++
	}
	if n.session != nil {
		n.session.Unlock()
	}
	n.closeSenders()
	n.process, n.downUntil = process{}, n.elapsed+n.duration(n.plan.outage)
	for _, peer := range n.nodes {
		if peer.up() && n.chance(0.5) { // or it takes the silence for a slow link
			peer.disconnect(n)
		}
	}
	switch {
	case n.disk == nil:
		n.saved = durable{}
	case how == powerLoss:
		n.disk.LosePower()
		n.saved.logged = n.saved.synced
	case how == wipe:
		n.restore(n.blank)
	case how == rollback:
		n.restore(n.backup)
	}
	if n.disk != nil {
		n.disk.Resume()
	}
}

func (n *node) restore(b backup) {
	n.disk.Restore(b.image)
	n.saved = b.saved
	n.mendDisk()
}

func (n *node) takeBackup() {
	n.logf("has its disk copied")
	n.backup = backup{n.disk.Image(), n.saved}
	n.backup.saved.synced = n.saved.logged
}

func (n *node) restart() {
	n.logf("starts")
	if n.disk != nil && n.chance(n.plan.relapseRate) {
		n.fate = oneOf(n.run, kill, powerLoss)
		n.disk.HaltAfter(n.random.IntN(oneOf(n.run, 20, 100)))
	}
	store, err := storage.Open(n.opts)
	if n.halted() {
		n.tally[recoveryCrashes]++
		n.stop(n.fate)
		return
	}
	if n.excuses(err) && !n.diskIsSound() {
		n.downUntil = n.faultyUntil
		return
	}
	if err != nil {
		n.fail(Recovery, "%s cannot start: %v", n.name, err)
		return
	}
	n.stores = append(n.stores, store)
	store.FollowLevel(n.atLevel2)
	store.Continue(store.DB().Epoch(), startOf(n.beginnings[store.DB().Epoch()]))
	n.process = process{store: store, session: store.NewSession(), senders: make([]*replication.Sender, len(n.nodes))}
	n.replica = &replication.Replica{
		Store: store, Heartbeat: n.plan.heartbeat, Log: n.opts.Log, Adopt: n.adopt,
		Limiter: replication.NewLimiter(oneOf(n.run, 1, 2), oneOf[int64](n.run, 256<<10, 1<<30)),
	}
	n.receiver = n.replica.NewReceiver(n.ask)
	n.observe()
	n.checkKept("a restart")
	if !n.resumeControl() {
		return
	}
	for _, peer := range n.nodes {
		if peer != n {
			n.receiver.AddPeer(peer.name, peer.name)
			n.connect(peer)
			peer.connect(n)
		}
	}
	n.afterLoss()
}

// forget is a clean boot within the process. A real memory-only node first waits
// for a peer to have its writes. This one does not, as if that peer were then lost.
func (n *node) forget() {
	n.logf("forgets")
	held, err := n.holding(), n.store.Reload()
	if err != nil {
		n.logf("cannot forget: %v", err)
	}
	if !n.survived("a forget", err) || n.store.DB() == n.db {
		return
	}
	if err != nil { // it may have no data until the disk works again, and must then have all of it
		n.mendDisk()
		if !n.survived("opening the data again", n.store.Reopen()) {
			return
		}
	}
	n.tally[forgets]++
	if n.disk != nil {
		n.saved.promise(held, true)
	} else {
		n.saved.logged, n.batch = holding{epoch: held.epoch}, nil
	}
	n.observe()
	n.checkKept("a forget")
	n.afterLoss()
}

// afterLoss tries a node that may have just lost state with what was meant for its former self.
func (n *node) afterLoss() {
	for _, peer := range n.nodes {
		if peer != n && n.chance(n.plan.echoRate) {
			n.echo(peer)
		}
	}
	if n.chance(0.5) {
		n.audit()
	}
}

// heal ends the node's faults.
func (n *node) heal() {
	n.downUntil, n.faultyUntil = 0, 0
	if n.disk != nil {
		n.disk.Resume()
		n.mendDisk()
	}
	for i := range n.links {
		n.links[i].cutUntil, n.links[i].stalledUntil = 0, 0
	}
	if n.up() && n.batch != nil {
		n.commit()
	}
}
