package dr

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// One member can be known by two addresses, so a pull whose reply was lost can come again.
func TestALostReplyEndsTheConversation(t *testing.T) {
	var c conversations
	c.ctx, c.stop = context.WithCancel(t.Context())
	defer c.close()
	c.begin("s", "talk", func(_ context.Context, say func(prepared) bool) error {
		for more := true; more; {
			more = say(prepared{reply: reply{Step: stepCopyChunk}})
		}
		return nil
	})
	for i, pull := range []struct {
		conversation string
		taken        uint64
		want         step
	}{{"talk", 0, stepCopyChunk}, {"other", 1, stepLost}, {"talk", 1, stepCopyChunk}, {"talk", 1, stepLost}} {
		got, err := c.next(t.Context(), request{Stream: "s", Conversation: pull.conversation, Taken: pull.taken})
		if err != nil || got.Step != pull.want {
			t.Errorf("pull %d: got %q, %v; want %q", i, got.Step, err, pull.want)
		}
	}
}

func TestAStepKeepsItsBodyThoughTheSpeakerOverwritesThat(t *testing.T) {
	var c conversations
	c.ctx, c.stop = context.WithCancel(t.Context())
	defer c.close()
	c.begin("s", "talk", func(_ context.Context, say func(prepared) bool) error {
		for buffer := []byte{0}; say(prepared{reply: reply{Step: stepFrames, body: buffer}}); {
			buffer[0]++
		}
		return nil
	})
	var replies []reply
	for taken := range uint64(100) {
		got, err := c.next(t.Context(), request{Stream: "s", Conversation: "talk", Taken: taken})
		if err != nil {
			t.Fatal(err)
		}
		replies = append(replies, got)
	}
	for i, got := range replies {
		got, _ = got.sealed()
		if want, _ := encode(reply{Step: stepFrames}, []byte{byte(i)}); !bytes.Equal(got.message, want) || !bytes.Equal(got.body, []byte{byte(i)}) {
			t.Fatalf("step %d is %q with the body %q, not %q", i, got.message, got.body, want)
		}
	}
}

func TestJudge(t *testing.T) {
	state := raftfsm.State{
		Streams: []raftfsm.Stream{{ID: "open", Kind: raftfsm.DR, Tag: "t", Holder: "token"}, {ID: "backup", Kind: raftfsm.Backup, Holder: "token"}},
		Endings: []raftfsm.Ending{{ID: "full", Cause: raftfsm.Overflowed}, {ID: "reset", Tag: "t", Cause: raftfsm.WasReset}},
	}
	for _, c := range []struct {
		stream, token string
		want          verdictKind
	}{
		{"open", "token", ""}, {"open", "old", displaced}, {"backup", "token", displaced},
		{"full", "token", overflowed}, {"reset", "token", gone}, {"forgotten", "token", gone},
	} {
		_, err := judge(state, request{Stream: c.stream, Tag: "t", Tokens: []string{c.token}})
		if v, judged := errors.AsType[*verdict](err); judged && v.Kind != c.want || !judged && (c.want != "" || err != nil) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestLearnKeepsAbsentMembersAndSkipsAnothersLoopback(t *testing.T) {
	job := raftfsm.DRJob{Source: raftfsm.Endpoint{Addrs: []string{"a.example:1"}}, Learned: map[string]string{"b": "b.example:1", "gone": "g.example:1"}}
	got := learn(job, map[string]string{"a": "a.example:1", "b": "", "c": "127.0.0.1:1"})
	if want := map[string]string{"a": "a.example:1", "b": "b.example:1"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATokenAllowsNoPartOfAFailback(t *testing.T) {
	reader, req := admin.Caller{Stream: "s"}, request{Stream: "s"}
	for _, op := range []string{opFormer, opReleased, opLineage, opHoldings, opPush} {
		if err := checkReader(reader, op, req); !errors.Is(err, errNotForReaders) {
			t.Errorf("%s: got %v", op, err)
		}
	}
}
