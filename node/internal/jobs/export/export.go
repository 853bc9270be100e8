// Package export turns a snapshot of a node into an RDB file, which `sluice export` fetches in pieces.
// It may import storage, crdt, engine, redis, node/admin and the packages under internal.
package export

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/storage"
)

const (
	maxExports = 4
	pieceBytes = 1 << 20
	// patience is how long an export keeps its snapshot for a reader that asks for nothing.
	patience = time.Minute
)

var errGone = engine.Failf("the export has ended, since it was not read for a minute or the node has restarted; run it again")

// Exports is those that a node is serving.
type Exports struct {
	store   *storage.Store
	writing sync.WaitGroup

	mu   sync.Mutex
	open map[string]*export
}

// export is one file. Its writer goes no faster than it is read.
type export struct {
	file   *io.PipeReader
	idle   *time.Timer
	result admin.Export // it is the writer's until done is closed
	done   chan struct{}
}

// New returns an Exports. Close it once no operation can run.
func New(store *storage.Store) *Exports { return &Exports{store: store, open: map[string]*export{}} }

// Operations returns those of SYSTEM EXPORT. BEGIN returns an id. With that, NEXT returns the next
// piece of the file, which is empty at its end, and END reports on the file and lets go of the snapshot.
func (all *Exports) Operations() engine.Operations {
	return engine.Operations{"BEGIN": engine.JSON(all.begin), "NEXT": all.next, "END": engine.JSON(all.end)}
}

func (all *Exports) begin(_ context.Context, _ admin.Caller, request admin.ExportRequest) (id string, err error) {
	if !rdb.Format(request.Format).Known() {
		return "", engine.Failf("the format %.32q is unknown", request.Format)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.open) == maxExports {
		return "", engine.Failf("this node is serving %d exports already; wait for one to end, or ask another node", maxExports)
	}
	now := time.Now() // before the snapshot, so that no key which was alive in it counts as expired
	snapshot, err := all.store.DB().Snapshot()
	if err != nil {
		return "", engine.Failf("cannot take a snapshot yet: %v", err)
	}
	file, to := io.Pipe()
	id = rand.Text()
	x := &export{file: file, idle: time.AfterFunc(patience, func() { all.drop(id) }), done: make(chan struct{})}
	all.open[id] = x
	all.writing.Go(func() {
		defer close(x.done)
		defer snapshot.Close()
		w := writer{request: request, now: crdt.TimeOf(now), out: rdb.NewWriter(to, rdb.Format(request.Format))}
		err := snapshot.Each(w.key)
		if err == nil {
			err = w.out.Close()
		}
		x.result = w.result
		x.result.UnixMs = now.UnixMilli()
		to.CloseWithError(err)
	})
	return id, nil
}

func (all *Exports) next(_ context.Context, _ admin.Caller, id []byte) ([]byte, error) {
	all.mu.Lock()
	x := all.open[string(id)]
	all.mu.Unlock()
	if x == nil {
		return nil, errGone
	}
	x.idle.Reset(patience)
	piece := make([]byte, pieceBytes)
	n, err := x.file.Read(piece)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return piece[:n], err
}

func (all *Exports) end(_ context.Context, _ admin.Caller, id string) (admin.Export, error) {
	x := all.drop(id)
	if x == nil {
		return admin.Export{}, errGone
	}
	<-x.done
	return x.result, nil
}

// drop stops an export, and returns nil if there is none by that id.
func (all *Exports) drop(id string) *export {
	all.mu.Lock()
	defer all.mu.Unlock()
	x := all.open[id]
	if x != nil {
		delete(all.open, id)
		x.idle.Stop()
		x.file.CloseWithError(errGone)
	}
	return x
}

// Close stops every export.
func (all *Exports) Close() {
	all.mu.Lock()
	ids := slices.Collect(maps.Keys(all.open))
	all.mu.Unlock()
	for _, id := range ids {
		all.drop(id)
	}
	all.writing.Wait()
}
