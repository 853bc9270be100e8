package cli

import (
	"fmt"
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

func TestAWaitOutlastsLoadingButNoOtherRefusal(t *testing.T) {
	for refusal, givesUp := range map[*admin.Error]bool{
		{Code: admin.Loading}:    false,
		{Code: admin.Failed}:     true,
		{Code: admin.NotAllowed}: true,
	} {
		if got := waitingCannotHelp(fmt.Errorf("status: %w", refusal)); got != givesUp {
			t.Errorf("after %s a wait gives up: %v, want %v", refusal.Code, got, givesUp)
		}
	}
}
