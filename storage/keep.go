package storage

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
)

// maxPastLogs bounds the ended epochs that are kept, each with open files.
const maxPastLogs = 1024

// keeping is the log that streams have yet to read.
type keeping struct {
	cursors atomic.Pointer[[]crdt.Frontier] // nil until Keep has been called

	pastMu   sync.Mutex
	past     []*pastLog // oldest first
	unsorted []string   // directories of old epochs, found at the start, that await the first Keep
}

// Keep says where the streams are. From each cursor on the log is kept, through
// flushes and restarts and on a full disk, so the caller must bound it.
func (s *Store) Keep(cursors []crdt.Frontier) {
	before := s.cursors.Swap(&cursors)
	s.pastMu.Lock()
	for _, dir := range s.unsorted {
		s.reopenPast(dir)
	}
	s.unsorted = nil
	s.dropPast(func(p *pastLog) bool { return !s.keeps(p.epoch) })
	s.pastMu.Unlock()
	if before != nil && len(cursors) < len(*before) {
		s.DB().trimmer.giveBack()
	}
}

// keeps reports whether a stream may have yet to finish an epoch.
func (s *Store) keeps(epoch uint64) bool {
	cursors := s.cursors.Load()
	if cursors == nil {
		return s.opts.AwaitKeep
	}
	return slices.ContainsFunc(*cursors, func(c crdt.Frontier) bool { return c.Epoch <= epoch })
}

// owes reports whether a stream may lack some of what lies before at.
func (s *Store) owes(at crdt.Frontier) bool {
	cursors := s.cursors.Load()
	if cursors == nil {
		return s.opts.AwaitKeep
	}
	return slices.ContainsFunc(*cursors, func(c crdt.Frontier) bool { return !c.Covers(at) })
}

// dropPast is called under pastMu.
func (s *Store) dropPast(unwanted func(*pastLog) bool) {
	s.past = slices.DeleteFunc(s.past, func(p *pastLog) bool {
		if p.shelved || !unwanted(p) {
			return false
		}
		s.throwAway(garbage{dir: p.dir, past: p})
		return true
	})
}

func (s *Store) dropAllPast() {
	s.pastMu.Lock()
	defer s.pastMu.Unlock()
	s.dropPast(func(*pastLog) bool { return true })
}

func (s *Store) closePast() (err error) {
	s.pastMu.Lock()
	defer s.pastMu.Unlock()
	for _, p := range s.past {
		err = errors.Join(err, p.log.Close())
	}
	s.past = nil
	return err
}

// Blame sets what a refusal for want of disk says about the streams. It may be empty.
func (s *Store) Blame(advice string) { s.disk.advice.Store(&advice) }

// FreeReserve gives up a little of the reserve if the disk is full, so that the
// control plane can write the entry that ends a stream.
func (s *Store) FreeReserve() {
	if s.opts.durable() {
		s.disk.secure()
	}
}
