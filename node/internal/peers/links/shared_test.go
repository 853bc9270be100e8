package links

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// The clock is the test's own, so a minute's stall takes no time, and a call that waited would never return.
func TestHeartbeatsAndQuestionsGoOnWhileTheReceiverIsBusy(t *testing.T) {
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	synctest.Test(t, func(t *testing.T) {
		// A later epoch makes the Receiver call Adopt in the middle of its turn, which stands in for a long checkpoint.
		busy, done := make(chan struct{}), make(chan struct{})
		replica := &replication.Replica{Store: store, Heartbeat: time.Second, Adopt: func(uint64) { close(busy); <-done }}
		l := &Links{replica: replica, outboxes: map[string]chan replication.Message{}, redial: map[string]concurrent.Signal{}}
		l.receiver.receiver = replica.NewReceiver(l.send)
		l.enlist("b", "b")

		ctx, cancel := context.WithCancel(t.Context())
		near, far := net.Pipe()
		var receiving sync.WaitGroup
		receiving.Go(func() { _ = l.receive(ctx, "b", near, nil) })
		defer func() { close(done); cancel(); receiving.Wait() }()
		encoder := replication.NewEncoder(far)
		if encoder.Encode(replication.Message{Kind: replication.Status, Epoch: 1}) != nil || encoder.Flush() != nil {
			t.Fatal("the receiver has hung up")
		}
		<-busy

		decoder := replication.NewDecoder(dial.Watchful(far, silence))
		for began := time.Now(); time.Since(began) < time.Minute; {
			if m, err := decoder.Decode(); err != nil || m.Kind != replication.Have {
				t.Fatalf("after %v the peer got %+v, %v", time.Since(began), m, err)
			}
		}
		l.Hurry()
		if stall, lag, peers := l.Stall(), l.Lag("b", nil), l.Connected(); stall != nil || lag != 0 || peers != 1 {
			t.Errorf("stall %v, lag %v, %d peers", stall, lag, peers)
		}
	})
}
