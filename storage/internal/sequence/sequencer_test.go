package sequence

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

const own, peer crdt.Origin = 1, 2

func start() *Sequencer { return new(New(0, own, func() time.Time { return time.UnixMilli(1000) })) }

func write(s *Sequencer, value string) {
	var change crdt.Change
	change.Reset(s.NextDot())
	crdt.MVRegSet(new(crdt.Key), &change, []byte(value))
	s.Add(new(change.Edit(crdt.KeyID{Space: crdt.NewSpace(0, crdt.MVReg), Name: []byte("k")})))
}

// take returns the queued frames as a reader of the log finds them.
func take(t *testing.T, s *Sequencer) (frames []crdt.Frame) {
	t.Helper()
	var batch wal.Batch
	s.Take(&batch)
	log := wal.New(new(vfs.Memory), "log", nil)
	if err := log.Write(&batch); err != nil {
		t.Fatal(err)
	}
	for r := log.Reader(0); ; {
		record, ok, err := r.Next()
		if !ok && err == nil {
			return frames
		}
		if err == nil && record.Kind == FrameRecord {
			frames = append(frames, crdt.Frame{})
			frames[len(frames)-1], err = crdt.DecodeFrame(slices.Clone(record.Body))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAnAtomicStepKeepsALongFrameOpen(t *testing.T) {
	s, long := start(), strings.Repeat("v", frameTarget)
	write(s, long)
	write(s, long)
	s.BeginStep()
	write(s, long)
	write(s, long)
	s.EndStep()
	frames := take(t, s)
	if len(frames) != 3 || frames[2].Count != 2 || frames[1].Time <= frames[0].Time || s.Vector().Get(own) != 4 {
		t.Errorf("%d frames, at %v", len(frames), s.Vector())
	}
}

func TestARollbackFreesTheDotsOfItsStepAlone(t *testing.T) {
	s := start()
	write(s, "kept")
	next, changes, step := s.NextDot(), s.Changes(), s.BeginStep()
	write(s, "small")
	write(s, strings.Repeat("large", maxJoined))
	s.RollBack(step)
	s.EndStep()
	if frames := take(t, s); s.NextDot() != next || s.Changes() != changes || len(frames) != 1 || frames[0].Count != 1 {
		t.Errorf("the next dot is %v, after %d frames", s.NextDot(), len(frames))
	}
}

func TestAFrameNamesWhatItsWriterHasSeenSinceTheLast(t *testing.T) {
	s := start()
	expect := func(when string, want uint64) {
		t.Helper()
		write(s, "v")
		if got := take(t, s)[0].Deps.Get(peer); got != want {
			t.Errorf("%s: it depends on the peer up to %d, want %d", when, got, want)
		}
	}
	s.Advance(&crdt.Frame{First: crdt.Dot{Origin: peer, Seq: 1}, Count: 3})
	expect("after a peer's frame", 3)
	expect("with nothing new", 0)
	s.BeginTransfer(crdt.Vector{{Origin: peer, Seq: 9}}, 0)
	expect("during a transfer", 9)
	during := s.Vector().Get(peer)
	s.EndTransfer()
	if after := s.Vector().Get(peer); during != 3 || after != 9 {
		t.Errorf("the vector has %d during the transfer, and %d after it", during, after)
	}
}
