package consensus

import (
	"errors"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

type fullDisk struct{ *raft.InmemStore }

func (fullDisk) SetUint64([]byte, uint64) error { return syscall.ENOSPC }

func TestATermThatCannotBeStoredStopsTheServerAndNotTheProcess(t *testing.T) {
	for name, request := range map[string]*raft.AppendEntriesRequest{
		"heartbeat": {RPCHeader: fromLeader, Term: 2},
		"append":    {RPCHeader: fromLeader, Term: 2, Entries: []*raft.Log{{Index: 1, Term: 2, Type: raft.LogNoop}}},
	} {
		t.Run(name, func(t *testing.T) {
			node, leader := follower(t, fullDisk{raft.NewInmemStore()})
			must(t, node.Failure())
			var reply raft.AppendEntriesResponse
			if err := leader.AppendEntries("b", "b", request, &reply); err == nil && reply.Success {
				t.Error("it answered in a term that it had not stored")
			}
			if err := node.Failure(); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("its failure is %v", err)
			}
		})
	}
}
