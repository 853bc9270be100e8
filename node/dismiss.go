package node

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// dismiss accepts one occurrence of a problem for the whole cluster, and returns it.
// Dismissing it again changes nothing, so a retry is safe.
func (n *Node) dismiss(ctx context.Context, by admin.Caller, req admin.Dismiss) (admin.Problem, error) {
	status := n.status(ctx)
	problems := slices.Concat(status.Problems, status.Dismissed)
	i := slices.IndexFunc(problems, func(p admin.Problem) bool { return p.ID != "" && p.ID == req.ID })
	if i < 0 {
		return admin.Problem{}, admin.Errorf(admin.Failed,
			"no problem has the id %.64q; `sluice node status` shows the id of each that can be dismissed, and the others end when their cause is mended", req.ID)
	}
	problem := problems[i]
	entry := raftfsm.Dismiss{ID: problem.ID, Problem: problem.Code + ": " + problem.What}
	rejection, err := n.cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{Dismiss: &entry})
	if err == nil && rejection != "" {
		err = admin.Errorf(admin.Failed, "the problem was not dismissed: %s", rejection)
	}
	if err != nil {
		return admin.Problem{}, n.refused("dismissal", by, err)
	}
	n.cluster.Spread(ctx) // a member that misses this hears of it with its next heartbeat
	n.log.Info("dismissed a problem", "problem", entry.Problem, "user", by.User, "client", by.Client)
	problem.Commands = nil
	return problem, nil
}
