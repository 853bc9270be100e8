package epochs

import (
	"strings"
	"testing"

	"github.com/sluicedb/sluice/raftfsm"
)

func TestAPurgeNamesTheLogThatAStreamHolds(t *testing.T) {
	if copies := elsewhere(raftfsm.State{}); len(copies) > 0 {
		t.Errorf("a cluster with no copy names %q", copies)
	}
	copies := elsewhere(raftfsm.State{Streams: []raftfsm.Stream{{Kind: raftfsm.Backup}}})
	if len(copies) != 1 || !strings.Contains(copies[0], "until every stream has read them") {
		t.Errorf("a cluster with a stream names %q", copies)
	}
}
