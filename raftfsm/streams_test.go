package raftfsm

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"
)

func startBackup(name, run string) Command {
	return Command{StartTag: &StartTag{
		Tag:    Tag{Kind: Backup, Name: name, Run: run, State: Starting},
		Stream: &Stream{ID: run, Kind: Backup, Tag: name, MaxRetained: 1},
	}}
}

func openDR(id, holder string) Command {
	return Command{OpenStream: &Stream{ID: id, Kind: DR, Tag: "site", MaxRetained: 1, Holder: holder}}
}

func (s *script) wantTag(name string, state TagState) Tag {
	s.t.Helper()
	tag, _ := s.Tag(Backup, name)
	if tag.State != state {
		s.t.Fatalf("tag %s is %q, want %q", name, tag.State, state)
	}
	return tag
}

func TestOneEntryEndsEveryStreamAndActiveBackup(t *testing.T) {
	s := newScript(t)
	s.want("", startBackup("done", "1"))
	done := s.wantTag("done", Starting)
	done.State = Completed
	s.want("", Command{UpdateTag: &done})
	s.want("", startBackup("live", "2"))
	s.want(TagInUse, startBackup("live", "3"))
	s.want("", openDR("4", "h"))
	stale := s.wantTag("live", Starting)

	s.want(NoStream, Command{ResetStreams: &ResetStreams{ID: "1"}})
	s.want("", Command{ResetStreams: &ResetStreams{}})
	s.wantTag("done", Completed)
	s.wantTag("live", AbortedByReset)
	if ending, _ := s.Ending("4"); len(s.Streams) != 0 || ending.Cause != WasReset || s.History[len(s.History)-1].Action != ActionResetStreams {
		t.Fatalf("after the reset: %+v", s.State)
	}
	stale.State = Running
	s.want(Changed, Command{UpdateTag: &stale})
	s.want(NoStream, openDR("4", "h")) // a late retry of its start
	s.want("", startBackup("live", "5"))
}

func TestOnlyTheHolderMovesOrReleasesAStream(t *testing.T) {
	s := newScript(t)
	s.want("", openDR("1", "first"))
	claim := Command{ClaimStream: &ClaimStream{ID: "1", From: "first", Holder: "second"}}
	s.want("", claim)
	s.want("", claim)
	s.want(NotHolder, Command{ClaimStream: &ClaimStream{ID: "1", From: "first", Holder: "copy"}})
	s.want(NotHolder, Command{MoveStream: &MoveStream{ID: "1", Holder: "first"}})
	s.want(NotHolder, Command{ReleaseStream: &ReleaseStream{ID: "1", Holder: "first"}})
	s.want("", Command{ReleaseStream: &ReleaseStream{ID: "1", Holder: "second"}})

	s.want("", Command{ReleaseStream: &ReleaseStream{ID: "late"}})
	s.want(NoStream, openDR("late", ""))
}

func TestAMemberWithAnOldCursorCannotEndAStream(t *testing.T) {
	s := newScript(t)
	s.want("", startBackup("b", "1"))
	s.want("", Command{MoveStream: &MoveStream{ID: "1", Cursor: Cursor{Epoch: 1}}})
	s.want(Changed, Command{OverflowStream: &OverflowStream{ID: "1", Moves: 0}})
	s.want("", Command{OverflowStream: &OverflowStream{ID: "1", Moves: 1}})
	s.wantTag("b", AbortedOverflow)
}

func TestNoOrderOfEntriesPartsABackupFromItsStream(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), newScript(t).State
	var copies []Tag
	for step := range 5000 {
		name, id := strconv.Itoa(random.IntN(MaxTags+10)), strconv.Itoa(step-random.IntN(40))
		cmd := startBackup(name, strconv.Itoa(step))
		choice := random.IntN(200)
		switch {
		case choice == 0:
			cmd = Command{ResetStreams: &ResetStreams{}}
		case choice < 15:
			cmd = Command{ResetStreams: &ResetStreams{ID: id}}
		case choice < 30:
			cmd = Command{OverflowStream: &OverflowStream{ID: id}}
		case choice < 45:
			cmd = Command{ReleaseStream: &ReleaseStream{ID: id}}
		case choice < 130 && len(copies) > 0:
			tag := copies[max(0, len(copies)-1-random.IntN(20))]
			tag.State = []TagState{Running, Paused, Aborted, Completed}[random.IntN(4)]
			cmd = Command{UpdateTag: &tag}
		}
		old := s
		before, _ := Encode(old.Streams)
		s, _ = s.Apply(s.Index+1, cmd)
		if after, _ := Encode(old.Streams); !bytes.Equal(before, after) {
			t.Fatalf("step %d changed the state before it", step)
		}
		active := 0
		for _, tag := range s.Tags {
			if _, open := s.Stream(tag.Run); open != tag.State.Active() {
				t.Fatalf("step %d: tag %+v, stream open: %v", step, tag, open)
			} else if open {
				active++
			}
		}
		if active != len(s.Streams) || active > MaxStreams || len(s.Tags) > MaxTags || len(s.Endings) > maxEndings {
			t.Fatalf("step %d: %d active tags of %d, %d streams, %d endings", step, active, len(s.Tags), len(s.Streams), len(s.Endings))
		}
		if len(s.Tags) > 0 {
			copies = append(copies, s.Tags[len(s.Tags)-1])
		}
	}
}
