package replicas

import (
	"context"
	"sync"

	"github.com/sluicedb/sluice/node/admin"
)

// departure keeps two nodes that drop their memory at once from each relying on
// the other. One that is handing over takes only the data of a node that goes
// first, and then hands over again, with that included. A node that stops goes
// before one that forgets, since only a forget can be called off; then the lower id.
type departure struct {
	mu    sync.Mutex
	phase phase
	took  bool // data from another node, since this attempt began
}

type phase int

const (
	staying phase = iota
	handingOver
	stopping // handing over, and going whatever comes of that
	dropping
)

// take reports whether this node can answer for another's data.
func (d *departure) take(theyStop, theirIDIsLower bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	theyGoFirst := theirIDIsLower
	if theyStop != (d.phase == stopping) {
		theyGoFirst = theyStop
	}
	if d.phase == dropping || d.phase != staying && !theyGoFirst {
		return false
	}
	d.took = true
	return true
}

func (d *departure) enter(p phase) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.phase, d.took = p, false
}

// commit ends an attempt, and reports whether it covered all that this node answers for.
func (d *departure) commit() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.took {
		d.phase = dropping
	}
	return !d.took
}

// HandOver stops clients' writes and makes sure that a peer has all that this node
// has, so that its memory can be dropped. The caller calls resume when it is done
// with that, also after an error. Only one may run at a time.
func (r *Replicas) HandOver(ctx context.Context) (resume func(), err error) {
	unpause := r.store.Pause()
	return func() { unpause(); r.departure.enter(staying) }, r.handOver(ctx, handingOver)
}

// Leave is HandOver for a node that is stopping. Whatever the result, it takes no
// more writes from clients, and answers for no more of another node's.
func (r *Replicas) Leave(ctx context.Context) error {
	r.store.Pause()
	defer r.departure.enter(dropping)
	return r.handOver(ctx, stopping)
}

func (r *Replicas) handOver(ctx context.Context, as phase) error {
	for done := false; !done; done = r.departure.commit() {
		r.departure.enter(as)
		db := r.store.DB()
		req := awaitRequest{Frontier: db.Frontier(), Handover: true, Stopping: as == stopping}
		if err := db.WriteLog(); err != nil {
			return err
		}
		if len(req.Vector) > 0 && len(r.cluster.View().Peers) > 0 && r.collect(ctx, req, 1) == 0 {
			return &admin.Error{
				Code:    admin.Unavailable,
				Message: "this memory-only node could not hand its writes to any peer, so they would be lost; nothing was dropped; try again when a peer is reachable",
			}
		}
	}
	return nil
}
