// Package backup owns backup tags: the operations on them, and the job that turns
// a tag's stream into files. It may import streams and its parts, admin,
// raftfsm, storage, crdt and the packages under internal.
//
// Raft holds only what another owner would need. Progress and the reason for a
// stall stay in the owner's memory, and status asks for them there.
package backup

import (
	"context"
	"sync"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/raftfsm"
)

type service struct {
	feed.Parts
	root string

	mu      sync.Mutex
	jobs    map[string]*job         // by run; one that has stopped stays for as long as its tag does
	keepers map[string]*leaseKeeper // by run
}

// Register adds the job of backup to a node that has yet to start, and returns the operations of SYSTEM BACKUP.
func Register(parts feed.Parts, backupRoot string) engine.Operations {
	s := &service{Parts: parts, root: backupRoot, jobs: map[string]*job{}, keepers: map[string]*leaseKeeper{}}
	parts.Tags.Handle(raftfsm.Backup, s.work)
	parts.Tags.HandleEvenPaused(raftfsm.Backup, s.keepLease)
	cluster.Handle(parts.Cluster, methodProgress, s.progress)
	operations := engine.Operations{"START": engine.JSON(s.start), "STATUS": engine.JSON(s.status), "LIST": engine.JSON(s.list)}
	for name, edit := range map[string]func(*raftfsm.Tag) error{"PAUSE": pause, "RESUME": resume, "DISCONTINUE": discontinue, "ABORT": abort} {
		operations[name] = engine.JSON(s.change(name, edit))
	}
	return operations
}

func (s *service) open(ctx context.Context, dest string) (blob.Store, error) {
	return blob.OpenDetached(ctx, dest, blob.Options{Root: s.root, Confined: true})
}

func (s *service) sourceOf(tag raftfsm.Tag) archive.Source {
	return archive.Source{
		ClusterID: s.Cluster.View().ClusterID, Tag: tag.Name, Run: tag.Run, Recipients: tag.Backup.Recipients,
		Level: func() byte { return byte(s.Cluster.Level()) },
	}
}
