package backup

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/raftfsm"
)

// lastWordTimeout bounds the try to say in a lease that its backup was ended.
const lastWordTimeout = 5 * time.Second

// leaseKeeper writes the lease of one backup for as long as this node owns it, paused or not.
type leaseKeeper struct {
	service *service
	tag     raftfsm.Tag

	writing sync.Mutex // held through a write, so that the last word is the last one stored
	ended   bool       // under writing

	mu    sync.Mutex
	claim archive.Claim
}

// keeperOf returns the one keeper of a backup.
func (s *service) keeperOf(tag raftfsm.Tag) *leaseKeeper {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepers[tag.Run] == nil {
		s.keepers[tag.Run] = &leaseKeeper{service: s, tag: tag}
	}
	return s.keepers[tag.Run]
}

// keepLease renews the lease until the tag ends or moves, or the node stops.
func (s *service) keepLease(ctx context.Context, tag raftfsm.Tag) {
	keeper := s.keeperOf(tag)
	for ctx.Err() == nil {
		// A destination that fails shows in the job's own files, and the next renewal tries again.
		_ = keeper.write(ctx, false)
		select {
		case <-time.After(archive.LeaseRenewal):
		case <-ctx.Done():
		}
	}
	state, _ := s.Cluster.Control()
	if _, open := state.Stream(tag.Run); open {
		return // the backup goes on elsewhere, or after a restart
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordTimeout)
	defer cancel()
	_ = keeper.write(ctx, true) // or else the lease runs out by itself
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.keepers, tag.Run)
}

// advance takes a claim for the next renewal, if it reaches further than the last, and returns the furthest.
func (k *leaseKeeper) advance(claim archive.Claim) archive.Claim {
	k.mu.Lock()
	defer k.mu.Unlock()
	if claim.Through > k.claim.Through {
		k.claim = claim
	}
	return k.claim
}

// write stores the lease. Once it has said that the backup has ended, it stores no other.
func (k *leaseKeeper) write(ctx context.Context, ended bool) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	if k.ended {
		return nil
	}
	store, err := k.service.open(ctx, k.tag.Backup.Dest)
	if err != nil {
		return err
	}
	source := k.service.sourceOf(k.tag)
	claim := k.advance(archive.Claim{})
	if claim.Through == 0 { // what an earlier owner, or this node before a restart, has claimed still holds
		leases, err := archive.Location{Store: store, Cluster: source.ClusterID}.Leases(ctx)
		if err != nil {
			return err
		}
		for _, old := range leases {
			if old.Source.Tag == source.Tag && old.Source.Run == source.Run {
				claim = k.advance(old.Claim)
			}
		}
	}
	err = archive.Lease{Source: source, Renewed: time.Now(), Ended: ended, Claim: claim}.Write(ctx, store)
	k.ended = ended && err == nil
	return err
}
