package dr

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// leaseLife is how long an owner goes on applying after it last knew that the job was still its own.
const leaseLife = 3 * time.Second

var errCutOff = errors.New("the member that does the work is cut off from most of this cluster, which may have stopped following")

// lease keeps an owner that is cut off from applying the source's writes after the rest of
// its cluster has aborted the job. An abort that misses a member waits for its lease to end.
type lease struct{ renewed atomic.Pointer[time.Time] }

// renew asks the members, and returns their reports. Half of the voters are enough, since every
// quorum includes one of them. One that knows of a later state than this member does not count.
func (l *lease) renew(ctx context.Context, d *DR, req memberRequest) reports {
	asked := time.Now()
	members := d.glance(ctx, req)
	state, _ := d.Cluster.Control()
	votes := 0
	for _, a := range members.Answered() {
		if state.IsVoter(a.Member.ID) && a.Reply.Revision <= state.Revision {
			votes++
		}
	}
	if 2*votes >= len(state.Voters) {
		l.renewed.Store(&asked)
	}
	return members
}

func (l *lease) holds() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) < leaseLife
}
