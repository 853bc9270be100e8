package consensus

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/sluicedb/sluice/raftfsm"
)

const reserveSize = 256 << 10

type backend interface {
	raft.LogStore
	raft.StableStore
}

// Store holds the log, the vote and the latest snapshot of one server.
type Store struct {
	backend backend
	name    string
}

// Create makes an empty store in the file at path, or in memory if path is empty.
func Create(path string) (*Store, error) {
	if path == "" {
		return &Store{backend: raft.NewInmemStore(), name: "memory"}, nil
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	store, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	// Pages that were written once and freed stay in the file. They let a full
	// disk still take the election and the flush that will make room on it.
	key := []byte("Reserve")
	if err := errors.Join(store.backend.Set(key, make([]byte, reserveSize)), store.backend.Set(key, []byte{})); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), store.Close())
	}
	return store, nil
}

// Open opens a store that Create made, and checks all that it holds. A missing
// or empty file is an error: a voter that forgot its log could lose entries.
func Open(path string) (store *Store, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w", path, raftfsm.ErrDamaged)
	}
	// bbolt panics on a damaged page, and faults on a truncated file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			store, err = nil, fmt.Errorf("%s: %w: %v", path, raftfsm.ErrDamaged, cause)
		}
	}()
	if store, err = openBolt(path); err != nil {
		return nil, err
	}
	if err := store.check(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), store.Close())
	}
	return store, nil
}

func openBolt(path string) (*Store, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		BoltOptions:             &bbolt.Options{Timeout: time.Second},
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Store{backend: bolt, name: path}, nil
}

func (s *Store) check() error {
	if _, err := (snapshots{s.backend}).List(); err != nil {
		return err
	}
	first, errFirst := s.backend.FirstIndex()
	last, errLast := s.backend.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		err := s.backend.GetLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand {
			_, err = raftfsm.Decode[raftfsm.Command](entry.Data)
		}
		// Installing a snapshot leaves a gap behind the entries that were kept.
		if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
}

// Found writes the first entries of a cluster of one into an empty store, and
// returns the state after them. With a single voter, stored is committed.
func (s *Store) Found(state raftfsm.State) (raftfsm.State, error) {
	const term, index = 1, 2 // the configuration is entry 1
	id := state.Members[0].ID
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(id)
	servers := raft.Configuration{Servers: []raft.Server{{ID: conf.LocalID, Address: raft.ServerAddress(id)}}}
	if err := raft.BootstrapCluster(conf, s.backend, s.backend, snapshots{s.backend}, nil, servers); err != nil {
		return state, fmt.Errorf("%s: %w", s.name, err)
	}
	cmd := raftfsm.Command{Found: &state}
	data, err := raftfsm.Encode(cmd)
	if err != nil {
		return state, err
	}
	if err := s.backend.StoreLog(&raft.Log{Index: index, Term: term, Type: raft.LogCommand, Data: data}); err != nil {
		return state, fmt.Errorf("%s: %w", s.name, err)
	}
	founded, _ := raftfsm.State{}.Apply(index, cmd)
	return founded, nil
}

// Close releases the file.
func (s *Store) Close() error {
	if file, ok := s.backend.(io.Closer); ok {
		return file.Close()
	}
	return nil
}

// terms stands between Raft and the store of its term and vote. Raft panics if it
// cannot save a new term, so a full disk would end the node's reads as well.
type terms struct {
	raft.StableStore
	failure atomic.Pointer[error]
	hangUp  func()
}

func (t *terms) SetUint64(key []byte, value uint64) error {
	if string(key) != "CurrentTerm" {
		return t.StableStore.SetUint64(key, value)
	}
	// Raft writes back the term that it starts with, on its caller's goroutine.
	if stored, _ := t.GetUint64(key); stored == value {
		return nil
	}
	if err := t.StableStore.SetUint64(key, value); err != nil {
		t.failure.Store(&err)
		t.hangUp()
		runtime.Goexit() // to the other servers this is a crash, which Raft allows for
	}
	return nil
}
