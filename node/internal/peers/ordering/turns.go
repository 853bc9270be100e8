package ordering

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const methodTurn = "data.turn"

// TakeTurn implements engine.Peers.
func (o *Ordering) TakeTurn(ctx context.Context, keys storage.KeySet) *decision.Turn {
	earlierTurn, cancel := context.WithTimeout(ctx, o.Rounds.Patience)
	defer cancel()
	return o.turns.Take(earlierTurn, o.Cluster.View().Self.ID, time.Now(), keys, &turnSite{o: o, id: rand.Uint64()})
}

func (o *Ordering) yieldTurn(ctx context.Context, _ raftfsm.Member, ticket decision.Ticket) (struct{}, error) {
	return struct{}{}, o.turns.Yield(ctx, ticket)
}

// turnSite implements decision.Site.
type turnSite struct {
	o       *Ordering
	id      uint64           // of its reservation
	yielded []raftfsm.Member // the others are not waited for again
}

// Ask asks the peers that writes wait for. As with those, one that is down or late stops nothing.
func (s *turnSite) Ask(ticket decision.Ticket) {
	o := s.o
	answers := cluster.Poll[decision.Ticket, struct{}](o.ctx, o.Cluster, o.awaitedPeers(), o.Rounds.Patience, methodTurn, ticket)
	if slices.ContainsFunc(answers, func(a cluster.Answer[struct{}]) bool { return errors.Is(a.Err, context.DeadlineExceeded) }) {
		o.counts.lateWaits.Add(1)
	}
	for _, a := range answers.Answered() {
		s.yielded = append(s.yielded, a.Member)
	}
}

func (s *turnSite) Reserve(keys storage.KeySet) {
	reservation := storage.Reservation{ID: s.id, Epoch: s.o.Store.DB().Epoch(), Keys: keys, ForTurn: true}
	s.o.reserver.reserve(s.yielded, reserveRequest{Reservation: reservation})
}

func (s *turnSite) Unreserve() { go s.o.reserver.unreserve(s.yielded, s.id) }
