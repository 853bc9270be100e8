package ordering

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

// A timer that fires this much too late shows that it was this node that stood still. Its peers then get that long again.
const ownStall = 20 * time.Millisecond

// SharesSite implements engine.Peers.
func (o *Ordering) SharesSite() bool { return o.Rounds.HasPeers() }

// awaitedPeers returns the peers that writes wait for: those of this site that are not late.
func (o *Ordering) awaitedPeers() []raftfsm.Member {
	sites, late := o.Cluster.Sites(), o.Rounds.Skipped()
	return slices.DeleteFunc(slices.Clone(o.Cluster.View().Peers), func(m raftfsm.Member) bool {
		return !sites.Near(m.ID) || slices.Contains(late, m.ID)
	})
}

// Expect implements engine.Peers.
func (o *Ordering) Expect(written crdt.Frontier) { o.Rounds.Want(written) }

// Await implements engine.Peers.
func (o *Ordering) Await(ctx context.Context, written crdt.Frontier, recount bool) {
	db := o.Store.DB()
	written = db.Lift(written)
	if written.Epoch != db.Epoch() {
		return
	}
	// A connection can outlast a repair that has lost some of its writes, and no peer will get those.
	written.Vector = written.Vector.Meet(db.Vector())
	counter := ""
	if log, running := o.Cluster.Log(); recount && running {
		counter = log.Leader()
	}
	deadline := time.Now().Add(o.Rounds.Patience)
	if round := o.Rounds.Begin(written, counter); round != nil {
		o.awaitRound(ctx, round, deadline)
	}
	o.Cluster.AdoptEpoch(o.Rounds.Counted().Epoch)         // a peer that has switched first ends the round too
	if o.Store.DB().Lift(written).Epoch != written.Epoch { // an unflush has ended the round, but kept the writes
		o.Await(ctx, written, recount)
		return
	}
	if recount { // so that the caller's next read is not less than the number that it is given
		o.Cover(ctx, o.Rounds.Counted(), time.Until(deadline))
	}
}

func (o *Ordering) awaitRound(ctx context.Context, round *replication.Round, deadline time.Time) {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	for extended := false; ; extended = true {
		select {
		case <-round.Done:
			return
		case <-ctx.Done():
		case <-timer.C:
			if !extended && time.Since(deadline) > ownStall {
				timer.Reset(ownStall)
				continue
			}
		}
		for _, id := range o.Rounds.GiveUp(round) {
			o.noteLate(ctx, id)
		}
		return
	}
}

func (o *Ordering) noteLate(ctx context.Context, id string) {
	o.counts.lateWaits.Add(1)
	if peer, found := o.member(id); found && ctx.Err() == nil {
		o.Log.Warn("a peer was late with a write, and writes do not wait for it until it has caught up", "peer", peer.Name, "waited", o.Rounds.Patience)
	}
}

// Readings implements engine.Peers.
func (o *Ordering) Readings(last crdt.Dot, n int) []crdt.Reading { return o.Rounds.Readings(last, n) }
