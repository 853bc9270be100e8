package replication

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

func TestAnUnknownMessageIsRefused(t *testing.T) {
	const flagsAt = 1 + 4 + 1 // after the version, the length and the kind
	unknownFlag := encode(t, Message{Kind: Have})
	unknownFlag[flagsAt] |= 0x80
	for name, wire := range map[string][]byte{"kind": encode(t, Message{Kind: kindLimit}), "flag": unknownFlag, "format": {wireVersion + 1}} {
		if _, err := decode(wire); !errors.Is(err, ErrUnknown) {
			t.Errorf("an unknown %s gave %v", name, err)
		}
	}
}

func emptyStore(t *testing.T) *storage.Store {
	t.Helper()
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// firstWrite is the first frame of origin 7: it adds an entry to a key of that type.
func firstWrite(keyType crdt.Type) Message {
	var change crdt.Change
	first := crdt.Dot{Origin: 7, Seq: 1}
	change.Reset(first)
	crdt.MVRegSet(new(crdt.Key), &change, []byte("value"))
	edit := change.Edit(crdt.KeyID{Space: crdt.NewSpace(0, keyType), Name: []byte("k")})
	frame := crdt.Frame{First: first, Count: 1, Body: edit.Append(nil)}
	return Message{Kind: Frames, Body: codec.AppendBytes(nil, frame.Append(nil))}
}

const laterType = crdt.Type(15)

func TestAnUnreadableFrameIsShownUntilNothingIsMissing(t *testing.T) {
	replica := &Replica{Store: emptyStore(t), Log: slog.New(slog.DiscardHandler)}
	receiver := replica.NewReceiver(func(string, Message) {})
	receiver.AddPeer("id", "b")
	status := Message{Kind: Status, Vector: crdt.Vector{{Origin: 7, Seq: 1}}}
	now := time.Unix(100, 0)

	receiver.Handle(now, "id", firstWrite(laterType))
	receiver.Handle(now.Add(time.Hour), "id", status)
	if cause := replica.Unreadable.Causes()["b"]; !errors.Is(cause, crdt.ErrUnknown) || replica.Store.DB().Keys() != 0 {
		t.Fatalf("the cause is %v, and %d keys were stored", cause, replica.Store.DB().Keys())
	}
	receiver.Handle(now.Add(time.Hour), "id", firstWrite(crdt.MVReg))
	receiver.Handle(now.Add(time.Hour), "id", status)
	if causes := replica.Unreadable.Causes(); len(causes) != 0 {
		t.Errorf("nothing is missing, and yet: %v", causes)
	}
}

func TestATransferWithAnUnknownTypeIsRefused(t *testing.T) {
	// Apply trusts its caller to have checked the frame, so it can stand in for a later release.
	source := emptyStore(t).DB()
	frames := codec.NewReader(firstWrite(laterType).Body)
	encoded := frames.Bytes()
	frame, _ := crdt.PeekFrame(encoded)
	if _, err := source.Apply(&frame, encoded); err != nil {
		t.Fatal(err)
	}
	export, err := source.Export(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer export.Close()
	chunk, _, err := export.Next()
	if err != nil {
		t.Fatal(err)
	}

	replica := &Replica{Store: emptyStore(t), Log: slog.New(slog.DiscardHandler)}
	receiver := replica.NewReceiver(func(string, Message) {})
	receiver.AddPeer("id", "b")
	receiver.Handle(time.Now(), "id", Message{Kind: TransferStart, ID: 1, Body: export.Append(nil)})
	receiver.Handle(time.Now(), "id", Message{Kind: TransferChunk, ID: 1, Body: chunk})
	if cause := replica.Unreadable.Causes()["b"]; !errors.Is(cause, crdt.ErrUnknown) {
		t.Errorf("the cause is %v", cause)
	}
}
