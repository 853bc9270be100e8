package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// images is what the run knows of the data from which its epochs can begin.
type images struct {
	beginnings map[uint64]raftfsm.Beginning // of the epochs that did not begin empty, worked out here
	made       map[string]oracle.Writes     // all that any node has put into each fixture or restore
	fixture    raftfsm.Source               // the latest, or zero
	export     *exported                    // the latest backup, or nil
}

// exported is a snapshot, as a backup holds it.
type exported struct {
	storage.Transfer
	chunks [][]byte
	writes oracle.Writes
}

// admits reports whether a write may be in an epoch.
func (r *run) admits(epoch uint64, id int) bool {
	b, based := r.beginnings[epoch]
	switch {
	case r.writes[id].epoch == epoch:
		return true
	case !based:
		return false
	case b.Source.Merges && r.admits(epoch-1, id):
		return true
	case b.Source.Kind != raftfsm.FromKept:
		made := r.made[b.Source.Image()]
		return made.Has(id)
	}
	kept, _ := strconv.ParseUint(b.Source.ID, 10, 64) // the run wrote it
	return r.admits(kept, id)
}

// keeps reports whether an epoch must hold all that a node had in another, from which the node came to it.
func (r *run) keeps(epoch, from uint64) bool {
	b := r.beginnings[epoch]
	return epoch == from || b.Source.Merges && from >= b.Since || b.Source.Image() == storage.KeptName(from)
}

// proposeUnflush brings back a recent epoch, which some nodes or none may have kept.
func (n *node) proposeUnflush() {
	if epoch := n.control.epoch; epoch > 0 {
		kept := epoch - 1 - n.random.Uint64N(min(epoch, oneOf[uint64](n.run, 1, 1, 3)))
		n.begin(raftfsm.Source{Kind: raftfsm.FromKept, ID: strconv.FormatUint(kept, 10), Merges: n.chance(0.7)}, unflushes)
	} else {
		n.proposeFlush()
	}
}

// useFixture saves one on the nodes that can, or resets the cluster to the last.
func (n *node) useFixture() {
	if n.fixture != (raftfsm.Source{}) && n.chance(0.7) {
		n.begin(n.fixture, fixtureLoads)
		return
	}
	if !n.atLevel2() {
		return
	}
	n.fixture = raftfsm.Fixture{ID: strconv.Itoa(len(n.control.log))}.Source()
	n.control.commit(raftfsm.Command{SetFixture: &raftfsm.SetFixture{Name: "seed", ID: n.fixture.ID}})
	n.eachNodeAtRisk(func(m *node) {
		m.logf("saves %s", n.fixture.Image())
		m.observe()
		n.made[n.fixture.Image()] = m.holding().writes.Union(n.made[n.fixture.Image()])
		image, err := m.store.SaveImage(n.fixture.Image())
		if m.survivedImage("saving a fixture", err) && !slices.Equal(image.Vector, m.vector) {
			m.fail(Flush, "%s saved a fixture at %x, and was at %x", m.name, image.Vector, m.vector)
		}
	})
}

// useBackup takes a snapshot, or restores the last beside the live data and switches to it.
func (n *node) useBackup() {
	if n.export == nil || n.chance(0.3) {
		n.takeExport()
		return
	}
	if !n.atLevel2() {
		return
	}
	source := raftfsm.Source{Kind: raftfsm.FromRestore, ID: strconv.Itoa(len(n.made)), Merges: n.chance(0.5)}
	n.made[source.Image()] = n.export.writes
	n.eachNodeAtRisk(func(m *node) {
		m.logf("builds %s", source.Image())
		m.survivedImage("building a restore", m.build(source.Image()))
	})
	if n.chance(0.8) { // or the command was interrupted
		n.begin(source, restores)
	}
}

func (n *node) takeExport() {
	n.logf("exports a backup")
	n.observe()
	x, err := n.db.Export(nil)
	if !n.survivedImage("an export", err) {
		return
	}
	defer x.Close()
	taken := &exported{Transfer: x.Transfer, writes: n.has}
	for chunk, _, err := x.Next(); n.survivedImage("an export", err); chunk, _, err = x.Next() {
		if chunk == nil {
			n.export = taken
			return
		}
		taken.chunks = append(taken.chunks, bytes.Clone(chunk))
	}
}

