package consensus

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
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
//
// Its first failure is final. After a failed write or sync, what bbolt keeps in
// memory may differ from the file, so the only way on is to open the file again.
type Store struct {
	backend backend
	name    string
	file    *os.File // bbolt's own; nil for a store in memory

	failure atomic.Pointer[error]

	mu       sync.Mutex // held by use, so that no call is inside bbolt when another panics there
	panicked bool       // bbolt may have been left holding its locks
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
func Open(path string) (*Store, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w", path, raftfsm.ErrDamaged)
	}
	store, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	if err := store.use(store.check); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

func openBolt(path string) (*Store, error) {
	s := &Store{name: path}
	if err := s.use(func() error { return s.openBackend(os.OpenFile) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) openBackend(open func(string, int, os.FileMode) (*os.File, error)) error {
	openFile := func(name string, flag int, mode os.FileMode) (file *os.File, err error) {
		s.file, err = open(name, flag, mode)
		return s.file, err
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path: s.name, BoltOptions: &bbolt.Options{Timeout: time.Second, OpenFile: openFile}, MsgpackUseNewTimeFormat: true,
	})
	if err == nil {
		s.backend = bolt
	}
	return err
}

// use runs one call to the backend, unless the store has failed. Any error but
// "not found" fails the store.
func (s *Store) use(call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.useLocked(call)
}

func (s *Store) useLocked(call func() error) (err error) {
	if err := s.failed(); err != nil {
		return err
	}
	// bbolt panics on a damaged page, and faults on a page that is cut off or cannot be read.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			s.panicked = true
			err = s.fail(fmt.Errorf("%w: %v", raftfsm.ErrDamaged, cause))
		}
	}()
	err = call()
	if err == nil || isNotFound(err) {
		return err
	}
	return s.fail(err)
}

// isNotFound goes by the text, since that is the contract of a raft.StableStore.
func isNotFound(err error) bool {
	return errors.Is(err, raft.ErrLogNotFound) || err.Error() == "not found"
}

func (s *Store) fail(cause error) error {
	s.failure.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", s.name, cause)))
	return s.failed()
}

func (s *Store) failed() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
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
		switch {
		case err != nil || entry.Type != raft.LogCommand:
		case raftfsm.IsBatch(entry.Data):
			_, err = raftfsm.DecodeBatch(entry.Data)
		default:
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.panicked && s.file != nil {
		// bbolt's Close could wait for ever. Its map of the file stays, and would keep the file locked.
		return errors.Join(syscall.Flock(int(s.file.Fd()), syscall.LOCK_UN), s.file.Close())
	}
	if file, ok := s.backend.(io.Closer); ok {
		return file.Close()
	}
	return nil
}
