// Package feed is the source's side of backups and DR: keeping the log for
// each stream within its cap, reading it from whichever member has it, and ending
// streams. It may import cluster, ops, replicas, tags, admin, raftfsm, storage, crdt
// and the packages under internal.
package feed

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

const (
	minCap     = 4 << 10 // less is a size that lacks its unit
	defaultCap = 4 << 30
	// A memory-only member keeps its log in memory.
	defaultMemoryCap = 256 << 20
)

// Streams is one node's part in the cluster's streams.
type Streams struct {
	cluster *cluster.Cluster
	store   *storage.Store
	log     *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	touched map[string]time.Time // by stream

	keepMu sync.Mutex
	kept   map[string]*kept // by stream
}

// New registers the calls with a node that has yet to start.
func New(c *cluster.Cluster, store *storage.Store, log *slog.Logger) *Streams {
	s := &Streams{cluster: c, store: store, log: log, touched: map[string]time.Time{}, kept: map[string]*kept{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	cluster.Handle(c, methodUsage, s.usage)
	cluster.Handle(c, methodStamp, s.stamp)
	c.HandleStream(logKind, s.serveLog)
	s.keep()
	return s
}

// Operations returns those of SYSTEM STREAMS.
func (s *Streams) Operations() engine.Operations {
	list := func(ctx context.Context, _ admin.Caller, _ struct{}) (admin.Streams, error) { return s.List(ctx), nil }
	return engine.Operations{"LIST": engine.JSON(list), "RESET": engine.JSON(s.reset)}
}

// Start begins to follow the streams' cursors and to enforce their caps.
func (s *Streams) Start() {
	s.running.Go(s.keepLog)
	s.running.Go(s.endOverflows)
}

// Close waits for what Start began.
func (s *Streams) Close() {
	s.stop()
	s.running.Wait()
}

// CheckCap refuses a cap that a reader that keeps up could pass. Zero means the default.
func CheckCap(maxRetained int64) error {
	if maxRetained != 0 && maxRetained < minCap {
		return admin.Errorf(admin.Failed, "--max-retained must be at least %s", words.Size(minCap))
	}
	return nil
}

// New returns a stream that starts now, for its reader to commit.
func (s *Streams) New(kind raftfsm.Kind, tag, readerAddr string, maxRetained int64) (raftfsm.Stream, error) {
	if err := CheckCap(maxRetained); err != nil {
		return raftfsm.Stream{}, err
	}
	if state, _ := s.cluster.Control(); maxRetained == 0 {
		maxRetained = defaultCap
		if slices.ContainsFunc(state.Members, func(m raftfsm.Member) bool { return !m.Disk }) {
			maxRetained = defaultMemoryCap
		}
	}
	now, _ := s.store.DB().Stamp()
	return raftfsm.Stream{
		ID: cluster.NewID(), Kind: kind, Tag: tag, ReaderAddr: readerAddr, MaxRetained: maxRetained, Cursor: Stored(now),
	}, nil
}

// Stored turns a cursor into the form that the control state holds.
func Stored(c crdt.Frontier) raftfsm.Cursor {
	return raftfsm.Cursor{Epoch: c.Epoch, Vector: c.Vector.Append(nil)}
}

// CursorOf returns how far a stream's reader has durably come.
func CursorOf(stream raftfsm.Stream) crdt.Frontier {
	r := codec.NewReader(stream.Cursor.Vector)
	return crdt.Frontier{Epoch: stream.Cursor.Epoch, Vector: crdt.ReadVector(&r)}
}

// Move lets every member drop the log before a cursor. It writes no entry unless that is progress.
func (s *Streams) Move(ctx context.Context, id, holder string, to crdt.Frontier) (raftfsm.Rejection, error) {
	state, _ := s.cluster.Control()
	if stream, ok := state.Stream(id); ok && stream.Holder == holder && CursorOf(stream).Covers(to) {
		return "", nil
	}
	return s.cluster.Propose(ctx, admin.Caller{}, raftfsm.Command{MoveStream: &raftfsm.MoveStream{ID: id, Holder: holder, Cursor: Stored(to)}})
}

// Succession tells what has become of one epoch's data by a later one, which this node has reached.
// If that is too long ago to tell, it errs towards a snapshot.
func (s *Streams) Succession(from, to uint64) replication.Succession {
	switch b := s.cluster.Beginning(); {
	case b.Since <= from && to <= b.Epoch:
		return replication.KeepsData
	case s.cluster.BeganEmpty(to):
		return replication.StartsEmpty
	}
	return replication.StartsWithData
}

// Touch notes that a stream's reader is alive. That is not worth a Raft entry.
func (s *Streams) Touch(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched[id] = time.Now()
}
