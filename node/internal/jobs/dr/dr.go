// Package dr keeps one cluster as a live copy of another. It owns the job on the
// destination, what the source serves that job, and the operations behind
// `sluice dr`. It may import streams and its parts, admin, raftfsm, storage, crdt
// and the packages under internal.
package dr

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

const (
	subject = "DR"
	// operationTimeout bounds each operation behind `sluice dr`.
	operationTimeout = time.Minute
)

// Host is what DR needs of a node beyond the parts that every reader of streams does.
type Host struct {
	Bind    string // of the client port
	Port    int
	Hurry   func()               // makes replication look for work now
	Stall   func() error         // why it cannot apply a transfer
	Limiter *replication.Limiter // whose places and rate a copy shares with the transfers to peers
}

// DR is one node's part in DR, as a source and as a destination.
type DR struct {
	feed.Parts
	Operations engine.Operations // of SYSTEM DR

	host    Host
	process string // tells this process from a copy of its disk

	starting sync.Mutex // held to prepare a new tag
	applying sync.Mutex // held to check that a tag still runs, and apply what it brought
	progress progress
	logins   logins

	readers       readers
	conversations conversations
	intake        intake
}

// Register adds DR's operations and job to a node that has yet to start. Close the result.
func Register(parts feed.Parts, host Host) *DR {
	d := &DR{Parts: parts, Operations: engine.Operations{}, host: host, process: cluster.NewID()}
	d.conversations.ctx, d.conversations.stop = context.WithCancel(context.Background())
	for name, operation := range map[string]func(context.Context, admin.Caller, admin.DRRequest) (admin.DRStatus, error){
		"STATUS": d.status, "START": d.start, "PAUSE": d.pause, "RESUME": d.resume, "MODIFY": d.modify, "SWITCH": d.switchOver, "ABORT": d.abort,
	} {
		d.Operations[name] = engine.JSON(func(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
			if by.Stream != "" {
				return admin.DRStatus{}, errNotForReaders
			}
			// Each has several steps, and should not stop between two because its client went.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), operationTimeout)
			defer cancel()
			defer context.AfterFunc(d.conversations.ctx, cancel)()
			return operation(ctx, by, req)
		})
	}
	d.registerSource()
	cluster.Handle(d.Cluster, methodMember, d.answerMember)
	cluster.Handle(d.Cluster, methodReader, d.readers.answer)
	cluster.Handle(d.Cluster, methodProgress, d.progress.answer)
	d.Tags.Handle(raftfsm.DR, d.work)
	return d
}

// Close ends the operations under way, and what this node is serving to destinations.
func (d *DR) Close() {
	d.conversations.close()
	d.intake.close()
}

// latest returns a tag as the leader knows it.
func (d *DR) latest(ctx context.Context, name string) (raftfsm.Tag, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return raftfsm.Tag{}, err
	}
	return tags.Find(state, raftfsm.DR, name)
}

// current returns this node's copy of a tag, and false if another run has taken its name.
func (d *DR) current(tag raftfsm.Tag) (raftfsm.Tag, bool) {
	state, _ := d.Cluster.Control()
	if now, ok := state.Tag(raftfsm.DR, tag.Name); ok && now.Run == tag.Run {
		return now, true
	}
	return tag, false
}

// update changes one run of a tag.
func (d *DR) update(ctx context.Context, by admin.Caller, tag raftfsm.Tag, edit func(*raftfsm.Tag) error) (raftfsm.Tag, error) {
	updated, err := d.Tags.Update(ctx, by, raftfsm.DR, tag.Name, func(t *raftfsm.Tag) error {
		if t.Run != tag.Run {
			return admin.Errorf(admin.Failed, "the DR tag %q was started anew meanwhile; see `sluice dr status`", tag.Name)
		}
		return edit(t)
	})
	if err != nil {
		return tag, err
	}
	return updated, nil
}

func errEnded(tag raftfsm.Tag) error {
	why := ""
	if tag.Error != "" {
		why = " (" + tag.Error + ")"
	}
	return admin.Errorf(admin.Failed, "the DR tag %q has ended as %s%s; see `sluice dr status`", tag.Name, tag.State, why)
}
