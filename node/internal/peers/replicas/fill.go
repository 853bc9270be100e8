package replicas

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	// During the start of a fill, a command waits for its end rather than be refused, which hides short fills from clients.
	fillPatience = 3 * time.Second
	// A fill asks the peers again this often, since one that it waits for may have gone.
	fillRound = time.Second
	// A round that ends early is followed by this pause.
	fillPause = 50 * time.Millisecond
	// A memory-only member that has been silent for this long has most likely taken its data with it.
	fillGiveUp = 30 * time.Second
)

// Fill keeps a new or emptied node from answering as if the cluster's keys did not exist.
//
// A node fills once for each member id that it has, and again whenever it drops its data. It has
// filled when it holds all that its peers had, of which at least one had filled itself. From
// then on it serves in any partition, also after a restart.
type Fill struct {
	replicas *Replicas
	record   FillRecord
	log      *slog.Logger
	giveUp   time.Duration
	stop     func()

	mu    sync.Mutex // held to change state or record
	state atomic.Pointer[fillState]
}

// FillStatus is how far a node is from having its cluster's data.
type FillStatus struct {
	// Filling is set while the node lacks the data.
	Filling bool `json:"filling,omitempty"`
	// Absent names the members that may have the data, while none that has it answers.
	Absent []string `json:"absent,omitempty"`
	// GaveUp is set if the node serves all the same, because those members are all memory-only.
	GaveUp bool `json:"gave_up,omitempty"`
}

// fillState is immutable.
type fillState struct {
	FillStatus
	member   string    // the id that it speaks of; under any other, the node has yet to fill
	began    time.Time // tells one fill from the next
	outdated chan struct{}
}

func (s *fillState) serves(view *cluster.View) bool {
	return s.member == view.Self.ID && (!s.Filling || s.GaveUp)
}

// NewFill adds filling to r, before the cluster starts.
func (r *Replicas) NewFill(record FillRecord, log *slog.Logger) *Fill {
	r.fill = &Fill{replicas: r, record: record, log: log, giveUp: fillGiveUp}
	r.fill.publish(fillState{member: record.filledAs(r.cluster.View())})
	return r.fill
}

// Start follows the node's membership in the background. A node that is alone in its cluster serves when it returns.
func (f *Fill) Start() {
	if view := f.replicas.cluster.View(); view.Refusal == nil && len(view.Peers) == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), fillRound)
		defer cancel()
		f.step(ctx)
	}
	f.stop = concurrent.Start(func(ctx context.Context) {
		for ctx.Err() == nil {
			state, view := f.state.Load(), f.replicas.cluster.View()
			if view.Refusal == nil && f.Status().Filling {
				f.step(ctx)
				continue
			}
			select {
			case <-state.outdated:
			case <-view.Changed:
			case <-ctx.Done():
			}
		}
	})
}

// Close ends what Start began.
func (f *Fill) Close() {
	if f.stop != nil {
		f.stop()
	}
}

// Status says how the fill stands. A nil Fill has always filled.
func (f *Fill) Status() FillStatus {
	if f == nil {
		return FillStatus{}
	}
	state := f.state.Load()
	if state.member != f.replicas.cluster.View().Self.ID {
		return FillStatus{Filling: true}
	}
	return state.FillStatus
}

// Serves reports whether data commands may run, as far as filling goes. It costs one atomic load.
func (f *Fill) Serves(view *cluster.View) bool { return f.state.Load().serves(view) }

// Refusal returns nil if data commands may run, and otherwise LOADING with what the node waits for.
func (f *Fill) Refusal() error {
	if f.Serves(f.replicas.cluster.View()) {
		return nil
	}
	absent := f.Status().Absent
	if len(absent) == 0 {
		return admin.Errorf(admin.Loading, "this node is filling from its peers; try again shortly, or use another node")
	}
	return admin.Errorf(admin.Loading, "this node has yet to fill, and no member that has the data answers; bring back %s, "+
		"or go on without that data with `sluice node admin remove`, or with `sluice node admin recover` if there is no leader", strings.Join(absent, " or "))
}

// Admit is Refusal for a client's command. It first waits for a fill that has only just begun.
func (f *Fill) Admit(ctx context.Context) error {
	state, view := f.state.Load(), f.replicas.cluster.View()
	if state.serves(view) {
		return nil
	}
	began := state.began
	if state.member != view.Self.ID {
		began = time.Now()
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(fillPatience))
	defer cancel()
	return f.Await(ctx)
}

// Await returns nil once data commands may run, or Refusal when ctx ends.
func (f *Fill) Await(ctx context.Context) error {
	for f != nil {
		state := f.state.Load()
		if state.serves(f.replicas.cluster.View()) {
			break
		}
		select {
		case <-state.outdated:
		case <-ctx.Done():
			return f.Refusal()
		}
	}
	return nil
}

