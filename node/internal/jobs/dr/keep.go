package dr

import (
	"context"
	"maps"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	ackEvery   = time.Second
	learnEvery = 5 * time.Second
)

// keeper does what must not hold up the pulls: it tells the source what is durable
// here, learns its members, and marks the first copy as done.
type keeper struct {
	*job
	tag     raftfsm.Tag
	link    link
	acked   crdt.Frontier
	learned time.Time
	goal    *crdt.Frontier // of the first copy
}

func (j *job) keep(ctx context.Context, tag raftfsm.Tag) {
	k := keeper{job: j, tag: tag, link: link{d: j.DR}}
	defer k.link.close()
	for {
		// Another job's token is not this one's to use.
		if now, ok := k.current(k.tag); ok && now.DR.Next == tag.DR.Next && now.State.Active() {
			k.tag = now
			k.round(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-j.wake:
		case <-time.After(ackEvery):
		}
	}
}

// round leaves failures for the next one, and verdicts for the pulls.
func (k *keeper) round(ctx context.Context) {
	if db := k.Store.DB(); k.copied.Load() && (k.goal == nil || k.goal.Epoch != db.Epoch()) {
		k.goal = new(db.Frontier())
	}
	state, _ := k.Cluster.Control()
	members := k.lease.renew(ctx, k.DR, memberRequest{Durable: true})
	k.unsure.Store(!members.quorum(state))
	common, ok := members.common(k.tag.DR.Epoch)
	if ok && !k.tag.DR.Copied && k.goal != nil && k.goal.Epoch == k.tag.DR.Epoch && common.Covers(k.goal.Vector) {
		k.markCopied(ctx)
	}
	k.acknowledge(ctx, common, ok)
	if time.Since(k.learned) > learnEvery {
		k.learnMembers(ctx)
	}
}

func (k *keeper) markCopied(ctx context.Context) {
	k.tag, _ = k.update(ctx, admin.Caller{}, k.tag, func(t *raftfsm.Tag) error {
		if t.State != raftfsm.Starting {
			return tags.ErrUnchanged
		}
		t.DR.Copied, t.State = true, raftfsm.Running
		return nil
	})
}

func (k *keeper) acknowledge(ctx context.Context, common crdt.Vector, known bool) {
	req, cursor := request{Sure: !k.unsure.Load()}, crdt.Frontier{Epoch: k.tag.DR.SourceEpoch, Vector: common}
	if known && !k.acked.Covers(cursor) {
		req.Cursor = cursor.Append(nil)
	}
	if _, err := k.link.call(ctx, k.tag, opAck, req); err == nil && req.Cursor != nil {
		k.acked = cursor
	}
}

// learnMembers also trades a password that the tag still holds for a token, once the source can.
func (k *keeper) learnMembers(ctx context.Context) {
	hello, err := k.link.call(ctx, k.tag, opHello, request{})
	k.learned = time.Now()
	if err != nil || hello.Cluster != k.tag.DR.Cluster {
		return
	}
	known, next := k.tag.DR, k.tag
	if !k.unsure.Load() { // without a quorum, the token could not be stored
		_ = k.tradeForToken(ctx, &next, hello) // the next round tries again
	}
	traded := next.DR.Source.User != known.Source.User
	if !traded && maps.Equal(learn(known, hello.Members), known.Learned) {
		return
	}
	_, _ = k.update(ctx, admin.Caller{}, k.tag, func(t *raftfsm.Tag) error {
		t.DR.Learned = learn(t.DR, hello.Members)
		if traded {
			t.DR.Source.User, t.DR.Source.Password = next.DR.Source.User, next.DR.Source.Password
		}
		return nil
	})
}
