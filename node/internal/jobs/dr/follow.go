package dr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

const (
	mergePoll    = 10 * time.Millisecond
	shareTimeout = 2 * time.Second
	// A source member that is cut off from most of its cluster for this long is left for another.
	hopAfter = 3 * time.Second
)

// converse pulls from this member's vector on, until that stops being the way to go on.
func (j *job) converse(ctx context.Context) error {
	db := j.Store.DB()
	switch {
	case db.Epoch() > j.tag.DR.Epoch:
		// The data hears of a flush a moment before the tag does.
		if tag, err := j.latest(ctx, j.tag.Name); err != nil || tag.DR.Epoch >= db.Epoch() {
			return err
		}
		return j.end(ctx, raftfsm.Failed, "this cluster was recovered in the middle of following a flush")
	case db.Epoch() < j.tag.DR.Epoch:
		return errors.New("this member has yet to follow a flush")
	}
	if err := j.awaitMerge(ctx, db); err != nil {
		return err
	}
	from := crdt.Frontier{Epoch: j.tag.DR.SourceEpoch, Vector: db.Vector()}
	// An empty member takes a copy, since a replay would show its clients keys that have been deleted.
	needsCopy := j.outdated || !j.tag.DR.Copied && !j.copied.Load() || len(from.Vector) == 0 && j.filled != db
	req := request{Conversation: cluster.NewID(), Cursor: from.Append(nil), Copy: needsCopy}
	var spool *storage.Import
	defer func() {
		if spool != nil {
			spool.Abort()
		}
	}()
	for j.Store.DB() == db {
		req.Sure = !j.unsure.Load()
		next, err := j.link.call(ctx, j.tag, opPull, req)
		if err != nil {
			return err
		}
		req.Cursor, j.link.shun = nil, ""
		if next.Step != stepWait {
			req.Taken++
		}
		switch {
		case next.Step == stepWait:
		case next.Step == stepFrames:
			err = j.applyFrames(ctx, db, next.body)
		case next.Step == stepMark:
			j.watchMember(next.Missing)
		case next.Step == stepFlush:
			return j.followFlush(ctx, next.Epoch, next.Start)
		case next.Step == stepAhead:
			return j.copyAnew(ctx)
		case next.Step == stepCopyStart && spool == nil:
			spool, err = j.beginCopy(db, next.body)
		case next.Step == stepCopyChunk && spool != nil:
			err = spool.Add(next.body)
		case next.Step == stepCopyEnd && spool != nil:
			whole := spool
			spool = nil
			return j.acceptCopy(ctx, db, whole, next)
		case next.Step == stepLost: // also how a change of member shows
			return nil
		default:
			err = fmt.Errorf("the source sent %.32q out of turn", next.Step)
		}
		err = errors.Join(err, j.refresh())
		if err != nil {
			return err
		}
		j.progress.took(next)
	}
	return nil
}

// admitted runs apply unless the tag has stopped. An abort waits for it, so nothing is applied after one.
func (j *job) admitted(ctx context.Context, apply func() error) error {
	if !j.lease.holds() {
		j.lease.renew(ctx, j.DR, memberRequest{})
	}
	j.applying.Lock()
	defer j.applying.Unlock()
	if err := j.refresh(); err != nil {
		return err
	}
	if !j.lease.holds() {
		return errCutOff
	}
	return apply()
}

func (j *job) applyFrames(ctx context.Context, db *storage.DB, body []byte) error {
	return j.admitted(ctx, func() (err error) {
		for frames := codec.NewReader(body); frames.More() && err == nil; {
			var f crdt.Frame
			encoded := frames.Bytes()
			f, err = crdt.DecodeFrame(encoded)
			if err != nil || f.Epoch != j.tag.DR.SourceEpoch {
				err = errors.New("the source sent a frame that is malformed, or of another epoch")
				break
			}
			f.Epoch = db.Epoch()
			var outcome storage.Outcome
			outcome, err = db.Mirror(&f, crdt.InEpoch(encoded, f.Epoch))
			if err == nil && outcome == storage.Early {
				err = errors.New("a frame has to wait for data that this member is fetching from its peers")
			}
		}
		return errors.Join(err, db.WriteLog())
	})
}

func (j *job) beginCopy(db *storage.DB, body []byte) (*storage.Import, error) {
	r := codec.NewReader(body)
	transfer := storage.ReadTransfer(&r)
	if r.End() != nil || transfer.Epoch != j.tag.DR.SourceEpoch {
		return nil, errors.New("the source began a copy that is malformed, or of another epoch")
	}
	transfer.Epoch = db.Epoch()
	spool, err := db.Import(transfer)
	if err != nil {
		return nil, err
	}
	j.Log.Info("copying the source", "tag", j.tag.Name, "from", j.link.addr)
	return spool, nil
}

