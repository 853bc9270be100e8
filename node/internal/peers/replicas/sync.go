package replicas

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodReport = "data.report"
	methodAwait  = "data.await"

	// One await is bounded, so that a caller that has gone holds nothing for long.
	maxAwait      = 10 * time.Second
	reportTimeout = time.Second
)

// Report is how far a member's data has come.
type Report struct {
	crdt.Frontier
	Clock    crdt.Time       `json:"clock"`             // its wall clock, read before Vector
	Members  []string        `json:"members"`           // ids, as it knows them
	Writers  []crdt.Origin   `json:"writers,omitempty"` // the origins of its own writes
	Decider  crdt.Origin     `json:"decider,omitempty"` // and that of its last decisions
	Fill     FillStatus      `json:"fill,omitzero"`
	Problems []admin.Problem `json:"problems,omitempty"`

	SweepBehind bool `json:"sweep_behind,omitempty"` // its sweep does not keep up
	LostData    bool `json:"lost_data,omitempty"`    // in a repair, and the streams that may hold it have yet to be ended
}

type awaitRequest struct {
	crdt.Frontier
	Handover bool `json:"handover,omitempty"` // the caller will drop its copy
	Stopping bool `json:"stopping,omitempty"` // and cannot call that off
	Durable  bool `json:"durable,omitempty"`  // it must survive power loss, whatever --fsync says
	Serving  bool `json:"serving,omitempty"`  // the node must also have ended its fill

	Release uint64 `json:"release,omitempty"` // a hold that ends once the node has it all; see Wipe
}

type none struct{}

func (r *Replicas) report(context.Context, raftfsm.Member, none) (Report, error) {
	fill, db := r.fill.Status(), r.store.DB()
	report := Report{Clock: crdt.TimeOf(time.Now()), Frontier: db.Frontier(), Problems: r.problems(), SweepBehind: r.behind.Load(), LostData: db.StreamsOutdated()}
	report.Writers, report.Decider = db.Writers(), db.Tried()
	// A fill can begin or end while the vector is read, and either way that vector is not to be relied on.
	report.Fill = r.fill.Status()
	if fill.Filling {
		report.Fill = fill
	}
	for _, m := range members(r.cluster.View()) {
		report.Members = append(report.Members, m.ID)
	}
	return report, r.refusal()
}

// Reports asks each member once, briefly.
func (r *Replicas) Reports(ctx context.Context) cluster.Answers[Report] {
	return cluster.Poll[none, Report](ctx, r.cluster, members(r.cluster.View()), reportTimeout, methodReport, none{})
}

// await answers once this node's log holds all that the request names.
func (r *Replicas) await(ctx context.Context, from raftfsm.Member, req awaitRequest) (none, error) {
	ctx, cancel := context.WithTimeout(ctx, maxAwait)
	defer cancel()
	if req.Epoch > r.store.DB().Epoch() {
		r.cluster.AdoptEpoch(req.Epoch)
	}
	pause := 5 * time.Millisecond
	for timer := time.NewTimer(pause); ; {
		db := r.store.DB()
		req.Frontier = db.Lift(req.Frontier)
		if err := r.refusal(); err != nil || db.Epoch() > req.Epoch {
			return none{}, err
		}
		missing := db.Missing(req.Vector)
		if missing == nil && db.Epoch() == req.Epoch {
			db.Release(req.Release)
			return none{}, r.vouch(ctx, db, from, req)
		}
		select {
		case <-missing:
		case <-db.Replaced():
			if r.store.DB() == db {
				return none{}, storage.ErrClosed
			}
		case <-timer.C:
			r.hurry()
			pause = min(4*pause, time.Second)
			timer.Reset(pause)
		case <-ctx.Done():
			return none{}, &admin.Error{Code: admin.Unavailable, Message: "still catching up"}
		}
	}
}

func (r *Replicas) vouch(ctx context.Context, db *storage.DB, to raftfsm.Member, req awaitRequest) error {
	// A node that forgets will want to fill from this one.
	if req.Serving || req.Handover && !req.Stopping {
		if err := r.fill.Await(ctx); err != nil {
			return err
		}
	}
	commit := db.Commit
	if req.Durable {
		commit = db.Sync
	}
	if err := commit(); err != nil {
		return err
	}
	if req.Handover && !r.departure.take(req.Stopping, to.ID < r.cluster.View().Self.ID) || r.store.DB() != db {
		return &admin.Error{Code: admin.Unavailable, Message: "it is dropping its own memory"}
	}
	return nil
}

// union returns the latest epoch in the answers, and all that they have in it.
func union(answers cluster.Answers[Report]) (all awaitRequest) {
	for _, a := range answers.Answered() {
		all.Join(a.Reply.Frontier)
	}
	return all
}

// Sync returns once every member has all that any member had at the call.
func (r *Replicas) Sync(ctx context.Context) error { return r.sync(ctx, false) }

// SyncDurably is Sync, after which no member can lose that to a power loss.
func (r *Replicas) SyncDurably(ctx context.Context) error { return r.sync(ctx, true) }

