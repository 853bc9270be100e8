package replication

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

func openStore(t *testing.T) *storage.Store {
	t.Helper()
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20, LogRetention: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestMirroredFramesArePushedAndPeersFramesAreNot(t *testing.T) {
	source := openStore(t)
	tail, session := source.DB().Tail(), source.NewSession()
	err := session.Write(crdt.KeyID{Space: crdt.NewSpace(0, crdt.Types()[0]), Name: []byte("k")}, func(k *crdt.Key, c *crdt.Change) error {
		crdt.MVRegSet(k, c, []byte("v"))
		return nil
	})
	if err != nil || session.Commit() != nil {
		t.Fatal(err)
	}
	encoded, _, _ := tail.Next()
	frame, err := crdt.DecodeFrame(encoded)
	if err != nil {
		t.Fatal(err)
	}
	for _, mirrored := range []bool{false, true} {
		store := openStore(t)
		sender := (&Replica{Store: store, Log: slog.New(slog.DiscardHandler)}).NewSender("peer", "peer")
		apply := store.DB().Apply
		if mirrored {
			apply = store.DB().Mirror
		}
		if outcome, err := apply(&frame, encoded); outcome != storage.Applied || err != nil || store.DB().WriteLog() != nil {
			t.Fatal(outcome, err)
		}
		if m, _, _ := sender.Next(time.Now()); bytes.Contains(m.Body, encoded) != mirrored {
			t.Errorf("mirrored is %v, and the peer gets %+v", mirrored, m)
		}
		sender.Close()
	}
}
