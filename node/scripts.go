package node

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/scripting"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodScripts = "scripts.order"
	// scriptsTimeout is room for a round trip to another site.
	scriptsTimeout = 500 * time.Millisecond
)

func (n *Node) tellScripts(ctx context.Context, order scripting.Order) (answers []scripting.Obeyed) {
	peers := n.cluster.View().Peers
	for _, a := range cluster.Poll[scripting.Order, scripting.Obeyed](ctx, n.cluster, peers, scriptsTimeout, methodScripts, order).Answered() {
		answers = append(answers, a.Reply)
	}
	return answers
}

func (n *Node) obeyScripts(_ context.Context, _ raftfsm.Member, order scripting.Order) (scripting.Obeyed, error) {
	return n.scripts.Obey(order), nil
}

// carriesLibraries leaves a DR destination to get its source's functions with the rest.
func (n *Node) carriesLibraries() bool {
	state, _ := n.cluster.Control()
	_, locked := state.Lock()
	return !locked
}
