package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// RepairReport is what Repair found and did.
type RepairReport struct {
	Epoch    uint64
	Damage   []string // each thing that cannot be read; empty if the data is sound
	Lost     bool     // some of the data could not be saved
	Gone     []string // what is known of that
	Keys     int64    // that are saved
	Original string   // the folder that keeps the damaged files
}

// Repair rebuilds the damaged data of a stopped node from all that can be read of it, and
// keeps the originals. A dry run changes no data, and so counts no keys. It can be killed
// at any point, and run again.
//
// The loss must not spread. A missing entry whose dot the vector covers reads as a delete to
// every peer, backup and DR copy that still holds it. So the new vector claims only the writes
// whose whole effect was saved, and the other entries move to origins that nobody has seen.
func Repair(opts Options, dryRun bool) (_ RepairReport, err error) {
	s, err := newStore(opts)
	if err != nil {
		return RepairReport{}, err
	}
	defer func() { err = errors.Join(err, s.closeFiles()) }()
	s.witness, err = openWitness(s.opts.World.FS, s.opts.Dir)
	if err != nil {
		return RepairReport{}, err
	}
	found, err := s.findEpoch()
	if err != nil {
		return RepairReport{}, err
	}
	job := rebuild{store: s, finding: finding{Seen: found.seen}, source: epochDir(s.opts.Dir, found.epoch)}
	if begun := s.aside.repairing(found.epoch); begun != nil {
		job.finding, job.source = *begun, s.aside.repairingDir(found.epoch)
	} else if found.damage != nil {
		job.Cause = found.damage.Error()
	}
	job.remains, err = surveyRemains(s.opts.World, job.source, job.Seen)
	if err != nil {
		return RepairReport{}, err
	}
	report, err := job.assess()
	if err != nil || dryRun || len(report.Damage) == 0 {
		return report, err
	}
	job.Cause = report.Damage[0]
	report.Keys, err = job.build()
	if err != nil {
		return report, fmt.Errorf("cannot write the repaired data, and the damaged files are as they were: %w", err)
	}
	report.Original, err = job.install()
	return report, err
}

// rebuild is one run of Repair.
type rebuild struct {
	finding
	store   *Store
	source  string
	remains *remains
}

// assess says what is damaged, by the rules of a start, and what that costs.
func (j *rebuild) assess() (RepairReport, error) {
	left, report := j.remains, RepairReport{Epoch: j.Seen.Epoch}
	if j.Cause != "" {
		report.Damage = append(report.Damage, j.Cause)
	}
	for _, loss := range left.rowLosses {
		report.Damage = append(report.Damage, loss.Error())
	}
	for _, spool := range left.spoolLosses {
		report.Damage = append(report.Damage, spool+", a state transfer from a peer, is damaged or missing")
	}
	start, err := wal.Check(left.log.fs, filepath.Join(j.source, "log"), j.Seen.known(left.stored))
	if err == nil && len(left.rowLosses) == 0 {
		err = logReachesRows(j.source, start, left.stored)
	}
	if err != nil && !isDamage(err) {
		return report, err
	} else if err != nil && err.Error() != j.Cause {
		report.Damage = append(report.Damage, err.Error())
	}
	if len(report.Damage) == 0 && len(left.gaps) == 0 && left.disordered {
		report.Damage = append(report.Damage, filepath.Join(j.source, "log")+" holds a frame that does not follow from what came before it")
	}
	if len(report.Damage) == 0 || left.complete() {
		return report, nil
	}
	report.Lost = true
	report.Gone, err = j.gone()
	return report, err
}

// gone describes the loss. The names of lost keys went with them, so it gives times and sizes.
func (j *rebuild) gone() (gone []string, err error) {
	left := j.remains
	if !left.rows.Whole && (len(left.rowLosses) > 0 || len(left.gaps) > 0 && left.gaps[0].From == 0) {
		gone = append(gone, "the keys in the rows that cannot be read, unless the log still held them; such a key may also show an older value")
	}
	before, after := make([]crdt.Time, len(left.gaps)), make([]crdt.Time, len(left.gaps))
	_, err = left.log.each(func(record salvagedRecord) error {
		for i, gap := range left.gaps {
			if record.frame != nil && record.position < gap.From {
				before[i] = record.frame.Time
			} else if record.frame != nil && after[i] == 0 {
				after[i] = record.frame.Time
			}
		}
		return nil
	})
	for i, gap := range left.gaps {
		trimmed := gap.From == 0 && gap.File == "" && left.rows.State != nil && gap.To <= left.rows.State.Position
		if trimmed || gap.To <= left.stored.Position {
			continue
		}
		size := humanize.IBytes(gap.To - max(gap.From, left.stored.Position))
		gone = append(gone, "the writes and deletes in "+size+" of the log"+between(before[i], after[i]))
	}
	if len(left.spoolLosses) > 0 {
		gone = append(gone, "what was unreadable of a state transfer, which the peer that sent it has")
	}
	if len(gone) == 0 {
		gone = append(gone, "the last writes, which never reached the log")
	}
	return gone, err
}

