package replicas

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	repairRound = 250 * time.Millisecond
	// A disk that damages each new copy must not keep the peers busy with transfers. So a
	// repair that follows another waits, twice as long each time, up to this long.
	maxRepairPause = 5 * time.Minute
)

// errRepairOvertaken ends a repair whose DB was flushed, reloaded or damaged anew.
var errRepairOvertaken = errors.New("the repair has to begin again")

// Repair brings a node with damaged data back, from its memory or its peers, and keeps the writes that only
// it had. Storage does each step and refuses clients meanwhile; this decides when each is safe.
type Repair struct {
	replicas *Replicas
	log      *slog.Logger
	status   atomic.Pointer[RepairStatus]
	stop     func()

	lastBegan time.Time
	pause     time.Duration
}

// RepairStatus is what keeps a repair from going on. It is zero while nothing does.
type RepairStatus struct {
	NoSource bool     // no member with sound data answers
	Absent   []string // members that must answer first, since they may have writes that this node cannot read
	Failure  error    // of the last step, which is tried again
}

// NewRepair returns a Repair, which does nothing until Start.
func (r *Replicas) NewRepair(log *slog.Logger) *Repair {
	repair := &Repair{replicas: r, log: log}
	repair.status.Store(new(RepairStatus))
	return repair
}

// Status says what the repair waits for.
func (r *Repair) Status() RepairStatus { return *r.status.Load() }

// Start repairs the data whenever it needs that, until Close.
func (r *Repair) Start() { r.stop = concurrent.Start(r.run) }

// Close ends what Start began.
func (r *Repair) Close() {
	if r.stop != nil {
		r.stop()
	}
}

func (r *Repair) run(ctx context.Context) {
	for pause := time.Duration(0); concurrent.Sleep(ctx, pause); {
		err := r.step(ctx)
		pause = repairRound
		passing := errors.Is(err, errRepairOvertaken) || errors.Is(err, storage.ErrEnded) || errors.Is(err, storage.ErrMerging)
		if err != nil && !passing && ctx.Err() == nil {
			r.publish(RepairStatus{Failure: err})
			pause = 4 * repairRound
		}
	}
}

func (r *Repair) publish(status RepairStatus) {
	last := r.status.Swap(&status)
	switch {
	case status.NoSource && !last.NoSource:
		r.log.Warn("the repair waits: no member with sound data answers")
	case status.Absent != nil && last.Absent == nil:
		r.log.Warn("the repair waits for members that may have writes that this node cannot read", "members", status.Absent)
	case status.Failure != nil && last.Failure == nil:
		r.log.Error("a step of the repair failed; trying again", "error", status.Failure)
	}
}

func (r *Repair) step(ctx context.Context) error {
	store := r.replicas.store
	if store.Unfit() == nil {
		if err := r.endOutdatedStreams(ctx); err != nil {
			return err
		}
		r.publish(RepairStatus{})
		return nil
	}
	if job := store.SelfRepair(); job != nil {
		return r.refill(ctx, job)
	}
	if !store.Damaged() { // storage is waiting for a shortage to pass
		return nil
	}
	// The files stay where they are until something can replace them.
	if !store.DB().InMemory() && !r.hasSource(r.peerReports(ctx)) || time.Since(r.lastBegan) < r.pause {
		return nil
	}
	if time.Since(r.lastBegan) > 2*maxRepairPause {
		r.pause = 0
	}
	if r.Status().Failure == nil {
		r.log.Warn("setting the damaged data aside, to repair it", "cause", store.Unfit())
	}
	defer r.replicas.hurry()
	err := store.SetAside()
	if err == nil {
		r.lastBegan, r.pause = time.Now(), min(max(2*r.pause, time.Second), maxRepairPause)
	}
	return err
}

func (r *Repair) peerReports(ctx context.Context) cluster.Answers[Report] {
	if r.replicas.cluster.View().Refusal != nil { // replication has stopped
		return nil
	}
	return r.replicas.sources(ctx)
}

