package links

import (
	"context"
	"testing"
	"time"

	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

func TestAStallEndsWithItsTransfer(t *testing.T) {
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that keepTime stops after a tick
	// As after a flush: the transfer that failed went with the old database.
	l := &Links{ctx: ctx, replica: &replication.Replica{Store: store, Heartbeat: time.Second}}
	publish(&l.mergeStall, storage.ErrDiskFull)
	l.receiver.receiver = l.replica.NewReceiver(l.send)
	l.keepTime()
	if err := l.Stall(); err != nil {
		t.Errorf("with no transfer left, it still reports %v", err)
	}
}
