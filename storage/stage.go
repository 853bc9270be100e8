package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

const (
	// A stage that no epoch has begun from after this long is dropped.
	stageLife = 15 * time.Minute
	// A stage has caught up when a pass through the live log was no longer than this.
	caughtUp = 256 << 10
	// If writers keep ahead of it for so many passes, they wait for the rest at the switch.
	maxPasses = 16
	// They do so sooner if they have gained on it in so many passes, since each further one would only lengthen that wait.
	maxSetbacks = 2
)

// Start says what an epoch begins from.
type Start struct {
	Image string
	// Merges says that the epoch also keeps all the writes of those from Since on.
	Merges bool
	Since  uint64
}

// takesIn reports whether the epoch holds all of a DB. That may be the very one that other members have kept.
func (start Start) takesIn(live *DB) bool {
	return (start.Merges && live.epoch >= start.Since || start.Image == KeptName(live.epoch)) && live.store.Unfit() == nil
}

// TakesIn reports whether an epoch with that Start would hold all the data that the Store has now.
func (s *Store) TakesIn(start Start) bool { return start.takesIn(s.DB()) }

// Readiness is what a node has for an epoch that is about to begin.
type Readiness struct {
	HasImage bool `json:"has_image"`
	// MustFill is set if the node will show neither the data before the switch nor that after it, until its peers have filled it.
	MustFill bool `json:"must_fill"`
}

// stager holds the one stage that a Store may have.
type stager struct {
	store *Store

	mu     sync.Mutex // held for all work on the stage
	stage  *stage     // or nil
	closed bool
	// stranded is the epochs whose switch failed after their stage had taken the epoch's folder. A start
	// would open such a folder, so it must stay whole until there is a later one.
	stranded []uint64
}

// stage is the DB of the next epoch, which is made beside the live one while clients go on using that. It
// is a fork of an Image. If it is to keep the live DB's writes too, it follows that as a peer would.
type stage struct {
	image string
	db    *DB
	used  time.Time
	epoch uint64 // to which a switch has been tried, or zero

	live   *DB // nil unless it follows one
	tail   *Tail
	sealed *pastLog // once live has ended
}

// Prepare does the work of AdvanceFrom that can take long, and changes no data.
func (s *Store) Prepare(ctx context.Context, start Start) (Readiness, error) {
	s.stager.mu.Lock()
	defer s.stager.mu.Unlock()
	st, err := s.stager.prepare(ctx, start, s.DB())
	if err != nil {
		return Readiness{}, err
	}
	lacks := st.db.LacksImage()
	return Readiness{HasImage: !lacks, MustFill: st.live == nil && (lacks || start.Merges)}, nil
}

// prepare needs mu.
func (sg *stager) prepare(ctx context.Context, start Start, live *DB) (*stage, error) {
	if sg.closed {
		return nil, ErrClosed
	}
	if !start.takesIn(live) {
		live = nil
	}
	if st := sg.stage; st != nil && (st.image != start.Image || st.live != live || st.missedImage()) {
		sg.dropLocked()
	}
	if sg.stage == nil {
		db, err := sg.forkImage(start.Image, live)
		if err != nil {
			return nil, err
		}
		sg.stage = &stage{image: start.Image, db: db, live: live}
	}
	st := sg.stage
	if live != nil && st.sealed == nil {
		if err := st.catchUp(ctx); err != nil {
			sg.dropLocked()
			return nil, err
		}
	}
	st.used = sg.store.opts.World.Now()
	return st, nil
}

// missedImage reports whether the node has got the stage's image since the stage was made without it. A node
// that is behind with its flushes can be asked to prepare for an unflush of an epoch that it has yet to keep.
func (st *stage) missedImage() bool {
	return !st.begun() && st.db.LacksImage() && st.db.store.shelf.find(st.image) != nil
}

