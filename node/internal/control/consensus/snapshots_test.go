package consensus

import (
	"sync"
	"testing"

	"github.com/hashicorp/raft"
)

func TestTheLaterOfTwoSnapshotsStays(t *testing.T) {
	store, err := Create(t.TempDir() + "/raft.db")
	must(t, err)
	defer func() { must(t, store.Close()) }()
	kept := snapshots{store.backend}
	for last := uint64(2); last <= 40; last += 2 {
		var closing sync.WaitGroup
		for _, index := range []uint64{last - 1, last} {
			sink, err := kept.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, nil)
			must(t, err)
			closing.Go(func() { _ = sink.Close() }) // the earlier may be refused
		}
		closing.Wait()
		if latest, err := kept.load(); err != nil || latest.Meta.Index != last {
			t.Fatalf("kept snapshot %d, want %d: %v", latest.Meta.Index, last, err)
		}
	}
}