// Again makes the node fill anew after drop, which takes some or all of its data away. The node
// refuses data commands from before drop runs, and a restart does not change that.
func (f *Fill) Again(drop func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.record.write(""); err != nil {
		return err
	}
	f.begin()
	return drop()
}

func (f *Fill) begin() {
	f.publish(fillState{FillStatus: FillStatus{Filling: true}, member: f.replicas.cluster.View().Self.ID, began: time.Now()})
}

func (f *Fill) publish(next fillState) {
	next.outdated = make(chan struct{})
	if last := f.state.Swap(&next); last != nil {
		close(last.outdated)
	}
}

// step runs one fill until it is complete, another has taken its place, or ctx ends.
func (f *Fill) step(ctx context.Context) {
	f.mu.Lock()
	if f.state.Load().member != f.replicas.cluster.View().Self.ID {
		f.begin()
	}
	fill := f.state.Load()
	f.mu.Unlock()

	goal, lastSource := fillGoal{}, time.Now()
	for status := fill.FillStatus; status.Filling && ctx.Err() == nil; {
		absent := goal.update(f.replicas.sources(ctx))
		if len(absent) == 0 {
			lastSource = time.Now()
		}
		if time.Since(lastSource) < fillRound { // members that have yet to hear of this one do not answer it
			absent = nil
		}
		status.Absent = nil
		for _, m := range absent {
			status.Absent = append(status.Absent, m.Name)
		}
		onDisk := slices.ContainsFunc(absent, func(m raftfsm.Member) bool { return m.Disk })
		status.GaveUp = status.GaveUp || !onDisk && time.Since(lastSource) > f.giveUp
		if goal.known && f.reaches(ctx, goal.awaitRequest) {
			status = FillStatus{}
		}
		if !f.advance(fill, status) {
			return
		}
		if status.Filling {
			concurrent.Sleep(ctx, fillPause)
		}
	}
}

func (f *Fill) reaches(ctx context.Context, goal awaitRequest) bool {
	ctx, cancel := context.WithTimeout(ctx, fillRound)
	defer cancel()
	_, err := f.replicas.await(ctx, raftfsm.Member{}, goal)
	return err == nil
}

// advance publishes the status of fill, and reports false if that is no longer the current one.
func (f *Fill) advance(fill *fillState, status FillStatus) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	last, view := f.state.Load(), f.replicas.cluster.View()
	if !last.began.Equal(fill.began) || fill.member != view.Self.ID {
		return false
	}
	switch {
	case !status.Filling:
		f.remember(fill.member)
		if len(view.Peers) > 0 {
			f.log.Info("filled from the peers", "keys", f.replicas.store.DB().Keys(), "took", time.Since(fill.began).Round(time.Millisecond))
		}
	case status.GaveUp && !last.GaveUp:
		f.log.Warn("serving without having filled: the only members that had the data are memory-only, and do not answer", "members", status.Absent)
	}
	f.publish(fillState{FillStatus: status, member: fill.member, began: fill.began})
	return true
}

// remember records the fill once the data is safe from a power loss. If that fails the node
// serves anyway, since it has the data. It then needs a peer after its next start.
func (f *Fill) remember(member string) {
	err := f.replicas.store.DB().Sync()
	if err == nil {
		err = f.record.write(member)
	}
	if err != nil {
		f.log.Warn("cannot record that this node has filled, so it will ask a peer again after a restart", "error", err)
	}
}

// sources returns the peers' reports. A peer that has yet to begin the latest epoch with data in it says nothing of
// what that holds, and so counts as absent.
func (r *Replicas) sources(ctx context.Context) cluster.Answers[Report] {
	since := r.cluster.Beginning().Epoch
	peers := r.Reports(ctx)[1:] // the first is this node's
	for i, a := range peers {
		if a.Err == nil && a.Reply.Epoch < since {
			peers[i].Err = errors.New("it is in an earlier epoch")
		}
	}
	return peers
}

// fillGoal is what a filling node must hold before it serves.
type fillGoal struct {
	awaitRequest
	known bool
}

// update takes the peers' latest reports. If they say nothing of the goal, it returns the members that might.
//
// A goal only ever falls. If it rose with the peers' new writes, a node that runs behind
// them would never reach it. And it must fall, when the only peer that had some write goes.
func (g *fillGoal) update(peers cluster.Answers[Report]) (absent []raftfsm.Member) {
	source := false
	for _, a := range peers {
		if a.Err != nil {
			absent = append(absent, a.Member)
		} else if !a.Reply.Fill.Filling {
			source = true
		}
	}
	// If every peer answers and is filling too, then what they have between them is all there is.
	if !source && len(absent) > 0 {
		return absent
	}
	latest := union(peers)
	if g.known && latest.Epoch == g.Epoch {
		latest.Vector = latest.Vector.Meet(g.Vector)
	}
	*g = fillGoal{latest, true}
	return nil
}
