package consensus

import (
	"runtime"
	"slices"

	"github.com/hashicorp/raft"
)

// guard stands between Raft and its store, and takes the server off the network
// when the store fails. To the other servers that is a crash, which Raft allows for.
//
// Left to itself, Raft does one of two wrong things. A follower that cannot store
// entries goes on answering heartbeats, so it looks well. And Raft panics if it cannot
// save a term or read an entry, which would end the node's reads as well. In those
// two places the guard ends the goroutine instead of returning the error.
type guard struct {
	store    *Store
	hangUp   func()
	appended func()
	// leadsOthers reports whether the server leads, and can commit nothing without another voter.
	leadsOthers func() bool
}

var _ backend = guard{}

func (g guard) do(call func(backend) error) error {
	err := g.store.use(func() error { return call(g.store.backend) })
	if g.store.failed() != nil {
		g.hangUp()
	}
	return err
}

// fetch is do for a call that returns a value.
func fetch[T any](g guard, call func(backend) (T, error)) (value T, err error) {
	err = g.do(func(b backend) (err error) {
		value, err = call(b)
		return err
	})
	return value, err
}

func (g guard) FirstIndex() (uint64, error) { return fetch(g, backend.FirstIndex) }

func (g guard) LastIndex() (uint64, error) { return fetch(g, backend.LastIndex) }

func (g guard) GetLog(index uint64, entry *raft.Log) error {
	err := g.do(func(b backend) error { return b.GetLog(index, entry) })
	if err != nil && !isNotFound(err) {
		runtime.Goexit()
	}
	return err
}

func (g guard) StoreLog(entry *raft.Log) error { return g.StoreLogs([]*raft.Log{entry}) }

func (g guard) StoreLogs(entries []*raft.Log) error {
	defer g.appended()
	if !slices.ContainsFunc(entries, isForRaft) && g.leadsOthers() {
		return g.storeBehind(entries)
	}
	return g.do(func(b backend) error { return b.StoreLogs(entries) })
}

// isForRaft reports whether an entry is Raft's own, such as a change of the voters.
func isForRaft(entry *raft.Log) bool { return entry.Type != raft.LogCommand }

// storeBehind lets a leader write commands and batches while its followers do, where Raft would send it only afterwards.
// Raft counts the leader's copy at once. But it needs a follower's too, and network.AppendEntries reports
// that only after stored. Every later use of the store waits for the write, a change of term among them.
func (g guard) storeBehind(entries []*raft.Log) error {
	g.store.mu.Lock()
	go func() {
		defer g.store.mu.Unlock()
		if g.store.useLocked(func() error { return g.store.backend.StoreLogs(entries) }) != nil {
			g.hangUp()
		}
	}()
	return g.store.failed()
}

// stored returns nil once all that StoreLogs has been given is on the disk.
func (g guard) stored() error { return g.do(func(backend) error { return nil }) }

func (g guard) DeleteRange(first, last uint64) error {
	return g.do(func(b backend) error { return b.DeleteRange(first, last) })
}

func (g guard) Get(key []byte) ([]byte, error) {
	return fetch(g, func(b backend) ([]byte, error) { return b.Get(key) })
}

func (g guard) Set(key, value []byte) error {
	return g.do(func(b backend) error { return b.Set(key, value) })
}

func (g guard) GetUint64(key []byte) (uint64, error) {
	return fetch(g, func(b backend) (uint64, error) { return b.GetUint64(key) })
}

func (g guard) SetUint64(key []byte, value uint64) error {
	set := func(b backend) error { return b.SetUint64(key, value) }
	if string(key) != "CurrentTerm" {
		return g.do(set)
	}
	// Raft writes back the term that it starts with. A node must be able to start on a full disk.
	if stored, _ := g.GetUint64(key); stored == value {
		return nil
	}
	if g.do(set) != nil {
		runtime.Goexit()
	}
	return nil
}
