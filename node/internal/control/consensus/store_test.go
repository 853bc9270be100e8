package consensus

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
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

// slowDisk holds up the writing of commands, and then ends it with what it is sent.
type slowDisk struct {
	*raft.InmemStore
	slow    *atomic.Bool
	verdict chan error
}

func (d slowDisk) StoreLogs(entries []*raft.Log) error {
	if d.slow.Load() {
		return <-d.verdict
	}
	return d.InmemStore.StoreLogs(entries)
}

func TestALeaderSendsACommandWhileItWritesItButCommitsOnlyAfterwards(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	await := func(what string, holds func() bool) {
		for !holds() {
			if !concurrent.Sleep(ctx, time.Millisecond) {
				t.Fatalf("timed out waiting until %s", what)
			}
		}
	}
	// With so long a timeout, neither server gives up on the other however busy the machine is.
	cfg := Config{ID: "b", Log: slog.New(slog.DiscardHandler), Applied: func(raftfsm.State) {}, ElectionTimeout: time.Minute}
	b, err := Start(cfg, &Store{backend: raft.NewInmemStore()})
	must(t, err)
	defer func() { must(t, b.Close()) }()
	disk := slowDisk{raft.NewInmemStore(), new(atomic.Bool), make(chan error)}
	store := &Store{backend: disk}
	_, err = store.Found(raftfsm.Founded("cluster", raftfsm.Member{ID: "a"}, 0))
	must(t, err)
	cfg.ID, cfg.Dial = "a", dialer(b)
	a, err := Start(cfg, store)
	must(t, err)
	defer func() { must(t, a.Close()) }()
	defer close(disk.verdict)
	await("a leads", a.Leading)
	must(t, errors.Join(a.Add(ctx, "b"), a.Promote(ctx, "b"), a.Barrier(ctx)))

	before, proposed := a.raft.LastIndex(), make(chan error, 1)
	disk.slow.Store(true)
	go func() {
		_, err := a.Propose(ctx, raftfsm.Command{Note: &raftfsm.Note{}})
		proposed <- err
	}()
	await("b has the command", func() bool { return b.raft.LastIndex() > before })
	for range 10 { // time for b's answer to arrive
		must(t, a.raft.VerifyLeader().Error())
	}
	disk.verdict <- syscall.EIO
	if err := <-proposed; err == nil || a.State().Index > before {
		t.Fatal("a command was committed that only one of two voters has")
	}
}
