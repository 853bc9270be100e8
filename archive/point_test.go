package archive

import (
	"slices"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/replication"
)

func TestEveryMomentSinceAMemberWentMissingBeforeAFlushIsPartial(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(2)
	whole := w.now
	w.write() // on the member that is cut off
	lacking := w.tick()
	w.flush()
	r.Add(replication.FeedEvent{Kind: replication.FeedFlush, Time: w.flushes[0], Missing: []string{"c"}})
	w.must(r.Publish(t.Context()))
	for at, partial := range map[crdt.Time]bool{whole: false, lacking: true, w.flushes[0] - 1: true, w.flushes[0]: false} {
		p, _, err := w.restore(new(at.Wall()))
		w.must(err)
		if p.Partial != partial || partial != (len(p.Warnings) > 0) {
			t.Errorf("%d before the flush: partial is %v, with the warnings %q", w.flushes[0]-at, p.Partial, p.Warnings)
		}
	}
}

func TestTheLastMomentHoldsFramesThatCameLate(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(1)
	w.write()
	r.Add(replication.FeedEvent{Kind: replication.FeedMark, Time: w.tick()})
	w.must(r.Publish(t.Context()))
	r.Add(replication.FeedEvent{Kind: replication.FeedFrames, Frames: codec.AppendBytes(nil, w.epochs[0][2].Append(nil))})
	w.must(r.Publish(t.Context()))
	_, writes, err := w.restore(nil)
	w.must(err)
	if !slices.Equal(writes, w.at(w.now)) {
		t.Errorf("restored %v, want %v", writes, w.at(w.now))
	}
}
