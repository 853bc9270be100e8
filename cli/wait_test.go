package cli

import (
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
)

func TestARemovedNodeIsNeverReady(t *testing.T) {
	status := admin.Status{Name: "b", ClusterID: "c", Leader: "a", Members: []admin.Member{{Name: "a", Reachable: true}}}
	for _, status.Settled = range []bool{false, true} {
		if err := status.Obstacle(1); err == nil || !strings.Contains(err.Error(), "b is not a member") {
			t.Errorf("settled %v: got %v", status.Settled, err)
		}
	}
}
