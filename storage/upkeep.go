package storage

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// With a tiny --log-retention every write wakes the upkeep, so a job rests between runs.
const upkeepRest = 25 * time.Millisecond

// upkeep is the Store's background work.
type upkeep struct {
	wakeTidy       concurrent.Signal
	wakeCheckpoint concurrent.Signal
	wakeCompaction concurrent.Signal
	wakeWarming    concurrent.Signal
	stop           chan struct{}
	running        sync.WaitGroup

	savedAt          atomic.Int64 // see LastSave; in Unix seconds
	checkpointWanted atomic.Bool  // see RequestCheckpoint
}

func newUpkeep() upkeep {
	return upkeep{
		wakeTidy: concurrent.NewSignal(), wakeCheckpoint: concurrent.NewSignal(), wakeCompaction: concurrent.NewSignal(),
		wakeWarming: concurrent.NewSignal(), stop: make(chan struct{}),
	}
}

// startUpkeep gives each job its own goroutine, so that a long checkpoint delays no sync.
func (s *Store) startUpkeep() {
	s.every(250*time.Millisecond, s.wakeTidy, "cannot tidy the log", s.tidyAfterGrace)
	s.every(500*time.Millisecond, nil, "cannot repack a large key", s.Repack)
	s.every(500*time.Millisecond, nil, "cannot defragment the cache", s.defragment)
	s.every(250*time.Millisecond, nil, "cannot remove the keys of a FLUSHDB", func() error { return s.paced(s.DB().StepWipe) })
	if s.opts.durable() {
		s.every(time.Second, nil, "cannot sync the log", s.Save)
		s.every(time.Second, nil, "cannot open the data again", s.Reopen)
		s.every(lookEvery, nil, "writes are refused until the storage is back", s.CheckFiles)
		s.every(250*time.Millisecond, s.wakeCheckpoint, "a checkpoint is stalled", s.checkpointIfDue)
		s.every(time.Second, s.wakeCompaction, "cannot compact the rows", s.compactRows)
		s.every(scrubPause, nil, "cannot check the rows", s.scrubRows)
		s.every(time.Second, s.wakeWarming, "cannot read the keys into the cache", func() error { return s.paced(s.DB().StepWarm) })
		s.every(250*time.Millisecond, nil, "cannot store a kept epoch", func() error { return s.paced(s.StepImages) })
	}
}

// Save makes all that has been applied survive power loss: it syncs the log, and then the
// record of how far that is synced. A Store with a disk does so each second by itself.
func (s *Store) Save() error {
	began := time.Now()
	if err := s.DB().Sync(); err != nil {
		return err
	}
	err := errors.Join(s.witness.persist(), s.shelf.sync())
	if err == nil {
		s.savedAt.Store(began.Unix())
	}
	return err
}

// LastSave returns the Unix second at which the last Save to succeed began, or zero.
func (s *Store) LastSave() int64 { return s.savedAt.Load() }

// RequestCheckpoint has a Store with a disk take a checkpoint in the background, although none may be due.
func (s *Store) RequestCheckpoint() {
	s.checkpointWanted.Store(true)
	s.wakeCheckpoint.Raise()
}

// CheckpointRequested reports whether the checkpoint of RequestCheckpoint has yet to finish.
func (s *Store) CheckpointRequested() bool { return s.checkpointWanted.Load() }

func (s *Store) stopUpkeep() {
	close(s.stop)
	s.running.Wait()
}

// every runs a job each period and when woken. It logs the first of a run of failures.
func (s *Store) every(period time.Duration, wake concurrent.Signal, failure string, job func() error) {
	s.running.Go(func() {
		tick := time.NewTicker(period)
		defer tick.Stop()
		for failing, woken := false, wake; ; {
			select {
			case <-s.stop:
				return
			case <-tick.C:
			case <-woken:
			}
			db, err := s.DB(), job()
			if err != nil && db.ended() {
				err = nil
			}
			if err != nil && !failing {
				s.opts.Log.Error(failure, "error", err)
			}
			failing, woken = err != nil, wake
			if failing {
				woken = nil // retry on the tick alone, not on each write
			}
			s.rest(upkeepRest)
		}
	})
}

func (s *Store) rest(d time.Duration) {
	select {
	case <-s.stop:
	case <-time.After(d):
	}
}

func (s *Store) checkpointIfDue() error {
	db := s.DB()
	wanted := s.checkpointWanted.Load()
	for done := !wanted && !db.checkpoints.running() && !db.checkpoints.due(); !done; {
		var err error
		began := time.Now()
		done, err = db.StepCheckpoint()
		if err != nil {
			return err
		}
		if rest := db.checkpoints.restAfter(time.Since(began)); rest > 0 && !done {
			s.rest(rest)
			done = !db.checkpoints.running() // a writer or a snapshot may have finished it
		}
	}
	if wanted {
		s.checkpointWanted.Store(false)
	}
	return nil
}

// paced runs the steps of a job, and rests for as long as they take. That leaves clients the lock for at least half the time.
func (s *Store) paced(step func() (done bool, err error)) error {
	for {
		began := time.Now()
		if done, err := step(); done || err != nil {
			return err
		}
		select {
		case <-s.stop:
			return nil
		case <-time.After(min(time.Since(began), maxRest)):
		}
	}
}

// Repack tightens the memory of a large key that has been written much, and not since the last call.
// It may not run beside itself.
func (s *Store) Repack() error {
	db := s.DB()
	db.mu.Lock()
	defer db.mu.Unlock()
	for done := !db.cache.ChooseRepack(); !done && db.stopped == nil; {
		began := time.Now()
		done = db.cache.Repack()
		db.mu.Unlock()
		s.rest(time.Since(began))
		db.mu.Lock()
	}
	return nil
}

// defragment gives back the memory that lies unused among small keys, if there is much.
func (s *Store) defragment() error {
	db := s.DB()
	db.mu.Lock()
	walk := db.cache.StartDefragmenting()
	db.mu.Unlock()
	if walk == nil {
		return nil
	}
	return s.paced(func() (done bool, err error) {
		db.mu.Lock()
		defer db.mu.Unlock()
		return db.stopped != nil || db.cache.Defragment(walk), nil
	})
}

// Tidy removes the old epochs, the images and the log that nobody needs.
func (s *Store) Tidy() error {
	s.stager.expire()
	s.shelf.expire()
	err := s.collect()
	for s.shelf.giveWay() {
		err = errors.Join(err, s.collect())
	}
	if s.opts.durable() {
		s.disk.tend()
	}
	db := s.DB()
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	return errors.Join(err, db.writer.retry(), db.trimmer.tidy())
}
