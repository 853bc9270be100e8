package dr

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// startMerge is `dr start --merge`. It makes the checks and commits a tag that locks this cluster.
// The tag's job does the rest; see merge.go. It can be run again from any point.
func (d *DR) startMerge(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	tag := d.draftTag(req)
	hello, err := d.greetToMerge(ctx, state, &tag)
	if err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	lock, locked := state.Lock()
	if locked && lock.State.Active() && !lock.DR.Merging { // an earlier run of the command got this far
		return d.describe(lock), nil
	}
	if err := d.mayMerge(ctx, state, &tag, hello); err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	if locked {
		tag.DR.Replaces = lock.Run
		if err := d.giveWay(ctx, by, lock); err != nil {
			return admin.DRStatus{}, err
		}
	}
	d.releaseFormer(ctx, tag)
	warnings := d.endFormer(ctx, by, tag)
	asAdmin := login{tag.DR.Source.User, tag.DR.Source.Password}
	if err := d.tradeForToken(ctx, &tag, hello); err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	d.logins.leave(tag.Run, asAdmin)
	if err := d.Tags.Start(ctx, by, tag, nil); err != nil {
		return admin.DRStatus{}, err
	}
	d.Cluster.Note(ctx, by, raftfsm.ActionDRStart, fmt.Sprintf("tag %q merges with cluster %s, and then follows it", tag.Name, tag.DR.Cluster))
	tag, _ = d.current(tag)
	status := d.describe(tag)
	status.Warnings = warnings
	return status, nil
}

// greetToMerge reaches a tag's source, and checks that nothing but an earlier run of the same job locks this cluster.
func (d *DR) greetToMerge(ctx context.Context, state raftfsm.State, tag *raftfsm.Tag) (reply, error) {
	switch {
	case tag.DR.MayFlush:
		return reply{}, admin.Errorf(admin.Failed, "--merge keeps this cluster's data and --flush deletes it; keep one")
	case state.Level() < raftfsm.Level2:
		return reply{}, errMergeLevel("this cluster", state.Level(), raftfsm.Level2)
	}
	hello, err := d.greetNew(ctx, tag)
	if err != nil {
		return hello, err
	}
	lock, locked := state.Lock()
	sameJob := lock.Name == tag.Name && (!lock.State.Active() || lock.DR.Mirrors && lock.DR.Cluster == tag.DR.Cluster)
	if locked && !sameJob {
		return hello, admin.Errorf(admin.ReadOnly, "this cluster is the destination of DR tag %q; run `sluice dr abort` on it first", lock.Name)
	}
	return hello, nil
}

func errMergeLevel(who string, has, needs raftfsm.Level) error {
	return admin.Errorf(admin.Failed, "--merge needs cluster level %d, and %s is at level %d; upgrade every member of it, and run them without --hold-level", needs, who, has)
}

// mayMerge makes the remaining checks that change nothing, and notes in the tag which epochs are merged.
func (d *DR) mayMerge(ctx context.Context, state raftfsm.State, tag *raftfsm.Tag, hello reply) error {
	if hello.Level < state.Level() { // it might not be able to read this cluster's writes
		return errMergeLevel("the source", max(hello.Level, raftfsm.Level1), state.Level())
	}
	if hello.Follows != "" {
		return admin.Errorf(admin.Failed, "the source is a read-only copy of cluster %s, and cannot take this cluster's writes; run `sluice dr abort` there first", hello.Follows)
	}
	theirs, err := d.askLineage(ctx, *tag)
	if err != nil {
		return err
	}
	if err := checkLineage(lineageOf(state), theirs); err != nil {
		return err
	}
	// The tag records the lineage from its first entry on, since it may replace the only other record.
	tag.DR.Merging, tag.DR.Mirrors, tag.DR.Epoch, tag.DR.SourceEpoch = true, true, state.Epoch, theirs.Epoch
	if absent := d.glance(ctx, memberRequest{}).Failures(); absent != "" {
		return errAbsent("this cluster", absent)
	}
	_, err = readHoldings(d.ask(ctx, askTimeout, *tag, opHoldings, request{Epoch: theirs.Epoch}))
	return err
}

func errAbsent(whose, absent string) error {
	return admin.Errorf(admin.Unavailable, "a merge needs every member of %s, and these did not answer: %s; bring them back, or remove those that are gone", whose, absent)
}

func (d *DR) askLineage(ctx context.Context, tag raftfsm.Tag) (lineage, error) {
	answer, err := d.ask(ctx, askTimeout, tag, opLineage, request{})
	return answer.Lineage, err
}

// giveWay ends a merge that is still under way, so that a new run can take over its lock.
func (d *DR) giveWay(ctx context.Context, by admin.Caller, lock raftfsm.Tag) error {
	if !lock.State.Active() {
		return nil
	}
	_, err := d.update(ctx, by, lock, func(t *raftfsm.Tag) error {
		t.State, t.Error = raftfsm.Failed, "`sluice dr start --merge` was run again"
		return nil
	})
	return err
}

// login is a user of the source, and its password.
type login struct {
	user     string
	password []byte
}

// loginLife is longer than a start can take, and so than a login can wait for its job.
const loginLife = 2 * operationTimeout

// logins passes the source's admin login from a start to its job. The login is kept
// out of the tag, because a tag is stored on every member.
type logins struct {
	mu    sync.Mutex
	byRun map[string]login
}

func (l *logins) leave(run string, left login) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byRun == nil {
		l.byRun = map[string]login{}
	}
	l.byRun[run] = left
	time.AfterFunc(loginLife, func() { l.take(run) }) // the start may fail, and then no job comes for it
}

func (l *logins) take(run string) (login, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left, ok := l.byRun[run]
	delete(l.byRun, run)
	return left, ok
}