// forkImage returns an empty DB if the node lacks the image.
func (sg *stager) forkImage(name string, live *DB) (*DB, error) {
	s := sg.store
	dir := filepath.Join(dataDir(s.opts.Dir), fmt.Sprintf("%s%016x", stagePrefix, s.opts.World.Random()))
	if img := s.shelf.find(name); img != nil {
		db, err := img.fork(dir)
		s.shelf.noteFailure(img, err)
		if !errors.Is(err, ErrDamaged) && !errors.Is(err, errNoImage) {
			return db, err
		}
	}
	db := newOffstage(s, dir)
	db.lacking.Store(live == nil || name != KeptName(live.epoch))
	return db, s.disk.retry(func() error { return db.fs.Mkdir(dir) })
}

func (sg *stager) drop() {
	sg.mu.Lock()
	defer sg.mu.Unlock()
	sg.dropLocked()
}

func (sg *stager) dropLocked() {
	st := sg.stage
	if st == nil {
		return
	}
	sg.stage = nil
	if st.tail != nil {
		st.tail.Close()
	}
	if st.db.offstage {
		st.db.discard()
	} else {
		st.db.closeOffstage()
		sg.stranded = append(sg.stranded, st.db.epoch)
	}
}

// begun reports whether a switch to the stage has gone so far that only this stage can finish it.
func (st *stage) begun() bool { return st.sealed != nil || !st.db.offstage }

// dropSuperseded lets go of what failed switches have left, once the Store is in a later epoch. It needs mu.
func (sg *stager) dropSuperseded() {
	s := sg.store
	epoch := s.DB().epoch
	if st := sg.stage; st != nil && st.begun() && st.epoch < epoch {
		sg.dropLocked()
	}
	sg.stranded = slices.DeleteFunc(sg.stranded, func(stranded uint64) bool {
		if stranded < epoch {
			s.throwAway(garbage{dir: epochDir(s.opts.Dir, stranded)})
		}
		return stranded < epoch
	})
}

// expire drops a stage that will not be used. It does not wait for one that is being worked on.
func (sg *stager) expire() {
	if !sg.mu.TryLock() {
		return
	}
	defer sg.mu.Unlock()
	sg.dropSuperseded()
	st, s := sg.stage, sg.store
	if st == nil || st.begun() { // that switch is tried again
		return
	}
	if s.opts.World.Now().Sub(st.used).Abs() > stageLife || st.live != nil && st.live != s.DB() {
		sg.dropLocked()
	}
}

// Unstage drops what Prepare has made of an Image, unless a switch to it has begun.
func (s *Store) Unstage(image string) {
	s.stager.dropUnused(func(st *stage) bool { return st.image == image })
}

// dropUnused spares a stage to which a switch has begun, since only that one can finish it.
func (sg *stager) dropUnused(unwanted func(*stage) bool) {
	sg.mu.Lock()
	defer sg.mu.Unlock()
	sg.dropSuperseded()
	if st := sg.stage; st != nil && unwanted(st) && !st.begun() {
		sg.dropLocked()
	}
}

func (sg *stager) close() {
	sg.mu.Lock()
	defer sg.mu.Unlock()
	sg.closed = true
	sg.dropLocked()
}

// catchUp applies all but the last few of the live DB's writes.
func (st *stage) catchUp(ctx context.Context) error {
	live := st.live
	if st.tail == nil {
		st.tail = live.Tail()
	}
	for pass, setbacks := 0, 0; pass < maxPasses && setbacks < maxSetbacks; pass++ {
		have := st.db.Vector()
		st.tail.Hold(have)
		if err := cmp.Or(live.finishMerge(ctx), live.WriteLog()); err != nil {
			return err
		}
		if !st.tail.Rewind(have) {
			if err := st.transfer(ctx, have); err != nil && !errors.Is(err, ErrMerging) {
				return err
			}
			continue
		}
		length := st.tail.End() - st.tail.Position()
		err := st.applyLog(ctx)
		if err == nil && length <= caughtUp {
			break
		} else if err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
		if left := st.tail.End() - st.tail.Position(); err == nil && left > length {
			setbacks++
		}
	}
	return st.db.Sync()
}

