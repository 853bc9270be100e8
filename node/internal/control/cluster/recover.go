package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// stepDownTime is how long a leader that has lost its quorum may still claim to lead.
const stepDownTime = 3 * time.Second

// Recover starts a new cluster of this node alone, with its data and history.
// It is for a quorum that is gone for good, and refuses while one is in reach.
func (c *Cluster) Recover(ctx context.Context, by admin.Caller) (admin.Recovery, error) {
	if err := c.mayRecover(ctx); err != nil {
		return admin.Recovery{}, c.logRefusal("recover", by, err)
	}
	state, result := recovered(c.ledger.now.Load().record, c.data.Epoch(), by)
	if err := c.life.enter(state, true); err != nil {
		return admin.Recovery{}, c.logRefusal("recover", by, refuse(admin.IOError, "cannot recover: %v", err))
	}
	c.log.Warn("recovered as a new cluster; restart the other nodes with --rejoin",
		"cluster", result.ClusterID, "dropped", list(result.Dropped), "user", by.User, "client", by.Client)
	return result, nil
}

func (c *Cluster) mayRecover(ctx context.Context) error {
	deadline := time.Now().Add(stepDownTime)
	var pace backoff
	for {
		reports := c.peers.survey(ctx)
		now := c.ledger.now.Load()
		if !now.joined() || now.halt != nil {
			return now.refusal()
		}
		if ctx.Err() != nil { // a survey that was cut short proves nobody gone
			return refuse(admin.Unavailable, "the members were not all asked in time; try again")
		}
		leader, led := reports.leader()
		quorum := reports.quorum(now.State.Voters)
		if !quorum && (!led || leader.ID == now.Self.ID) {
			return nil
		}
		if quorum || time.Now().After(deadline) || !pace.wait(ctx) {
			next := "use `sluice node admin remove` for a member that is gone"
			if now.removed() {
				next = "this node was removed from it: " + rejoinWayOut
			}
			return refuse(admin.Failed, "the cluster has a leader, or a quorum to elect one, so there is nothing to recover; %s", next)
		}
	}
}

// RecoverOffline does what Recover does to the control directory of a node that
// is not running. dataEpoch is the epoch of that node's data.
func RecoverOffline(dir string, dataEpoch uint64, by admin.Caller) (admin.Recovery, error) {
	nothing := fmt.Errorf("%s holds no cluster to recover; give the --disk-dir of a node that was a member", dir)
	if _, err := os.Stat(filepath.Join(dir, recordName)); errors.Is(err, os.ErrNotExist) {
		return admin.Recovery{}, nothing
	}
	old, err := loadRecord(dir)
	if err != nil {
		return admin.Recovery{}, err
	}
	if !old.joined() {
		return admin.Recovery{}, nothing
	}
	state, result := recovered(old, dataEpoch, by)
	rec, store, err := prepare(dir, old.Self, state, true)
	if err == nil {
		err = store.Close()
	}
	if err == nil {
		err = rec.write(dir)
	}
	if err != nil {
		return admin.Recovery{}, fmt.Errorf("cannot recover: %w", err)
	}
	rec.sweep(dir)
	return result, nil
}

func recovered(old record, dataEpoch uint64, by admin.Caller) (raftfsm.State, admin.Recovery) {
	old.State.Beginning = old.Beginning
	state := old.State.Recovered(NewID(), old.Self, max(old.Epoch, dataEpoch), actor(by, old.Self))
	result := admin.Recovery{ClusterID: state.ClusterID, Epoch: state.Epoch, Dropped: []string{}}
	for _, m := range old.State.Others(old.Self.ID) {
		result.Dropped = append(result.Dropped, m.Name)
	}
	return state, result
}
