package cluster

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
)

func TestARefusedResendDoesNotProveThatNothingHappened(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 2)
	a, b := nodes[0], nodes[1]
	var calls atomic.Int64
	rpc.Handle(&a.network.calls, "change", func(context.Context, transport.Identity, struct{}) (struct{}, error) {
		if calls.Add(1) > 1 {
			return struct{}{}, refuse(admin.Unavailable, "no quorum")
		}
		a.network.transport.CloseIf(func(conn *transport.Conn) bool { return conn.Kind == kindCall })
		return struct{}{}, nil
	})
	reports := b.peers.survey(t.Context()) // leaves a connection in the pool
	_, err := askLeader[struct{}, struct{}](t.Context(), b.peers, reports, "change", func(bool) struct{} { return struct{}{} })
	wantRefusal(t, err, admin.Unconfirmed, "may or may not")
}
