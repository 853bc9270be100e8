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

func TestLateTimersDoNotSlowATransferAndAPauseDoesNotSpeedItUp(t *testing.T) {
	limiter, began := NewLimiter(1, 1000), time.Unix(1000, 0)
	o := outgoing{resumeAt: began}
	for range 100 {
		o.resumeAt = limiter.Charge(o.dueAt(o.resumeAt.Add(time.Millisecond)), 2)
	}
	if took := o.resumeAt.Sub(began); took != 200*time.Millisecond {
		t.Errorf("200 bytes at 1000 a second took %v", took)
	}
	if now := o.resumeAt.Add(time.Second); !o.dueAt(now).Equal(now) {
		t.Error("a pause was saved up")
	}
}
