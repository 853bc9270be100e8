package epochs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodErase  = "epochs.erase"
	eraseTimeout = time.Minute
)

// Purge destroys the kept epochs. With flush it first flushes, and the epoch that this ends is not kept either.
// Success means that the members which it lists as confirmed have removed the files.
func (e *Epochs) Purge(ctx context.Context, by admin.Caller, flush, force bool) (admin.Purge, error) {
	if err := e.Cluster.Require(raftfsm.Level2, "a purge"); err != nil {
		return admin.Purge{}, err
	}
	result := admin.Purge{Destroyed: []uint64{}}
	for _, kept := range e.Inventory(ctx).Kept {
		result.Destroyed = append(result.Destroyed, kept.Epoch)
	}
	var err error
	if flush {
		_, err = e.Cluster.Flush(ctx, by, cluster.FlushOrder{Force: force, Purge: true})
	} else {
		err = e.commitPurge(ctx, by, force)
	}
	if err != nil {
		return result, err
	}

	away := e.Cluster.Spread(ctx)
	state, _ := e.Cluster.Control()
	present := slices.DeleteFunc(slices.Clone(state.Members), func(m raftfsm.Member) bool { return slices.Contains(away, m.Name) })
	answers := cluster.Poll[uint64, struct{}](ctx, e.Cluster, present, eraseTimeout, methodErase, state.PurgedAt)
	result.Flush = admin.Flush{Epoch: state.Purged, Confirmed: []string{}, Unconfirmed: append(append([]string{}, away...), answers.Absent()...)}
	for _, a := range answers.Answered() {
		result.Confirmed = append(result.Confirmed, a.Member.Name)
	}
	result.Elsewhere = elsewhere(state)
	if len(result.Unconfirmed) > 0 && !force {
		return result, admin.Errorf(admin.Unconfirmed, "the purge is committed, but the files may remain on %s, which will remove them when it can",
			cmp.Or(answers.Failures(), strings.Join(away, ", ")))
	}
	return result, nil
}

// commitPurge needs no opt-in, since it deletes nothing that a client can read.
func (e *Epochs) commitPurge(ctx context.Context, by admin.Caller, force bool) error {
	var away []string
	for _, report := range e.Cluster.Survey(ctx) {
		if !report.Reachable {
			away = append(away, report.Member.Name)
		}
	}
	if away != nil && !force && !e.retried(by) {
		return admin.Errorf(admin.Unavailable, "nothing was purged: cannot reach %s; bring every member back, remove those that are gone, or pass --force",
			strings.Join(away, ", "))
	}
	_, err := e.Cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{Purge: &raftfsm.Purge{Without: away}})
	return err
}

// elsewhere lists the copies that a purge does not reach.
func elsewhere(state raftfsm.State) []string {
	copies := []string{}
	for _, fixture := range state.Fixtures {
		copies = append(copies, "the fixture "+fixture.Name)
	}
	for _, tag := range state.Tags {
		if tag.Kind == raftfsm.Backup {
			copies = append(copies, "the backup at "+tag.Backup.Place)
		}
	}
	for _, stream := range state.Streams {
		if stream.Kind == raftfsm.DR {
			copies = append(copies, fmt.Sprintf("the destination of DR tag %q", stream.Tag))
		}
	}
	if len(state.Streams) > 0 {
		copies = append(copies, "the members' logs, until every stream has read them")
	}
	return copies
}

func (e *Epochs) erase(ctx context.Context, _ raftfsm.Member, purgedAt uint64) (struct{}, error) {
	if state, _ := e.Cluster.Control(); state.PurgedAt < purgedAt {
		return struct{}{}, errors.New("it has yet to hear of the purge")
	}
	return struct{}{}, e.janitor.tidy(ctx)
}
