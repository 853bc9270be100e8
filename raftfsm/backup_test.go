package raftfsm

import "testing"

func TestOneActiveBackupForEachDestination(t *testing.T) {
	var s State
	start := func(name, run, place string) Rejection {
		tag := Tag{Kind: Backup, Name: name, Run: run, State: Starting, Backup: BackupJob{Place: place}}
		return s.startTag(StartTag{Tag: tag, Stream: &Stream{ID: run, Kind: Backup, Tag: name, MaxRetained: 1}}, Actor{})
	}
	if a, b, c := start("a", "1", "here"), start("b", "2", "here"), start("c", "3", "there"); a != "" || b != DestInUse || c != "" || len(s.Streams) != 2 {
		t.Fatalf("got %q, %q and %q, with streams %v", a, b, c, s.Streams)
	}
	s.resetStreams(ResetStreams{ID: "1"}, Actor{})
	if rejection := start("b", "4", "here"); rejection != "" {
		t.Errorf("the destination of a tag that has ended: %s", rejection)
	}
}