func (j *job) acceptCopy(ctx context.Context, db *storage.DB, spool *storage.Import, end reply) error {
	err := j.admitted(ctx, spool.Accept)
	if errors.Is(err, errSuperseded) || errors.Is(err, errCutOff) {
		spool.Abort()
	}
	if err != nil {
		return err
	}
	j.progress.took(end)
	if err := j.awaitMerge(ctx, db); err != nil {
		return err
	}
	// The copy is in no log, so the peers have to be told to come for it.
	ctx, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	j.Replicas.Converge(ctx)
	j.filled, j.outdated = db, false
	j.copied.Store(true)
	j.wake.Raise()
	return nil
}

// awaitMerge waits for replication to apply a transfer that has been accepted.
func (j *job) awaitMerge(ctx context.Context, db *storage.DB) error {
	if db.Merging() {
		j.host.Hurry()
	}
	for db.Merging() && j.Store.DB() == db {
		if err := j.host.Stall(); err != nil {
			j.progress.stall("the copy cannot be applied: " + err.Error())
		} else {
			j.progress.took(reply{Step: stepWait})
		}
		if !concurrent.Sleep(ctx, mergePoll) {
			return ctx.Err()
		}
	}
	return nil
}

// watchMember leaves a source member that has lost touch with most of its cluster.
func (j *job) watchMember(missing []string) {
	switch {
	case 2*len(missing) <= len(j.tag.DR.Learned):
		j.partial = time.Time{}
	case j.partial.IsZero():
		j.partial = time.Now()
	case time.Since(j.partial) > hopAfter:
		j.link.shun, j.partial = j.link.addr, time.Time{}
	}
}

// followFlush moves on to the source's next epoch, if this cluster may drop what it holds.
func (j *job) followFlush(ctx context.Context, epoch uint64, start replication.Succession) error {
	if start == replication.KeepsData { // nothing goes, so the copy only has to get what has been added
		j.outdated = true
		return j.edit(ctx, func(t *raftfsm.Tag) { t.DR.SourceEpoch = max(t.DR.SourceEpoch, epoch) })
	}
	// Whether keys are held must not depend on a peer that has yet to see the last deletes.
	share, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	j.Replicas.Converge(share)
	tag, err := j.latest(ctx, j.tag.Name)
	switch {
	case err != nil:
		return fmt.Errorf("the source was flushed, and the destination cannot follow: %w", err)
	case !j.mine(tag):
		return errSuperseded
	case epoch <= tag.DR.SourceEpoch:
		return nil
	}
	tag.DR.SourceEpoch = epoch
	if start == replication.StartsWithData {
		tag.DR.Copied, tag.State = false, raftfsm.Starting
		j.copied.Store(false)
	}
	switch rejection, err := j.Cluster.Mirror(ctx, admin.Caller{User: "dr"}, tag); {
	case err != nil:
		return err
	case rejection == raftfsm.Vetoed:
		state, _ := j.Cluster.Control()
		return j.end(ctx, raftfsm.AbortedSourceFlushed, "the source was flushed, and this cluster has kept its data because --allow-flush is missing on "+vetoes(state.Members))
	case rejection == "":
		j.Cluster.Spread(ctx)
		j.filled = j.Store.DB()
	}
	return nil
}

// copyAnew drops a copy that holds writes which the source has lost, if this cluster may. No
// transfer could mend it, since it would not bring back what those writes had replaced.
func (j *job) copyAnew(ctx context.Context) error {
	const why = "the source has lost writes that this copy holds, as when its disks are put back from an older image"
	tag, err := j.latest(ctx, j.tag.Name)
	switch {
	case err != nil:
		return fmt.Errorf("%s, and the destination cannot start over: %w", why, err)
	case !j.mine(tag):
		return errSuperseded
	}
	tag.DR.Copied, tag.State = false, raftfsm.Starting
	j.copied.Store(false)
	switch rejection, err := j.Cluster.Mirror(ctx, admin.Caller{User: "dr"}, tag); {
	case err != nil:
		return err
	case rejection == raftfsm.Vetoed:
		state, _ := j.Cluster.Control()
		return j.end(ctx, raftfsm.Failed, why+", and this cluster has kept them because --allow-flush is missing on "+vetoes(state.Members))
	case rejection == "":
		j.Log.Warn(why+"; copying it anew", "tag", tag.Name)
		j.Cluster.Spread(ctx)
	}
	return nil
}

// vetoes names the members that have not opted in to flushes.
func vetoes(members []raftfsm.Member) string {
	var names []string
	for _, m := range members {
		if !m.AllowFlush {
			names = append(names, m.Name)
		}
	}
	return strings.Join(names, ", ")
}
