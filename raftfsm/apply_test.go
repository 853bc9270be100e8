package raftfsm

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

func member(name string) Member {
	return Member{ID: "id-" + name, Name: name, Addr: name + ":9720", AllowFlush: true}
}

// script feeds commands to a state, and checks that none touches the state before it.
type script struct {
	t *testing.T
	State
}

func newScript(t *testing.T, joiners ...string) *script {
	t.Helper()
	s := &script{t: t}
	s.want("", Command{Found: new(Founded("cluster", member("a"), 0))})
	for _, name := range joiners {
		s.want("", Command{Join: &Join{Member: member(name)}})
	}
	return s
}

func (s *script) want(rejection Rejection, cmd Command) Outcome {
	s.t.Helper()
	before := s.State
	members, history, receipts := slices.Clone(s.Members), slices.Clone(s.History), slices.Clone(s.Receipts)
	var outcome Outcome
	s.State, outcome = before.Apply(before.Index+1, cmd)
	if outcome.Rejection != rejection {
		s.t.Fatalf("entry %d: rejection %q, want %q", s.Index, outcome.Rejection, rejection)
	}
	if !slices.Equal(members, before.Members) || !slices.Equal(history, before.History) || !slices.Equal(receipts, before.Receipts) {
		s.t.Fatalf("entry %d changed the state before it", s.Index)
	}
	return outcome
}

func TestCommandsOutOfPlace(t *testing.T) {
	(&script{t: t}).want(Malformed, Command{Flush: &Flush{}})
	s := newScript(t)
	s.want(Malformed, Command{})
	s.want(Malformed, Command{Found: new(Founded("other", member("z"), 0))})
}

func TestMembership(t *testing.T) {
	s := newScript(t, "c", "b")
	wiped := member("b")
	wiped.ID = "id-wiped"
	s.want(NameTaken, Command{Join: &Join{Member: wiped}})
	s.want("", Command{Join: &Join{Member: wiped, Replaces: []string{"id-b"}}})
	s.want("", Command{Join: &Join{Member: wiped, Replaces: []string{"id-b"}}})
	if want := []Member{member("a"), wiped, member("c")}; !slices.Equal(s.Members, want) || len(s.History) != 1 {
		t.Fatalf("members %+v, history %+v", s.Members, s.History)
	}

	moved := Member{ID: "id-c", Name: "a", Addr: "elsewhere:1"}
	s.want("", Command{Update: &Update{Members: []Member{moved, member("stranger")}}})
	if c, _ := s.Member("id-c"); c.Name != "c" || c.Addr != moved.Addr || s.Stale(moved) || len(s.Members) != 3 {
		t.Fatalf("after an update with a taken name: %+v", s.Members)
	}

	s.want(NoMember, Command{Remove: &Remove{ID: "id-b"}})
	s.want("", Command{Remove: &Remove{ID: "id-a"}})
	s.want("", Command{Remove: &Remove{ID: "id-c", Leaving: true}})
	s.want(LastMember, Command{Remove: &Remove{ID: wiped.ID}})
}

func TestFlushNeedsEveryOptIn(t *testing.T) {
	s := newScript(t, "b")
	cautious := member("b")
	cautious.AllowFlush, cautious.AllowFlushDB = false, true
	if outcome := s.want(Vetoed, Command{Flush: &Flush{Live: []Member{cautious}}}); !slices.Equal(outcome.Vetoes, []string{"b"}) {
		t.Fatalf("vetoes: %v", outcome.Vetoes)
	}
	s.want(Vetoed, Command{Flush: &Flush{Without: []string{"b"}}})
	s.want("", Command{Flush: &Flush{Live: []Member{member("b")}}})
	revision := s.Revision
	if outcome := s.want("", Command{Flush: &Flush{}}); outcome.Epoch != 2 || s.Revision != revision {
		t.Fatalf("epoch %d, revision %d after %d", outcome.Epoch, s.Revision, revision)
	}
	if replayed, _ := s.Apply(s.Index, Command{Flush: &Flush{}}); !reflect.DeepEqual(replayed, s.State) {
		t.Fatal("a replayed entry applied")
	}
}

