package epochs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	tidyEvery = 5 * time.Second
	// An image is made before the entry that names it. One that has waited this long for that never will be named.
	orphanedAfter = longest + 5*time.Minute
)

// janitor drops the images that the control state no longer wants, also on a member that was away when that was decided.
type janitor struct {
	Config
	started  time.Time
	oldPurge uint64 // the last purge that the node knew of when it started

	turn   chan struct{}     // a lock for the rest, whose wait can be cancelled
	listed []raftfsm.Fixture // at the last look
	erased uint64            // the last purge that has been carried out
}

func (j *janitor) run(ctx context.Context) {
	for failing := false; ; {
		_, outdated := j.Cluster.Control()
		err := j.tidy(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			j.Log.Warn("cannot finish a purge yet; trying again", "error", err)
		}
		failing = err != nil
		select {
		case <-outdated:
		case <-time.After(tidyEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (j *janitor) tidy(ctx context.Context) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if view := j.Cluster.View(); !view.Joined || view.Removed {
		return nil
	}
	state, _ := j.Cluster.Control()
	beginning, epoch := j.Cluster.Beginning(), j.Store.DB().Epoch()
	j.Store.DropImages(func(image storage.Image) bool {
		if image.Name == beginning.Source.Image() && epoch < beginning.Epoch { // the switch has failed so far
			return false
		}
		return j.unwanted(image, state, beginning)
	})
	j.listed = state.Fixtures
	if j.erased == state.PurgedAt {
		return nil
	}
	err := j.erase(ctx, state.PurgedAt)
	if err == nil {
		j.erased = state.PurgedAt
	}
	return err
}

func (j *janitor) unwanted(image storage.Image, state raftfsm.State, beginning raftfsm.Beginning) bool {
	names := func(f raftfsm.Fixture) bool { return f.Source().Image() == image.Name }
	switch {
	case image.Epoch != nil:
		return *image.Epoch < state.Purged
	case slices.ContainsFunc(state.Fixtures, names):
		return false
	case slices.ContainsFunc(j.listed, names):
		return true // a fixture that has been deleted
	case beginning.Source.Kind == raftfsm.FromRestore && image.Name == beginning.Source.Image():
		return true // a restore that is done
	case state.PurgedAt != j.oldPurge && image.Made.Before(j.started):
		return true // a purge cannot wait to see whether what an earlier process has left will be named
	}
	return min(time.Since(image.Made), time.Since(j.started)) > orphanedAfter
}

func (j *janitor) erase(ctx context.Context, purgedAt uint64) error {
	if err := j.Store.Erase(); err != nil {
		return err
	}
	log, running := j.Cluster.Log()
	if !running {
		return errors.New("it takes no part in Raft now, and so cannot clear its Raft log")
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return log.Scrub(ctx, purgedAt)
}