func (n *node) build(name string) error {
	maker, err := n.store.NewImage(name, n.export.Vector, n.export.Clock)
	for i := 0; i < len(n.export.chunks) && err == nil; i++ {
		err = maker.AddChunk(n.export.chunks[i])
	}
	for done := false; !done && err == nil; {
		done, err = maker.StepSnapshot()
	}
	if err == nil {
		_, err = maker.Finish()
	}
	if err != nil && maker != nil {
		maker.Abort()
	}
	return err
}

// survivedImage is survived for work that may be refused, and reports whether it was done.
func (n *node) survivedImage(what string, err error) bool {
	refused := errors.Is(err, storage.ErrBusy) || errors.Is(err, storage.ErrMerging) || n.disk == nil && errors.Is(err, storage.ErrOutOfMemory)
	if refused {
		n.survived(what, nil)
		return false
	}
	return n.survived(what, err) && err == nil
}

// eachNodeAtRisk has most of the nodes that are up do something, and has some of them die in the middle of it.
func (r *run) eachNodeAtRisk(work func(*node)) {
	for _, n := range r.nodes {
		if n.up() && r.chance(0.9) {
			n.riskCrash()
			work(n)
		}
	}
}

// riskCrash may end the process at any of the many I/O calls that work on an image takes.
func (n *node) riskCrash() {
	if n.disk != nil && n.chance(n.plan.imageCrashRate) {
		n.fate = oneOf(n.run, kill, powerLoss)
		n.disk.HaltAfter(n.random.IntN(oneOf(n.run, 10, 40, 150)))
	}
}

// begin has some nodes stage a source, and commits the epoch that begins from it.
func (n *node) begin(source raftfsm.Source, kind event) {
	if !n.atLevel2() {
		return
	}
	c := &n.control
	b := raftfsm.Beginning{Epoch: c.epoch + 1, Source: source, Since: c.epoch + 1}
	for source.Merges && b.Since > 0 && (b.Since == b.Epoch || n.beginnings[b.Since].Source.Merges) {
		b.Since--
	}
	n.eachNodeAtRisk(func(m *node) {
		m.logf("stages %s", source.Image())
		_, err := m.store.Prepare(context.Background(), startOf(b))
		m.survivedImage("staging", err)
		if m.up() {
			m.observe()
		}
	})
	c.epoch, n.beginnings[b.Epoch] = b.Epoch, b
	c.commit(raftfsm.Command{Flush: &raftfsm.Flush{Source: source}})
	n.tally[kind]++
	n.logf("commits %+v", b)
}

func startOf(b raftfsm.Beginning) storage.Start {
	return storage.Start{Image: b.Source.Image(), Merges: b.Source.Merges, Since: b.Since}
}

// advanceFrom switches to an epoch that begins with data, and returns the writes that the node must have in it.
func (n *node) advanceFrom(b raftfsm.Beginning) (owed oracle.Writes, err error) {
	if n.keeps(b.Epoch, n.store.DB().Epoch()) {
		owed = n.holding().writes
		n.tally[keptWrites]++
	}
	for _, image := range n.store.Images() {
		if image.Name == b.Source.Image() {
			owed = owed.Union(n.writesIn(image.Vector).Without(n.unlogged))
			n.tally[imagesUsed]++
		}
	}
	n.riskCrash()
	_, err = n.store.AdvanceFrom(b.Epoch, startOf(b), false)
	n.stuck = err != nil
	return owed, err
}

func (r *run) writesIn(vector crdt.Vector) (in oracle.Writes) {
	for id := range r.writes {
		if last := r.writes[id].last; last.Seq > 0 && vector.Has(last) {
			in.Add(id)
		}
	}
	return in
}

// checkFlushed holds a node to keeping all of the epoch that it has just left.
func (n *node) checkFlushed(old holding) {
	if n.faulty {
		n.unlogged = n.unlogged.Union(old.writes.Without(n.saved.logged.writes))
	}
	for _, image := range n.store.Images() {
		if kept := n.writesIn(image.Vector); image.Name == storage.KeptName(old.epoch) {
			if id, lost := kept.Lacks(old.writes); lost {
				n.fail(Flush, "%s keeps epoch %d without %s", n.name, old.epoch, n.describeWrite(id))
			}
		}
	}
}

// tendImages is the turn of the upkeep that settles kept epochs, and that reads the keys of one which has come back.
func (n *node) tendImages() {
	for left := oneOf(n.run, 1, 3, 20); left > 0 && n.up(); left-- {
		_, err := n.store.StepImages()
		if n.survived("settling an image", err) {
			_, err = n.store.DB().StepWarm()
			n.survived("warming", err)
		}
	}
}