func between(before, after crdt.Time) (text string) {
	const layout = "2006-01-02T15:04:05.000Z"
	if before != 0 {
		text += ", made after " + time.UnixMilli(before.UnixMilli()).UTC().Format(layout)
	}
	switch {
	case after != 0 && before != 0:
		text += " and before " + time.UnixMilli(after.UnixMilli()+1).UTC().Format(layout)
	case after != 0:
		text += ", made before " + time.UnixMilli(after.UnixMilli()+1).UTC().Format(layout)
	}
	return text
}

// build makes the new epoch in a Store of its own, and returns the number of its keys.
func (j *rebuild) build() (keys int64, err error) {
	opts, world := j.store.opts, *j.store.opts.World
	world.real = false // it needs no lock, reserve or upkeep
	opts.Dir, opts.World, opts.InitialFormat = j.store.aside.path(rebuildingName), &world, j.store.Format()
	if err := errors.Join(world.FS.RemoveAll(opts.Dir), world.FS.Mkdir(dataDir(j.store.opts.Dir)), world.FS.Mkdir(opts.Dir)); err != nil {
		return 0, err
	}
	staging, err := Open(opts)
	if err != nil {
		return 0, err
	}
	_, err = staging.Advance(j.Seen.Epoch, false)
	if err == nil {
		err = j.fill(staging.DB())
	}
	keys = staging.DB().Keys()
	err = errors.Join(err, staging.Close())
	if err != nil {
		return 0, errors.Join(err, world.FS.RemoveAll(opts.Dir))
	}
	return keys, nil
}

func (j *rebuild) fill(db *DB) error {
	left := j.remains
	// A moved dot keeps its sequence, by which counters order their steps.
	salt := crdt.Origin(max(db.NewID(), 1))
	vector := left.exact.Clone()
	for _, dot := range left.vector.Beyond(left.exact) {
		vector.Advance(crdt.Dot{Origin: dot.Origin ^ salt, Seq: dot.Seq})
	}
	err := left.eachEntry(func(id crdt.KeyID, e crdt.Entry) error {
		origin, moved := e.Dot.Origin, !left.exact.Has(e.Dot)
		if moved {
			e.Dot.Origin ^= salt
		}
		return db.putSalvaged(id, e, func(d crdt.Dot) bool { return d.Origin == origin^salt || moved && d.Origin == origin })
	})
	if err != nil {
		return err
	}
	db.mu.Lock()
	db.seq.Resume(vector, left.clock)
	db.unlogged = vector
	db.wipes.mayHold(vector)
	db.mu.Unlock()
	if err := db.checkpoints.catchUp(); err != nil || left.complete() {
		return err
	}
	return db.outdateStreams()
}

// putSalvaged adds an entry to the cache without logging it. See crdt.Key.AddLatest for rival.
func (db *DB) putSalvaged(id crdt.KeyID, e crdt.Entry, rival func(crdt.Dot) bool) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.checkpoints.makeRoom(); err != nil {
		return err
	}
	p, err := db.loader.findToChange(id)
	if err != nil {
		return err
	}
	const overhead = 48 // of a dot and three lengths, at most
	add := func(k *crdt.Key, _ crdt.Journal) { k.AddLatest(e, rival) }
	if k := db.cache.Key(&p); k.Resident() {
		db.cache.Edit(&p, k, len(e.Member)+len(e.Payload)+overhead, add)
		return nil
	}
	return db.revise(&p, 0, func(k *crdt.Key) []crdt.Guard { add(k, nil); return nil })
}

// install puts the new epoch in the old one's place, and returns where the old one is kept.
// Until the last step a start finds an unfinished repair, and another run begins from the same source.
func (j *rebuild) install() (original string, err error) {
	s, epoch := j.store, j.Seen.Epoch
	fsys, staging := s.opts.World.FS, s.aside.path(rebuildingName)
	if err := s.beginRepair(j.finding); err != nil {
		return "", err
	}
	if err := fsys.Rename(epochDir(staging, epoch), epochDir(s.opts.Dir, epoch)); err != nil {
		return "", err
	}
	if err := errors.Join(fsys.SyncDir(dataDir(s.opts.Dir)), fsys.SyncDir(dataDir(staging)), fsys.SyncDir(s.opts.Dir)); err != nil {
		return "", err
	}
	if err := fsys.RemoveAll(staging); err != nil {
		return "", err
	}
	return s.aside.finish(originalPrefix, !j.remains.complete())
}