// hasSource reports whether some peer has the cluster's data, and publishes it if none has.
func (r *Repair) hasSource(peers cluster.Answers[Report]) bool {
	found := slices.ContainsFunc(peers, func(a cluster.Answer[Report]) bool { return a.Err == nil && !a.Reply.Fill.Filling })
	if !found || r.Status().NoSource {
		r.publish(RepairStatus{NoSource: !found})
	}
	return found
}

// refill needs the peers unless memory or the old log held everything.
func (r *Repair) refill(ctx context.Context, job *storage.SelfRepair) error {
	_, err := job.Replay()
	if err == nil && job.NeedsPeers() {
		err = r.fillFromPeers(ctx, job)
	}
	if err != nil {
		return err
	}
	kept, lossy, err := job.Finish()
	if err != nil {
		return err
	}
	if lossy {
		r.log.Error("repaired the data from the peers, but writes that no peer had may be lost", "damaged_files", kept)
	} else {
		r.log.Info("repaired the data, and lost nothing", "damaged_files", kept)
	}
	r.publish(RepairStatus{})
	return nil
}

func (r *Repair) fillFromPeers(ctx context.Context, job *storage.SelfRepair) error {
	var goal fillGoal
	err := r.until(ctx, job, func(peers cluster.Answers[Report]) bool {
		if !r.hasSource(peers) {
			return false
		}
		goal.update(peers)
		return job.Has(goal.Epoch, goal.Vector)
	})
	if err != nil {
		return err
	}
	return r.keepOwnWrites(ctx, job)
}

// keepOwnWrites adds to the peers' data what only the damaged files hold.
func (r *Repair) keepOwnWrites(ctx context.Context, job *storage.SelfRepair) error {
	complete, err := job.Replay()
	if complete || err != nil || r.replicas.cluster.View().ReadOnly != nil { // a DR copy has no writes of its own
		return err
	}
	err = r.until(ctx, job, func(peers cluster.Answers[Report]) bool {
		var absent []string
		behind := len(peers) == 0
		for _, a := range peers {
			if a.Err == nil {
				behind = behind || job.LacksOwn(a.Reply.Vector)
			} else if !isUnfit(a.Err) { // two damaged members must not wait for each other
				absent = append(absent, a.Member.Name)
			}
		}
		r.publish(RepairStatus{Absent: absent})
		return job.Complete() || absent == nil && !behind
	})
	if err != nil {
		return err
	}
	complete, err = job.Replay()
	if complete || err != nil {
		return err
	}
	return job.Graft()
}

// until asks the peers again and again, until done is content with their reports.
func (r *Repair) until(ctx context.Context, job *storage.SelfRepair, done func(cluster.Answers[Report]) bool) error {
	for !done(r.peerReports(ctx)) {
		if !concurrent.Sleep(ctx, repairRound) {
			return ctx.Err()
		}
		if job.Overtaken() {
			return errRepairOvertaken
		}
	}
	return nil
}

// endOutdatedStreams follows a repair that lost data. A backup or a DR copy may be
// the last to hold that data, and would drop it if it went on following this cluster.
func (r *Repair) endOutdatedStreams(ctx context.Context) error {
	db, cluster := r.replicas.store.DB(), r.replicas.cluster
	if !db.StreamsOutdated() {
		return nil
	}
	if state, _ := cluster.Control(); len(state.Streams) > 0 {
		reset := raftfsm.Command{ResetStreams: &raftfsm.ResetStreams{}}
		if _, err := cluster.ProposeWithQuorum(ctx, admin.Caller{User: "repair"}, reset); err != nil {
			return err
		}
		r.log.Warn("ended every backup and DR stream, so that their copies keep what the repair lost", "streams", len(state.Streams))
	}
	return db.StreamsEnded()
}

// unfitRefusal is how a member says that its data is damaged or under repair. It must not
// report its vector then: the sweep would take that for all that it has written.
func unfitRefusal(cause error) error {
	return &admin.Error{Code: admin.IOError, Message: cause.Error()}
}

func isUnfit(err error) bool {
	refusal, ok := errors.AsType[*admin.Error](err)
	return ok && refusal.Code == admin.IOError
}