// transfer brings what the live DB's log no longer holds.
func (st *stage) transfer(ctx context.Context, have crdt.Vector) error {
	x, err := st.live.Export(have)
	if err != nil {
		return err
	}
	x.Epoch = st.db.epoch
	if err := st.db.importAll(x); err != nil {
		return err
	}
	defer st.db.lacking.Store(st.db.LacksImage())
	return st.db.finishMerge(ctx)
}

// applyLog goes as far as the live log reaches at the call. It fails with errOvertaken at a frame that rests on a state transfer.
func (st *stage) applyLog(ctx context.Context) error {
	for end := st.tail.End(); st.tail.Position() < end; {
		encoded, _, err := st.tail.Next()
		if err = cmp.Or(err, ctx.Err()); err != nil || encoded == nil {
			return err
		}
		if err := st.db.applyOffstage(encoded); err != nil {
			return err
		}
	}
	return st.db.WriteLog()
}

// applyOffstage applies and logs a frame, and does the upkeep that nobody else does for such a DB. It
// fails with errOvertaken if the frame needs others that the DB lacks.
func (db *DB) applyOffstage(encoded []byte) error {
	f, err := crdt.DecodeFrame(encoded)
	if err != nil {
		return err
	}
	outcome, err := db.Apply(&f, encoded)
	if err != nil || outcome == Early {
		return cmp.Or(err, errOvertaken)
	}
	db.mu.Lock()
	queued, stored := db.seq.Unlogged(), db.checkpoints.stored.Position
	db.mu.Unlock()
	if queued < db.opts.World.StepBytes/4 {
		return nil
	}
	if err := db.WriteLog(); err != nil {
		return err
	}
	const maxBacklog = 4 // times checkpointEvery: the log after which an offstage DB takes a checkpoint
	if db.opts.durable() && int64(db.log.Written()-stored) > maxBacklog*db.opts.checkpointEvery() {
		if err := db.checkpoints.catchUp(); err != nil {
			return err
		}
	}
	return db.withFiles(db.trimmer.tidy)
}

// takeOver ends the live DB, and applies the last of its writes. After a failure it can be called again.
func (st *stage) takeOver() error {
	live := st.live
	for try := 0; st.sealed == nil; try++ {
		have := st.db.Vector()
		logHasTheRest := func() bool {
			_, reaches := live.history.marks.seek(have)
			return reaches && live.merge == nil && have.Covers(live.unlogged)
		}
		switch {
		case live.endIf(logHasTheRest, func() { st.sealed, _ = live.sealLog() }):
			if st.sealed == nil {
				return ErrEnded
			}
		case try == maxPasses:
			return ErrMerging
		default:
			if err := st.catchUp(context.Background()); err != nil {
				return err
			}
		}
	}
	live.writer.mu.Lock()
	err := live.writer.write(nil) // in case sealLog could not
	live.writer.mu.Unlock()
	if err != nil {
		return err
	}
	st.tail.Rewind(st.db.Vector())
	if err := st.applyLog(context.Background()); err != nil {
		return err
	}
	if live.StreamsOutdated() {
		return st.db.outdateStreams()
	}
	return nil
}

// commit gives the stage's folder the name of an epoch, which is the switch. After a failure it can be called again.
func (st *stage) commit(epoch uint64) (*DB, error) {
	db, s := st.db, st.db.store
	if db.epoch != epoch || db.offstage {
		err := db.Sync()
		if err == nil && s.opts.durable() {
			err = s.disk.retry(func() error { return db.fs.Rename(db.dir, epochDir(s.opts.Dir, epoch)) })
		}
		if err != nil {
			return nil, err
		}
		db.enter(epoch)
	}
	return db, s.makeEpoch(epoch)
}
