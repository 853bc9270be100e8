package raftfsm

import "testing"

// destination returns a cluster that a DR tag has just locked.
func destination(allowFlush bool) (State, Tag) {
	s, _ := Founded("c", Member{ID: "a", Name: "a", AllowFlush: allowFlush}, 3).
		Apply(1, Command{StartTag: &StartTag{Tag: Tag{Kind: DR, Name: "t", Run: "r", State: Starting, Locks: true}}})
	return s, s.Tags[0]
}

func TestOnlyItsTagFlushesADestination(t *testing.T) {
	willing, tag := destination(true)
	unwilling, _ := destination(false)
	stale := tag
	stale.Version--
	for name, c := range map[string]struct {
		state State
		cmd   Command
		want  Rejection
	}{
		"a flush":               {willing, Command{Flush: &Flush{}}, Locked},
		"a stale tag":           {willing, Command{MirrorEpoch: &MirrorEpoch{Tag: stale}}, Changed},
		"keys without consent":  {unwilling, Command{MirrorEpoch: &MirrorEpoch{Tag: tag}}, Vetoed},
		"empty without consent": {unwilling, Command{MirrorEpoch: &MirrorEpoch{Tag: tag, Empty: true}}, ""},
		"keys with consent":     {willing, Command{MirrorEpoch: &MirrorEpoch{Tag: tag}}, ""},
	} {
		next, outcome := c.state.Apply(2, c.cmd)
		epoch, mirrored := uint64(3), uint64(0)
		if c.want == "" {
			epoch, mirrored = 4, 4
		}
		if outcome.Rejection != c.want || next.Epoch != epoch || next.Tags[0].DR.Epoch != mirrored {
			t.Errorf("%s: got %+v in epoch %d, with %+v", name, outcome, next.Epoch, next.Tags[0].DR)
		}
	}
}

func TestASwitchUnlocksOnlyWithItsReverseStream(t *testing.T) {
	s, tag := destination(false)
	over := Command{SwitchOver: &SwitchOver{Tag: tag, Stream: Stream{ID: "back", Kind: DR, MaxRetained: 1}}}
	done, _ := s.Apply(2, over)
	if _, locked := done.Lock(); locked || done.Tags[0].State != Completed || len(done.Streams) != 1 {
		t.Errorf("after the switch: %+v", done)
	}
	s, _ = s.Apply(2, Command{ReleaseStream: &ReleaseStream{ID: "back"}})
	s, outcome := s.Apply(3, over)
	if _, locked := s.Lock(); !locked || outcome.Rejection != NoStream || len(s.Streams) != 0 {
		t.Errorf("after the old source gave up: %+v, %+v", outcome, s)
	}
}
