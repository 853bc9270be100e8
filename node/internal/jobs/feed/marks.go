package feed

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

const (
	methodStamp = "streams.stamp"
	markEvery   = 250 * time.Millisecond
	// markPatience is how long a reader that has read all there is waits for a member's writes.
	markPatience = time.Second
	maxRounds    = 64
)

// stamp is one member's word that Cursor holds all that it wrote up to Time.
type stamp struct {
	Cursor crdt.Frontier `json:"cursor"`
	Time   crdt.Time     `json:"time"`
}

func (s *Streams) stamp(context.Context, raftfsm.Member, struct{}) (stamp, error) {
	if refusal := s.cluster.View().Refusal; refusal != nil {
		return stamp{}, refusal
	}
	cursor, now := s.store.DB().Stamp()
	return stamp{cursor, now}, nil
}

// round is the stamps of all members, asked for at once.
type round struct {
	answers cluster.Answers[stamp]
	at      time.Time
}

func (s *Streams) askStamps(ctx context.Context, rounds chan<- round) {
	for {
		state, _ := s.cluster.Control()
		next := time.After(markEvery)
		answers := cluster.Poll[struct{}, stamp](ctx, s.cluster, state.Members, 2*markEvery, methodStamp, struct{}{})
		select {
		case rounds <- round{answers, time.Now()}:
		default: // nobody is reading
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

// mark returns what a round proves to a reader at c, and whether the reader has all that those who answered had.
func (r round) mark(c crdt.Frontier) (mark replication.FeedEvent, covered bool) {
	mark, covered = replication.FeedEvent{Kind: replication.FeedMark, Epoch: c.Epoch}, true
	for _, a := range r.answers {
		has := a.Reply.Cursor
		switch {
		case a.Err == nil && has.Epoch > c.Epoch: // the flush comes first
			return replication.FeedEvent{}, false
		case a.Err != nil || has.Epoch < c.Epoch:
			mark.Missing = append(mark.Missing, a.Member.Name)
		case !c.Covers(has):
			mark.Missing, covered = append(mark.Missing, a.Member.Name), false
		case mark.Time == 0 || a.Reply.Time < mark.Time:
			mark.Time = a.Reply.Time
		}
	}
	return mark, covered
}

// marks is the rounds that a reader has yet to catch up with, oldest first.
type marks []round

func (m *marks) add(r round) {
	if len(*m) == maxRounds { // keep the oldest, which the reader reaches first
		*m = slices.Delete(*m, maxRounds/2, maxRounds/2+1)
	}
	*m = append(*m, r)
}

// take returns the newest mark that a reader at c has reached. One that has
// nothing more to read does not wait long for a member whose writes do not come.
func (m *marks) take(c crdt.Frontier, caughtUp bool) (replication.FeedEvent, bool) {
	for i, r := range slices.Backward(*m) {
		if mark, covered := r.mark(c); mark.Time != 0 && (covered || caughtUp && time.Since(r.at) > markPatience) {
			*m = slices.Delete(*m, 0, i+1)
			return mark, true
		}
	}
	return replication.FeedEvent{}, false
}