func TestRetryAppliesOnceOrIsUnknown(t *testing.T) {
	s := newScript(t)
	retry := Command{Request: "first", RetryOf: s.Index, Flush: &Flush{}}
	s.want("", retry)
	for i := range maxReceipts {
		if outcome := s.want("", retry); outcome.Epoch != 1 {
			t.Fatalf("the retry reports epoch %d", outcome.Epoch)
		}
		s.want("", Command{Request: strconv.Itoa(i), Flush: &Flush{}})
	}
	s.want(Forgotten, retry)
	if s.Epoch != maxReceipts+1 || len(s.Receipts) != maxReceipts {
		t.Fatalf("epoch %d with %d receipts", s.Epoch, len(s.Receipts))
	}
}

func TestFlushesDoNotPushOutRemovals(t *testing.T) {
	s := newScript(t, "b")
	s.want("", Command{Remove: &Remove{ID: "id-b"}})
	for range 2 * MaxEventsPerAction {
		s.want("", Command{Flush: &Flush{}})
	}
	oldestFlush := fmt.Sprintf("began epoch %d", MaxEventsPerAction+1)
	if len(s.History) != MaxEventsPerAction+1 || s.History[0].Action != ActionRemove || s.History[1].Outcome != oldestFlush {
		t.Fatalf("%d events, starting %+v", len(s.History), s.History[:2])
	}
}

func TestRecoveredTakesTheHigherEpoch(t *testing.T) {
	s := newScript(t, "b")
	s.want("", Command{Flush: &Flush{}})
	for dataEpoch, want := range map[uint64]struct {
		epoch  uint64
		events int
	}{0: {1, 2}, 5: {5, 3}} {
		next := s.Recovered("new", member("b"), dataEpoch, Actor{})
		if next.Epoch != want.epoch || len(next.Members) != 1 || len(next.History) != want.events || !slices.Equal(next.Ancestors, []string{"cluster"}) {
			t.Errorf("data in epoch %d: %+v", dataEpoch, next)
		}
	}
}

func TestCodec(t *testing.T) {
	s := newScript(t, "b")
	s.want("", Command{Request: "r", By: Actor{UnixMs: 1, User: "admin"}, Flush: &Flush{}})
	data, err := Encode(s.State)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[State](data); err != nil || !reflect.DeepEqual(got, s.State) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range data {
		want := ErrDamaged
		if i == 0 {
			want = ErrNewer
		}
		damaged := slices.Clone(data)
		damaged[i] ^= 4
		if _, err := Decode[State](damaged); !errors.Is(err, want) {
			t.Fatalf("byte %d changed: %v", i, err)
		}
		if _, err := Decode[State](data[:i]); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut at %d: %v", i, err)
		}
	}
}

func TestTwoSuccessorsOfAStateDoNotShareWhatTheyAdd(t *testing.T) {
	note := func(s State, text string) State {
		next, _ := s.Apply(s.Index+1, Command{Request: text, Note: &Note{Action: "note", Outcome: text}})
		return next
	}
	s := Founded("cluster", member("a"), 0)
	for i := range 2 * maxReceipts {
		left, right := fmt.Sprint("left ", i), fmt.Sprint("right ", i)
		successors := map[string]State{left: note(s, left), right: note(s, right)}
		for text, next := range successors {
			event, receipt := next.History[len(next.History)-1], next.Receipts[len(next.Receipts)-1]
			if event.Outcome != text || receipt.Request != text || len(next.History) != min(i+1, MaxEventsPerAction) {
				t.Fatalf("after %q there are %d events, ending with %q, and the last receipt is for %q", text, len(next.History), event.Outcome, receipt.Request)
			}
		}
		s = successors[left]
	}
}
