package storage

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// syncRounds lets the clients of a node with --fsync always share their syncs. One leads a round, in which it
// writes and syncs all that has been applied. The others wait for the round's end, and not for a lock: at a lock,
// a newcomer could start the next sync ahead of those whom the last has covered, and they would sit through that too.
type syncRounds struct {
	mu    sync.Mutex
	ended chan struct{} // of the round under way, or nil

	next  atomic.Uint64 // the first count of the Sequencer's changes that no round has made durable
	usual atomic.Int64  // how long a round takes, as a moving mean; zero before the first
}

// quickSync is how long a sync may take for a Session that does not wait. Its caller holds up other
// clients meanwhile. But on a disk that is this quick, handing each write to another goroutine would cost them more.
const quickSync = time.Millisecond

func (r *syncRounds) quick() bool {
	usual := time.Duration(r.usual.Load())
	return usual > 0 && usual < quickSync
}

// join returns the end of the round under way. If there is none it returns nil, and the caller leads one.
func (r *syncRounds) join() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended != nil {
		return r.ended
	}
	r.ended = make(chan struct{})
	return nil
}

func (r *syncRounds) end(took time.Duration) {
	const weight = 16
	usual := cmp.Or(time.Duration(r.usual.Load()), took)
	r.usual.Store(int64(max(usual+(took-usual)/weight, 1)))
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.ended)
	r.ended = nil
}

// commitDurably is commit, and then waits until that much survives power loss.
// A client whose round has failed tries for itself, and so gets an error of its own.
func (w *logWriter) commitDurably(applied uint64) error {
	for w.rounds.next.Load() <= applied {
		ended := w.rounds.join()
		if ended == nil {
			return w.leadRound()
		}
		<-ended
	}
	return nil
}

func (w *logWriter) leadRound() error {
	began := w.db.opts.World.Now()
	defer func() { w.rounds.end(w.db.opts.World.Now().Sub(began)) }()
	if err := w.db.WriteLog(); err != nil {
		return err
	}
	logged := w.logged.Load()
	err := w.sync()
	if err == nil {
		w.rounds.next.Store(logged + 1)
	}
	return err
}
