// Package restore is a node's part in a restore. The command reads the backup, and the node decides whether it may begin.
//
// A staged restore is built on every member beside the live data, and is then one Raft entry. Where that
// cannot be, the node writes the keys one by one: a tag then records the restore until it finishes, and names
// the one attempt that may write.
// It may import cluster, epochs, feed, engine, admin, raftfsm, storage, crdt, archive/batch and the packages under internal.
package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/jobs/epochs"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	tagName = "restore" // there is only one, so that two cannot mix
	maxText = 32 << 10
)

type restorer struct {
	feed.Parts
	epochs  *epochs.Epochs
	attempt atomic.Pointer[attempt] // the last that began on this node
	staging atomic.Pointer[staging] // likewise
	site    site
}

// Register adds the calls of restore to a node that has yet to start, and returns the operations of SYSTEM RESTORE.
// Call stop before the Store is closed.
func Register(parts feed.Parts, images *epochs.Epochs) (_ engine.Operations, stop func()) {
	r := &restorer{Parts: parts, epochs: images, site: site{store: parts.Store, cluster: parts.Cluster}}
	cluster.Handle(r.Cluster, methodBuild, r.site.obey)
	cluster.Handle(r.Cluster, methodStored, r.stored)
	planOnly := func(ctx context.Context, _ admin.Caller, req admin.RestoreRequest) (admin.RestorePlan, error) {
		plan, _, err := r.plan(ctx, req)
		return plan, err
	}
	return engine.Operations{
		"PLAN": engine.JSON(planOnly), "BEGIN": engine.JSON(r.begin), "SCAN": engine.JSON(r.scan), "WRITE": r.write,
		"FINISH": engine.JSON(r.finish), "ABANDON": engine.JSON(r.abandon),
		"FLUSHES": engine.JSON(r.flushes),
		"STAGE":   engine.JSON(r.stage), "CHUNKS": r.forward(addChunks), "STEP": engine.JSON(r.step), "FRAMES": r.forward(addFrames),
		"SWITCH": engine.JSON(r.switchOver), "UNSTAGE": engine.JSON(r.unstage),
	}, r.site.close
}

// unfinished returns the restore that has begun and not ended, unless a flush has left nothing of it.
func unfinished(state raftfsm.State) (raftfsm.RestoreJob, bool) {
	tag, ok := state.Tag(raftfsm.Restore, tagName)
	return tag.Restore, ok && tag.State.Active() && state.Epoch <= tag.Restore.Epoch
}

// Unfinished returns the arguments of a restore that has begun and not ended, or "" if there is none.
func Unfinished(state raftfsm.State) string {
	if job, ok := unfinished(state); ok {
		return job.Command
	}
	return ""
}

func wayOut(job raftfsm.RestoreJob) string {
	return fmt.Sprintf("run `sluice restore %s` again, or give it up with `sluice restore --abandon`", job.Command)
}

func checkText(texts ...string) error {
	if slices.ContainsFunc(texts, func(s string) bool { return s == "" || len(s) > maxText || strings.ContainsFunc(s, unicode.IsControl) }) {
		return admin.Errorf(admin.Failed, "a restore must be described in 1 to %d bytes of text on one line; use `sluice restore`", maxText)
	}
	return nil
}

func checkWritable(state raftfsm.State) error {
	if lock, locked := state.Lock(); locked {
		return admin.Errorf(admin.ReadOnly, "this cluster is read-only for DR tag %q; restore into another, or run `sluice dr abort` on it first", lock.Name)
	}
	return nil
}

// flushes lists what --before-flush can name.
func (r *restorer) flushes(ctx context.Context, _ admin.Caller, _ struct{}) (admin.PastFlushes, error) {
	state, err := r.Cluster.Latest(ctx)
	past := admin.PastFlushes{Lineage: append(slices.Clone(state.Ancestors), state.ClusterID)}
	for _, event := range state.History {
		if event.Wipe.Time != 0 {
			past.Flushes = append(past.Flushes, admin.PastFlush{DB: &event.Wipe.DB, Before: crdt.Time(event.Wipe.Time - 1).Wall()})
		} else if event.Began != 0 && !event.Merged {
			past.Flushes = append(past.Flushes, admin.PastFlush{Epoch: event.Began - 1})
		}
	}
	return past, err
}
