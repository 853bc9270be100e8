package ordering

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodReserve   = "data.reserve"
	methodUnreserve = "data.unreserve"
)

// reserver asks the members of the site for reservations, and grants them.
type reserver struct {
	o *Ordering

	mu   sync.Mutex
	late map[string]bool // the members that have missed --site-wait, and are not asked until they answer in time
}

// reserveRequest is a reservation. That of a decision comes with the decision before it.
type reserveRequest struct {
	storage.Reservation
	After crdt.Frontier `json:"after"`
}

func (r *reserver) init(o *Ordering) {
	r.o, r.late = o, map[string]bool{}
	cluster.Handle(o.Cluster, methodReserve, func(ctx context.Context, _ raftfsm.Member, request reserveRequest) (crdt.Frontier, error) {
		return r.grant(ctx, request)
	})
	cluster.Handle(o.Cluster, methodUnreserve, func(_ context.Context, _ raftfsm.Member, id uint64) (bool, error) {
		return o.Store.DB().Unreserve(id), nil
	})
}

// site returns the members that are asked to reserve the keys of a decision.
func (r *reserver) site() []raftfsm.Member {
	return append(r.o.awaitedPeers(), r.o.Cluster.View().Self)
}

func (r *reserver) unlessLate(members []raftfsm.Member) []raftfsm.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(members), func(m raftfsm.Member) bool { return r.late[m.ID] })
}

// reserve returns once each of some members has granted a reservation, or has been passed over.
func (r *reserver) reserve(members []raftfsm.Member, request reserveRequest) {
	concurrent.Map(r.unlessLate(members), func(m raftfsm.Member) bool {
		inTime := r.ask(m, request, r.o.Rounds.Patience)
		if !inTime {
			r.passOver(m)
		}
		return inTime
	})
}

// request makes that of a decision.
func (r *reserver) request(reservation storage.Reservation) reserveRequest {
	var after crdt.Frontier
	r.o.withCaller(func(c *decision.Caller) { after = decision.Frontier(c.Decisions().Last) })
	after.Join(crdt.Frontier{Epoch: reservation.Epoch})
	return reserveRequest{reservation, after}
}

// ask returns once a member has granted a reservation and this node has its writes. It reports false if that
// has taken too long. A member that fails at once, as when it is down, costs no wait and so is not late.
func (r *reserver) ask(m raftfsm.Member, request reserveRequest, limit time.Duration) (inTime bool) {
	o, deadline := r.o, time.Now().Add(limit)
	ctx, cancel := context.WithDeadline(o.ctx, deadline)
	defer cancel()
	if m.ID == o.Cluster.View().Self.ID {
		_, _ = r.grant(ctx, request) // it fails only for want of time
	} else if made, err := cluster.Call[reserveRequest, crdt.Frontier](ctx, o.Cluster, m, methodReserve, request); err == nil {
		o.Cover(ctx, made, limit)
	}
	return time.Now().Before(deadline)
}

// passOver leaves a member out until it has answered well in time, so that it delays only one batch or turn.
func (r *reserver) passOver(m raftfsm.Member) {
	o := r.o
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.late[m.ID] {
		return
	}
	r.late[m.ID] = true
	o.counts.lateWaits.Add(1)
	o.Log.Warn("a member was late to reserve keys, and its writes merge with decisions and turns until it has caught up", "member", m.Name, "waited", o.Rounds.Patience)
	o.running.Go(func() {
		prompt := r.awaitPromptness(m.ID)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.late, m.ID)
		if prompt {
			o.Log.Info("a member no longer delays reservations", "member", m.Name)
		}
	})
}

// awaitPromptness returns true once a member has answered in half the time that it has, or false if it or this node leaves.
func (r *reserver) awaitPromptness(id string) bool {
	for o := r.o; concurrent.Sleep(o.ctx, retryPause); {
		empty := storage.Reservation{Epoch: o.Store.DB().Epoch()} // it waits for no frame, and so ends as it is granted
		if m, found := o.member(id); !found || r.ask(m, r.request(empty), o.Rounds.Patience/2) {
			return found
		}
	}
	return false
}

// unreserve ends a reservation on some members. Where that does not arrive, it lapses.
func (r *reserver) unreserve(members []raftfsm.Member, id uint64) {
	o := r.o
	o.Store.DB().Unreserve(id)
	peers := slices.DeleteFunc(r.unlessLate(members), func(m raftfsm.Member) bool { return m.ID == o.Cluster.View().Self.ID })
	cluster.Poll[uint64, bool](o.ctx, o.Cluster, peers, o.Rounds.Patience, methodUnreserve, id)
}

// grant holds up this node's writes to some keys for no longer than --site-wait, and returns the writes that it has made.
func (r *reserver) grant(ctx context.Context, request reserveRequest) (crdt.Frontier, error) {
	o := r.o
	if !o.Cover(ctx, request.After, o.Rounds.Patience) {
		return crdt.Frontier{}, context.DeadlineExceeded
	}
	for {
		db := o.Store.DB()
		made, busy := db.Reserve(request.Reservation)
		if busy == nil {
			time.AfterFunc(o.Rounds.Patience, func() { o.Store.DB().Unreserve(request.ID) })
			o.Rounds.Want(made)
			return made, db.WriteLog() // a writer that waits here in the middle of a pipeline has yet to log them
		}
		select {
		case <-busy:
		case <-db.Replaced():
			return crdt.Frontier{}, nil
		case <-ctx.Done():
			return crdt.Frontier{}, ctx.Err()
		}
	}
}
