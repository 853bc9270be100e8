package consensus

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicedb/sluice/raftfsm"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follower starts the server b, and returns the transport of a leader that the test plays.
func follower(t *testing.T, store backend) (*Node, *network) {
	t.Helper()
	node, err := Start(Config{ID: "b", Log: slog.New(slog.DiscardHandler), Applied: func(raftfsm.State) {}}, &Store{backend: store})
	must(t, err)
	leader := newNetwork(Config{ID: "a", Dial: dialer(node)}, hclog.NewNullLogger())
	t.Cleanup(func() { must(t, leader.Close()); must(t, node.Close()) })
	return node, leader
}

func dialer(to *Node) func(context.Context, string) (net.Conn, error) {
	return func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		go to.Serve(far)
		return near, nil
	}
}

var fromLeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a")}

func TestAppendAfterASnapshotCanBeRepeated(t *testing.T) {
	_, leader := follower(t, raft.NewInmemStore())
	state, err := raftfsm.Encode(raftfsm.State{Index: 2000})
	must(t, err)
	var installed raft.InstallSnapshotResponse
	must(t, leader.InstallSnapshot("b", "b", &raft.InstallSnapshotRequest{
		RPCHeader: fromLeader, SnapshotVersion: raft.SnapshotVersionMax, Term: 1, LastLogIndex: 2000, LastLogTerm: 1,
		Configuration: raft.EncodeConfiguration(raft.Configuration{}), Size: int64(len(state)),
	}, &installed, bytes.NewReader(state)))

	for _, c := range []struct {
		what           string
		term, prevTerm uint64
		want           bool
	}{
		{"the first append", 1, 1, true},
		{"its repeat, after a lost reply", 1, 1, true},
		{"a new leader's other entry", 2, 1, true},
		{"an entry of another history", 3, 2, false},
	} {
		var reply raft.AppendEntriesResponse
		must(t, leader.AppendEntries("b", "b", &raft.AppendEntriesRequest{
			RPCHeader: fromLeader, Term: c.term, PrevLogEntry: 2000, PrevLogTerm: c.prevTerm,
			Entries: []*raft.Log{{Index: 2001, Term: c.term, Type: raft.LogNoop}},
		}, &reply))
		if reply.Success != c.want {
			t.Errorf("%s: success is %v", c.what, reply.Success)
		}
	}
}
