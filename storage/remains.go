package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/badgerkv"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// remains is what can be read of a damaged epoch: every entry in its rows, log and
// spools that nothing readable removes. An entry that it lacks may have been deleted
// or lost, and only within exact can the two be told apart. It changes no file.
type remains struct {
	log salvagedLog
	logSummary

	// exact covers the writes of which the remains hold the whole effect. It grows from the
	// rows' vector if they are whole, and otherwise from nothing, by each record that follows from it.
	exact      crdt.Vector
	disordered bool // some frame does not follow

	rows      rows.Salvaged
	rowLosses []error
	stored    rows.State // zero unless the rows are whole

	removed     chunk.Dots
	cleared     map[string][]crdt.Clearing // by encoded key
	wiped       rows.Wiped
	transfers   map[uint64]salvagedTransfer // by position in the log
	spoolLosses []string
}

// salvagedTransfer is a transfer that the rows do not hold yet.
type salvagedTransfer struct {
	old    crdt.Vector // what was known to be there before it
	vector crdt.Vector // the sender's; nil if live is incomplete
	live   chunk.Dots
}

// surveyRemains reads a damaged epoch's folder, and keeps in memory only sets of dots.
func surveyRemains(world *World, dir string, seen sighting) (_ *remains, err error) {
	r := &remains{
		log:     salvagedLog{world.FS, dir, seen},
		removed: chunk.Dots{}, cleared: map[string][]crdt.Clearing{}, transfers: map[uint64]salvagedTransfer{},
	}
	var inRows crdt.Vector
	err = r.eachRow(func(_ crdt.KeyID, e crdt.Entry) error { inRows.Advance(e.Dot); return nil })
	if err != nil {
		return nil, err
	}
	if r.rows.Whole && r.rows.State != nil {
		r.stored = *r.rows.State
	}
	r.exact = r.stored.Vector.Clone()
	r.logSummary, err = r.log.each(r.survey)
	if err != nil {
		return nil, err
	}
	r.vector.Join(inRows)
	if state := r.rows.State; state != nil {
		r.vector.Join(state.Vector)
		r.clock = max(r.clock, state.Clock)
		for database, seen := range &state.Wiped {
			r.wiped[database].Join(seen)
		}
	}
	return r, nil
}

func (r *remains) survey(record salvagedRecord) error {
	if f := record.frame; f != nil {
		for e := range f.Edits {
			r.noteRemovals(e)
		}
		if f.Ready(r.exact) {
			r.exact.Advance(f.Last())
		}
		r.disordered = r.disordered || !r.exact.Has(f.Last())
		return nil
	}
	t := record.transfer
	if r.exact.Covers(t.Vector) {
		return nil
	}
	found := salvagedTransfer{old: r.exact.Clone(), live: chunk.Dots{}}
	whole, err := r.log.eachChunk(t, func(kind chunk.Kind, body []byte) error {
		if kind == chunk.Live {
			return found.live.Fill(body)
		}
		return nil
	})
	if whole {
		found.vector = t.Vector
	} else if r.rows.State == nil || record.position >= r.rows.State.Position { // an earlier spool was removed on purpose
		r.spoolLosses = append(r.spoolLosses, filepath.Join(r.log.dir, spoolName(t.spoolID)))
	}
	if whole && r.exact.Covers(t.Base) {
		r.exact.Join(t.Vector)
	}
	r.transfers[record.position] = found
	return err
}

func (r *remains) noteRemovals(e crdt.Edit) {
	if e.IsWipe() {
		r.wiped[e.Key.Space.DB()].Join(e.Wiped())
		return
	}
	for dot := range e.Removed {
		r.removed.Add(dot)
	}
	for clearing := range e.Clearings {
		key := string(e.Key.Append(nil))
		r.cleared[key] = append(slices.DeleteFunc(r.cleared[key], clearing.Includes), clearing)
	}
}

// complete reports whether the remains hold everything that the epoch did.
func (r *remains) complete() bool { return !r.unsure && r.exact.Covers(r.vector) }

func (r *remains) deleted(id crdt.KeyID, e crdt.Entry) bool {
	for _, t := range r.transfers {
		if t.vector.Has(e.Dot) && !t.live.Has(e.Dot) {
			return true
		}
	}
	return r.removed.Has(e.Dot) || r.wiped.In(id.Space).Has(e.Dot) ||
		slices.ContainsFunc(r.cleared[string(id.Append(nil))], func(c crdt.Clearing) bool { return c.Takes(e) })
}

// eachEntry visits the entries that survive, in no useful order, and some of them twice.
func (r *remains) eachEntry(visit func(crdt.KeyID, crdt.Entry) error) error {
	// unless passes over the entries that an earlier source has already spoken for.
	unless := func(known crdt.Vector) func(crdt.KeyID, crdt.Entry) error {
		return func(id crdt.KeyID, e crdt.Entry) error {
			if known.Has(e.Dot) || r.deleted(id, e) {
				return nil
			}
			return visit(id, e)
		}
	}
	var fromLogAlone crdt.Vector // rows that are not whole may be stale
	if !r.rows.Whole {
		fromLogAlone = r.exact
	}
	if err := r.eachRow(unless(fromLogAlone)); err != nil {
		return err
	}
	logged := unless(r.stored.Vector)
	_, err := r.log.each(func(record salvagedRecord) error {
		if record.frame != nil {
			return eachAdded(record.frame, logged)
		}
		if t, needed := r.transfers[record.position]; needed {
			return r.eachSpooled(record.transfer, unless(t.old))
		}
		return nil
	})
	return err
}

func eachAdded(f *crdt.Frame, visit func(crdt.KeyID, crdt.Entry) error) error {
	for edit := range f.Edits {
		for e := range edit.Added {
			if err := visit(edit.Key, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *remains) eachSpooled(t *loggedTransfer, visit func(crdt.KeyID, crdt.Entry) error) error {
	_, err := r.log.eachChunk(t, func(kind chunk.Kind, body []byte) error {
		for pieces := codec.NewReader(body); kind == chunk.Keys && pieces.More(); {
			piece := chunk.ReadPiece(&pieces)
			for entries := codec.NewReader(piece.Entries); entries.More(); {
				if err := visit(piece.Key, crdt.ReadEntry(&entries)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// eachRow visits the entries in the rows that can be read, and notes how whole those are.
func (r *remains) eachRow(visit func(crdt.KeyID, crdt.Entry) error) error {
	dir := filepath.Join(r.log.dir, "rows")
	if there, err := exists(r.log.fs, dir); err != nil || !there {
		return err
	}
	tables, err := badgerkv.Salvage(badgerkv.OS{}, dir)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", dir, err)
	}
	defer tables.Close()
	r.rows, err = rows.Salvage(tables, visit)
	r.rowLosses = slices.Clone(tables.Losses())
	if r.rows.BadRows > 0 {
		r.rowLosses = append(r.rowLosses, fmt.Errorf("%s holds %d rows that fail their checks", dir, r.rows.BadRows))
	}
	if !r.rows.Whole && len(r.rowLosses) == 0 {
		r.rowLosses = append(r.rowLosses, errors.New(dir+" has rows that are lost or stale"))
	}
	return err
}
