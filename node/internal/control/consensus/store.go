package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/sluicedb/sluice/raftfsm"
)

// reserveSize allows for a full tail, whose entries take about twice the space in bbolt.
const reserveSize = 256<<10 + 2*tailSize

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
	bolt    *raftboltdb.BoltStore // the backend, or what is behind its tail; nil for a store in memory
	file    *os.File              // bbolt's own

	// tailAllowed is set once no release that knows nothing of tails can open the file again.
	tailAllowed atomic.Bool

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
	held, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = held.Close() }() // the store has a duplicate
	s := &Store{name: path}
	if err := s.use(func() error { return s.openBackend(held, nil) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// openBackend opens the very file that is held, whatever its path leads to by now. Raft's adapter
// does not show bbolt's pages, so the file is first opened without it. If prepare is not nil, it runs then.
func (s *Store) openBackend(held *os.File, prepare func(*bbolt.DB) error) error {
	options := &bbolt.Options{Timeout: time.Second, OpenFile: func(string, int, os.FileMode) (_ *os.File, err error) {
		s.file, err = duplicate(held)
		return s.file, err
	}}
	db, err := bbolt.Open(s.name, 0o600, options)
	if err != nil {
		return err
	}
	place, err := placeTail(db, filepath.Dir(s.name))
	if err == nil && prepare != nil {
		err = prepare(db)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// The adapter commits a transaction as it opens, so what bbolt shows is on the disk before the tail lets go of it.
	s.bolt, err = raftboltdb.New(raftboltdb.Options{Path: s.name, BoltOptions: options, MsgpackUseNewTimeFormat: true})
	if err != nil {
		return err
	}
	s.backend = s.bolt
	if place.offset == 0 {
		return nil
	}
	withTail, err := newTailed(s.bolt, place.in(s.file), place.seed, s.tailAllowed.Load)
	if err == nil {
		s.backend = withTail
	}
	return err
}

func duplicate(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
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
	_ = s.useLocked(func() error { return fold(s.backend) }) // the entries are safe in the tail too
	if s.panicked && s.file != nil {
		// bbolt's Close could wait for ever. Its map of the file stays, and would keep the file locked.
		return errors.Join(syscall.Flock(int(s.file.Fd()), syscall.LOCK_UN), s.file.Close())
	}
	if s.bolt != nil {
		return s.bolt.Close()
	}
	return nil
}