func (r *Replicas) sync(ctx context.Context, durable bool) error {
	if err := r.refusal(); err != nil {
		return err
	}
	to, reports := r.allReports(ctx)
	if slices.ContainsFunc(reports, func(a cluster.Answer[Report]) bool { return namesStranger(a.Reply, to) }) {
		r.cluster.Survey(ctx) // someone has joined, and the news has not reached us
		to, reports = r.allReports(ctx)
	}
	if err := unanswered("not every member answered", reports); err != nil {
		return err
	}
	if slices.ContainsFunc(to, func(m raftfsm.Member) bool { return !m.Disk }) {
		// One that forgets can hand its writes to a member that has answered, and then answer without them.
		_, again := r.allReports(ctx)
		if err := unanswered("not every member answered", again); err != nil {
			return err
		}
		reports = append(reports, again...)
	}
	all := union(reports)
	all.Durable, all.Serving = durable, true
	return unanswered("not every member has caught up", cluster.PollUntilAnswered[awaitRequest, none](ctx, r.cluster, to, methodAwait, all))
}

func (r *Replicas) allReports(ctx context.Context) ([]raftfsm.Member, cluster.Answers[Report]) {
	to := members(r.cluster.View())
	return to, cluster.PollUntilAnswered[none, Report](ctx, r.cluster, to, methodReport, none{})
}

func namesStranger(report Report, known []raftfsm.Member) bool {
	return slices.ContainsFunc(report.Members, func(id string) bool {
		return !slices.ContainsFunc(known, func(m raftfsm.Member) bool { return m.ID == id })
	})
}

// Refill returns once this node has what the members that answer have, or ctx ends.
// It counts the peers among them.
func (r *Replicas) Refill(ctx context.Context) (peers int, err error) {
	reports := r.Reports(ctx)
	peers = len(reports[1:].Answered()) // the first is this node's
	_, err = r.await(ctx, raftfsm.Member{}, union(reports))
	return peers, err
}

// NoneHas reports whether a cursor covers writes that no member has. It is false unless all of them answer.
func (r *Replicas) NoneHas(ctx context.Context, c crdt.Frontier) bool {
	if db := r.store.DB(); db.Epoch() != c.Epoch || db.Vector().Covers(c.Vector) {
		return false
	}
	reports := r.Reports(ctx)
	unsure := slices.ContainsFunc(reports, func(a cluster.Answer[Report]) bool { return a.Err != nil || a.Reply.Fill.Filling || a.Reply.LostData })
	all := union(reports)
	return !unsure && all.Epoch == c.Epoch && !all.Vector.Covers(c.Vector)
}

// Converge is SyncDurably among the members that answer. It names the others, and
// those that had not caught up when ctx ended.
func (r *Replicas) Converge(ctx context.Context) (behind []string) {
	reports := r.Reports(ctx)
	all := union(reports)
	all.Durable = true
	var present []raftfsm.Member
	for _, a := range reports.Answered() {
		present = append(present, a.Member)
	}
	return append(reports.Absent(), cluster.Poll[awaitRequest, none](ctx, r.cluster, present, maxAwait+reportTimeout, methodAwait, all).Absent()...)
}

// Known returns all that the members which answer have between them.
func (r *Replicas) Known(ctx context.Context) crdt.Frontier { return union(r.Reports(ctx)).Frontier }

// Deliver waits until some members serve clients, and have some writes safe from a power loss. That can take a
// state transfer, so it gives up before ctx ends only if a member stops answering. It lists those that failed.
func (r *Replicas) Deliver(ctx context.Context, to []raftfsm.Member, need crdt.Frontier) (failures string) {
	req := awaitRequest{Frontier: need, Durable: true, Serving: true}
	for {
		answers := cluster.Poll[awaitRequest, none](ctx, r.cluster, to, maxAwait+reportTimeout, methodAwait, req)
		gone := slices.ContainsFunc(answers, func(a cluster.Answer[none]) bool {
			refusal, answered := errors.AsType[*admin.Error](a.Err)
			return a.Err != nil && (!answered || refusal.Code != admin.Unavailable && refusal.Code != admin.Loading)
		})
		if failures = answers.Failures(); failures == "" || gone || !concurrent.Sleep(ctx, fillPause) {
			return failures
		}
	}
}

// Secure returns once a member, which may be this node, has some writes safe from a power loss.
func (r *Replicas) Secure(ctx context.Context, member raftfsm.Member, need crdt.Frontier) error {
	_, err := cluster.Call[awaitRequest, none](ctx, r.cluster, member, methodAwait, awaitRequest{Frontier: need, Durable: true})
	return err
}

// Wait returns how many peers have the marked writes, once want of them do or ctx ends.
// If durable is set, it counts only those that have synced them to a disk.
func (r *Replicas) Wait(ctx context.Context, mark crdt.Frontier, want int, durable bool) int {
	got := r.collect(ctx, awaitRequest{Frontier: mark, Durable: durable}, want)
	if got < want {
		<-ctx.Done() // as in Redis, asking for more replicas than there are waits out the timeout
	}
	return got
}

// collect counts the peers that confirm req. Once want have, the rest get a
// moment more, so that a healthy cluster is counted in full.
func (r *Replicas) collect(ctx context.Context, req awaitRequest, want int) (got int) {
	const moment = 10 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	peers := slices.DeleteFunc(slices.Clone(r.cluster.View().Peers), func(m raftfsm.Member) bool { return req.Durable && !m.Disk })
	results := make(chan error, len(peers))
	for _, m := range peers {
		go func() {
			_, err := cluster.Insist[awaitRequest, none](ctx, r.cluster, m, methodAwait, req)
			results <- err
		}()
	}
	var enough *time.Timer
	for range peers {
		if got >= want && enough == nil {
			enough = time.AfterFunc(moment, cancel)
		}
		if <-results == nil {
			got++
		}
	}
	if enough != nil {
		enough.Stop()
	}
	return got
}
