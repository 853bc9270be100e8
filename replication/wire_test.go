package replication

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func encode(t testing.TB, messages ...Message) []byte {
	var b bytes.Buffer
	e := NewEncoder(&b)
	for _, m := range messages {
		if err := e.Encode(m); err != nil {
			t.Fatal(err)
		}
	}
	if err := e.Flush(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func decode(wire []byte) (messages []Message, err error) {
	for d := NewDecoder(bytes.NewReader(wire)); ; {
		m, err := d.Decode()
		if err != nil {
			return messages, err
		}
		m.Body = bytes.Clone(m.Body)
		messages = append(messages, m)
	}
}

var conversation = []Message{
	{Kind: Status, Epoch: 1, Vector: crdt.Vector{{Origin: 1, Seq: 5}, {Origin: 9, Seq: 2}}},
	{Kind: TransferChunk, Epoch: 1, ID: 7, Index: 3, Body: []byte("chunk")},
	{Kind: Status, Epoch: 1, Flag: true, Vector: crdt.Vector{{Origin: 1, Seq: 5}, {Origin: 4, Seq: 1}, {Origin: 9, Seq: 3}}},
	{Kind: Status, Epoch: 1, Vector: crdt.Vector{{Origin: 9, Seq: 1}}}, // after a forget
	{Kind: Fetch, Epoch: 2, Refill: true},
}

func TestMessagesSurviveTheWire(t *testing.T) {
	if got, _ := decode(encode(t, conversation...)); fmt.Sprint(got) != fmt.Sprint(conversation) {
		t.Errorf("got %v", got)
	}
}

func TestAnUnchangedVectorCostsNothing(t *testing.T) {
	m := Message{Kind: Have}
	for origin := range crdt.Origin(500) {
		m.Vector.Advance(crdt.Dot{Origin: origin + 1, Seq: 1})
	}
	if size := len(encode(t, m, m)) - len(encode(t, m)); size > 12 {
		t.Errorf("the second heartbeat took %d bytes", size)
	}
}

func TestANewerWireFormatIsNamed(t *testing.T) {
	if _, err := decode([]byte{wireVersion + 1}); !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestMemoryFollowsBytesReceived(t *testing.T) {
	d := NewDecoder(bytes.NewReader([]byte{wireVersion, 0x10, 0, 0, 0, 1, 2, 3}))
	if _, err := d.Decode(); err == nil || cap(d.buffer) > 128<<10 {
		t.Errorf("got %v with a buffer of %d bytes", err, cap(d.buffer))
	}
}

func TestLimiterSharesSlotsAndRate(t *testing.T) {
	l, now := NewLimiter(1, 1000), time.Unix(100, 0)
	if first, second := l.Acquire(), l.Acquire(); !first || second {
		t.Error("one slot did not admit exactly one transfer")
	}
	l.Release()
	if !l.Acquire() {
		t.Error("a released slot stayed taken")
	}
	l.Charge(now, 500)
	if l.Charge(now, 1500).Sub(now) != 2*time.Second {
		t.Error("2000 bytes at 1000 a second did not take 2 seconds")
	}
	if later := now.Add(time.Hour); l.Charge(later, 1000).Sub(later) != time.Second {
		t.Error("idle time was saved up")
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(encode(f, conversation...))
	f.Fuzz(func(t *testing.T, wire []byte) {
		messages, _ := decode(wire)
		if again, _ := decode(encode(t, messages...)); fmt.Sprint(again) != fmt.Sprint(messages) {
			t.Errorf("%v came back as %v", messages, again)
		}
	})
}
