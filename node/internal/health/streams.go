package health

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
)

var (
	streamAbandoned  = warning("stream_abandoned")
	streamNearCap    = critical("stream_near_cap")
	streamOverflowed = critical("stream_overflowed")
)

// A stream that retains this share of its cap, in per cent, is about to end.
const nearCap = 80

// Streams is how the streams stand for which this cluster keeps its log.
type Streams struct {
	Open  []admin.Stream
	Ended []raftfsm.Ending // oldest first
}

func (s Streams) problems() (problems []admin.Problem) {
	for _, stream := range s.Open {
		name := fmt.Sprintf("the %s stream %s of tag %q", stream.Kind, stream.ID, stream.Tag)
		retains := fmt.Sprintf("retains %s of its %s", words.Size(stream.RetainedBytes), words.Size(stream.MaxRetainedBytes))
		if stream.Abandoned {
			next := "resume or repair its reader"
			if stream.Kind == string(raftfsm.DR) {
				next += "; if that cluster has taken over from this one, fail back with `sluice dr start --merge` here"
			}
			problems = append(problems, streamAbandoned.problem(details{
				tag:      stream.Tag,
				what:     fmt.Sprintf("%s has not been read for %s, and %s", name, words.Span(stream.IdleSeconds), retains),
				next:     next,
				commands: run("end the stream, if its reader is gone for good", "sluice node admin reset-streams --id "+words.Shell(stream.ID)),
			}))
		}
		if words.Share(stream) >= nearCap {
			problems = append(problems, streamNearCap.problem(details{
				tag:  stream.Tag,
				what: name + " " + retains + ", and ends if it passes that cap",
				next: "let its reader catch up now, or write less until it has; otherwise it must start again from a full copy",
			}))
		}
	}
	// A backup's own tag tells of its overflow. A DR's tag is in another cluster, which may be the part that is down.
	for i, ending := range s.Ended {
		if ending.Kind == raftfsm.DR && ending.Cause == raftfsm.Overflowed && !s.followedUp(i) {
			problems = append(problems, streamOverflowed.problem(details{
				tag:        ending.Tag,
				what:       fmt.Sprintf("the DR stream of tag %q passed its cap and has ended, so that copy of this cluster gets no more writes", ending.Tag),
				next:       "repair the destination, and start the DR again there under the same tag",
				occurrence: ending.ID,
			}))
		}
	}
	return problems
}

// followedUp reports whether a later DR stream has taken the place of the i-th that ended.
func (s Streams) followedUp(i int) bool {
	tag := s.Ended[i].Tag
	return slices.ContainsFunc(s.Open, func(open admin.Stream) bool { return open.Kind == string(raftfsm.DR) && open.Tag == tag }) ||
		slices.ContainsFunc(s.Ended[i+1:], func(later raftfsm.Ending) bool { return later.Kind == raftfsm.DR && later.Tag == tag })
}
