package restore

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodStored = "restore.stored"

	syncPatience = 100 * time.Second
	askTimeout   = 5 * time.Second
	askEvery     = 50 * time.Millisecond
)

// holding is what a member has on its disk, and the attempt that it lets write from now on.
type holding struct {
	crdt.Frontier
	Attempt string `json:"attempt"`
}

func (r *restorer) stored(context.Context, raftfsm.Member, struct{}) (holding, error) {
	state, _ := r.Cluster.Control() // first: no write of an earlier attempt can follow the vector
	job, _ := unfinished(state)
	db := r.Store.DB()
	return holding{db.Frontier(), job.Attempt}, db.Sync()
}

func present(report cluster.Report) bool { return report.Reachable && !report.Fenced }

// await asks the reachable members until lagging names none of them. Unlike
// SYSTEM SYNC, it goes on without the others, and returns those.
func (r *restorer) await(ctx context.Context, a *attempt, lagging func(raftfsm.Member, holding) bool) (absent []raftfsm.Member, err error) {
	for deadline := time.Now().Add(syncPatience); ; {
		var members []raftfsm.Member
		absent = nil
		for _, report := range r.Cluster.Survey(ctx) {
			if present(report) {
				members = append(members, report.Member)
			} else {
				absent = append(absent, report.Member)
			}
		}
		var behind []string
		for _, answer := range cluster.Poll[struct{}, holding](ctx, r.Cluster, members, askTimeout, methodStored, struct{}{}) {
			if answer.Err != nil || lagging(answer.Member, answer.Reply) {
				behind = append(behind, answer.Member.Name)
			}
		}
		if err := r.check(a); err != nil {
			return nil, err
		}
		if behind == nil || ctx.Err() != nil {
			return absent, ctx.Err()
		}
		if time.Now().After(deadline) {
			return nil, admin.Errorf(admin.Unconfirmed, "this member and %s have not caught up with each other; see `sluice node status`", strings.Join(behind, ", "))
		}
		time.Sleep(askEvery)
	}
}

// gather gets what the others have written, since a key is replaced only as far as
// this node has seen it. It cannot do without the writers of earlier attempts.
func (r *restorer) gather(ctx context.Context, a *attempt, writers []string) error {
	wanted := map[string]crdt.Frontier{} // as first seen, or clients that keep writing would keep this waiting
	absent, err := r.await(ctx, a, func(m raftfsm.Member, h holding) bool {
		if _, seen := wanted[m.ID]; !seen && h.Attempt == a.id {
			wanted[m.ID] = h.Frontier
		}
		cursor, seen := wanted[m.ID]
		return !seen || !a.cursor().Covers(cursor)
	})
	for _, m := range absent {
		if slices.Contains(writers, m.ID) {
			return errHolders([]string{m.Name})
		}
	}
	return err
}

// spread waits until the reachable members have stored all that this node has.
func (r *restorer) spread(ctx context.Context, a *attempt) (unreachable []string, err error) {
	written := a.cursor()
	absent, err := r.await(ctx, a, func(_ raftfsm.Member, h holding) bool { return !h.Covers(written) })
	for _, m := range absent {
		unreachable = append(unreachable, m.Name)
	}
	return unreachable, err
}
