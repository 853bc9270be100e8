package ordering

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const methodTurn = "data.turn"

// TakeTurn implements engine.Peers.
func (o *Ordering) TakeTurn(ctx context.Context) (end func()) {
	earlierTurn, cancel := context.WithTimeout(ctx, o.Rounds.Patience)
	defer cancel()
	return o.turns.Take(earlierTurn, o.Cluster.View().Self.ID, time.Now(), func(ticket decision.Ticket) { o.askForTurn(ctx, ticket) })
}

// askForTurn asks the peers that writes wait for. As with those, one that is down or late stops nothing.
func (o *Ordering) askForTurn(ctx context.Context, ticket decision.Ticket) {
	answers := cluster.Poll[decision.Ticket, struct{}](ctx, o.Cluster, o.awaitedPeers(), o.Rounds.Patience, methodTurn, ticket)
	if slices.ContainsFunc(answers, func(a cluster.Answer[struct{}]) bool { return errors.Is(a.Err, context.DeadlineExceeded) }) {
		o.counts.lateWaits.Add(1)
	}
}

func (o *Ordering) yieldTurn(ctx context.Context, _ raftfsm.Member, ticket decision.Ticket) (struct{}, error) {
	return struct{}{}, o.turns.Yield(ctx, ticket)
}
