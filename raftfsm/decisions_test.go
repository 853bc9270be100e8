package raftfsm

import (
	"reflect"
	"testing"
)

func (s *script) decide(rejection Rejection, b Batch) {
	s.t.Helper()
	var outcome Outcome
	s.State, outcome = s.Decide(s.Index+1, &b)
	if outcome.Rejection != rejection {
		s.t.Fatalf("entry %d: rejection %q, want %q", s.Index, outcome.Rejection, rejection)
	}
}

func TestABatchCountsOnlyInItsTermAndEpoch(t *testing.T) {
	s := newScript(t, "b")
	s.want(NoMember, Command{Takeover: &Takeover{Decider: "id-z"}})
	s.want("", Command{Takeover: &Takeover{Decider: "id-a"}})
	first := Batch{Term: s.Decisions.Term, Last: Decided{Origin: 7, Seq: 1}, Frame: []byte("frame")}
	s.decide("", first)
	s.decide("", Batch{Term: first.Term}) // one that only read
	s.want("", Command{Takeover: &Takeover{Decider: "id-b"}})
	s.decide(Deposed, Batch{Term: first.Term, Last: Decided{Origin: 7, Seq: 2}, Frame: []byte("late")})
	s.want("", Command{Flush: &Flush{}})
	s.decide(Deposed, Batch{Term: s.Decisions.Term, Last: Decided{Origin: 8, Seq: 1}, Frame: []byte("flushed")})
	if s.Decisions.Last != first.Last {
		t.Fatalf("the last decision is %+v, want %+v", s.Decisions.Last, first.Last)
	}
}

func TestModesChangeWithTheLevel(t *testing.T) {
	s := newScript(t)
	s.RaisedTo = 0
	if mode := s.Modes()[3]; mode != Local {
		t.Fatalf("below level 2 a database is %s", mode)
	}
	s.RaisedTo = Level2
	s.want(Malformed, Command{SetMode: &SetMode{DB: Databases, Mode: Strict}})
	s.want(Malformed, Command{SetMode: &SetMode{DB: 3, Mode: "eventual"}})
	s.want("", Command{SetMode: &SetMode{DB: 3, Mode: Strict}})
	if modes := s.Modes(); modes[3] != Strict || modes[2] != Ordered {
		t.Fatalf("the modes are %v", modes)
	}
}

func TestADamagedBatchIsRefused(t *testing.T) {
	batch := &Batch{Term: 5, Last: Decided{1, 2, 3}, Frame: []byte("frame"), Receipts: []byte("receipts")}
	entry := batch.Encode()
	if got, err := DecodeBatch(entry); err != nil || !IsBatch(entry) || !reflect.DeepEqual(got, batch) {
		t.Fatalf("decoded %+v, %v", got, err)
	}
	for i := 1; i < len(entry); i++ {
		flipped := batch.Encode()
		flipped[i] ^= 1
		for _, damaged := range [][]byte{entry[:i], flipped} {
			if _, err := DecodeBatch(damaged); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}
