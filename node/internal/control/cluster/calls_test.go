package cluster

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

func TestCalls(t *testing.T) {
	t.Parallel()
	entered, released := make(chan bool), make(chan struct{})
	a := newNode(t, "a").start()
	b := newNode(t, "b", seededBy(a))
	b.setup = func(c *Cluster) {
		Handle(c, "repeat", func(_ context.Context, from raftfsm.Member, count int) (string, error) {
			if count < 0 {
				return "", refuse(admin.DiskFull, "no room")
			}
			return strings.Repeat(from.Name, count), nil
		})
		Handle(c, "block", func(ctx context.Context, _ raftfsm.Member, _ struct{}) (struct{}, error) {
			_, hasDeadline := ctx.Deadline()
			entered <- hasDeadline
			<-ctx.Done()
			close(released)
			return struct{}{}, nil
		})
	}
	settle(t, a, b.start())
	to := b.View().Self
	repeat := func(from *testNode, count int) {
		t.Helper()
		got, err := Call[int, string](t.Context(), from.Cluster, to, "repeat", count)
		if err != nil || got != strings.Repeat(from.name, count) {
			t.Fatalf("from %s: %d bytes, %v", from.name, len(got), err)
		}
	}
	repeat(a, 1<<20)
	repeat(b, 1)
	_, err := Call[int, string](t.Context(), a.Cluster, to, "repeat", -1)
	wantRefusal(t, err, admin.DiskFull, "no room")
	_, err = Call[int, string](t.Context(), a.Cluster, to, "absent", 0)
	wantRefusal(t, err, admin.Failed, "does not know")

	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	go func() {
		if !<-entered {
			t.Error("the deadline did not travel with the call")
		}
		cancel()
	}()
	if _, err := Call[struct{}, struct{}](ctx, a.Cluster, to, "block", struct{}{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled call returned %v", err)
	}
	<-released

	repeat(a, 1)
	b.close()
	b.start()
	repeat(a, 1) // the pooled connection is stale
}
