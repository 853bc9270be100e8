package consensus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// Raft compacts its log by the number of entries, but a batch of decisions can hold megabytes.
const (
	snapshotEveryBytes = 32 << 20
	trailingBytes      = 8 << 20
)

// weights is the sizes of the entries that the log may hold.
type weights struct {
	heavy concurrent.Signal

	mu     sync.Mutex
	total  int   // since the last compaction by size
	recent []int // the last trailingEntries
}

func (w *weights) add(size int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total += size
	w.recent = append(w.recent[max(len(w.recent)-trailingEntries+1, 0):], size)
	if w.total > snapshotEveryBytes {
		w.heavy.Raise()
	}
}

// trailing returns how many of the last entries fit in trailingBytes, and the total so far.
func (w *weights) trailing() (entries uint64, total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	bytes := 0
	for _, size := range slices.Backward(w.recent) {
		bytes += size
		if bytes > trailingBytes {
			break
		}
		entries++
	}
	return entries, w.total
}

func (w *weights) subtract(size int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total -= size
}

// compactBySize takes a snapshot whenever the log has grown heavy, until ctx ends.
func (n *Node) compactBySize(ctx context.Context) {
	w := &n.machine.weights
	for {
		select {
		case <-w.heavy:
		case <-ctx.Done():
			return
		}
		entries, total := w.trailing()
		if total <= snapshotEveryBytes {
			continue
		}
		if n.snapshotKeeping(ctx, entries) == nil {
			w.subtract(total)
		} else if concurrent.Sleep(ctx, time.Second) {
			w.heavy.Raise()
		}
	}
}

func (n *Node) snapshotKeeping(ctx context.Context, entries uint64) error {
	n.compacting.Lock()
	defer n.compacting.Unlock()
	usual := n.raft.ReloadableConfig()
	shorter := usual
	shorter.TrailingLogs = entries
	if err := n.raft.ReloadConfig(shorter); err != nil {
		return err
	}
	defer func() { _ = n.raft.ReloadConfig(usual) }() // it was valid before
	return n.await(ctx, n.raft.Snapshot())
}
