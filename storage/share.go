package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// Commands that only read hold DB.mu together, and so run on several processors at once.
//
// They get their keys through a cache.Reader, which changes nothing that another can see. Whatever else a
// command turns out to need, such as a cold key, more than its budget or the lock to itself, abandons it. Its
// caller then runs it in the usual way. So no command has to be written for sharing, or can be wrong under it.

// sharing is a Session's state while it holds DB.mu with others.
type sharing struct {
	holds   bool      // the lock, until Session.Unlock
	running bool      // a command, in Session.Share
	now     crdt.Time // zero until Session.Now is called under this hold
	reader  *cache.Reader
}

// Share tries to run a command that writes nothing, beside those of other Sessions. The command sees its
// keys at one instant, as an atomic step does. If done is false, it may have been run in part, and err is nil.
func (s *Session) Share(run func() error) (done bool, err error) {
	// Under a policy that evicts, even a read writes down that it has used its keys.
	if s.locked || s.drafting != nil || s.store == nil || s.store.eviction.on {
		return false, nil
	}
	s.beginShare()
	if db := s.db; db.stopped != nil || db.merge != nil || db.wipes.count > 0 { // a key may need work before it is read
		return false, nil
	}
	s.sharing.running = true
	err = s.withinBudget(run)
	s.sharing.running = false
	if err != nil && errors.Is(err, ErrSlow) {
		return false, nil
	}
	return true, err
}

func (s *Session) beginShare() {
	if s.worked > s.store.opts.World.Work { // many brief commands make a long wait for a writer too
		s.Unlock()
	}
	if s.sharing.holds {
		return
	}
	if s.sharing.reader == nil {
		s.sharing.reader = new(cache.Reader)
	}
	s.follow()
	s.db.mu.RLock()
	s.sharing.holds, s.sharing.now = true, 0
	s.beginHold()
}

// endShare abandons the command if one is running, since that would go on to use its keys without the lock.
func (s *Session) endShare() {
	if s.sharing.running {
		rows.Abandon(ErrSlow)
	}
	s.sharing.reader.Clear()
	s.seen, s.sharing.holds = s.db.seq.Changes(), false
	s.db.mu.RUnlock()
}

func (s *Session) peek(id crdt.KeyID) (*crdt.Key, error) {
	if k := s.db.cache.Peek(s.sharing.reader, id, s.budget); k != nil {
		return k, nil
	}
	return nil, ErrSlow
}

func (s *Session) sharedNow() crdt.Time {
	if s.sharing.now == 0 {
		s.sharing.now = crdt.TimeOf(s.store.opts.World.Now())
	}
	return s.sharing.now
}
