package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// progress is what an owner tells the member that was asked for a status.
type progress struct {
	Lag           time.Duration `json:"lag"` // 0 if unknown
	Stall         string        `json:"stall"`
	Unrecorded    bool          `json:"unrecorded,omitempty"` // the stall is with Raft, and not with the destination
	Missing       []string      `json:"missing"`
	Snapshotting  bool          `json:"snapshotting"`
	SnapshotBytes int64         `json:"snapshot_bytes"`
	StoredBytes   int64         `json:"stored_bytes"`
	ExpiryError   string        `json:"expiry_error,omitempty"`
}

// activity is a part of a job that can stall by itself. The first one's reason is shown.
type activity int

const (
	following activity = iota
	snapshotting
	recording
	activities
)

// slowRequest is how long a destination may take before status mentions it.
const slowRequest = 5 * time.Second

// facts is what the goroutines of a job share.
type facts struct {
	progress // but for Lag, Stall and Unrecorded

	snapshot   raftfsm.BackupSnapshot // zero until the log files have one to follow
	cursor     crdt.Frontier          // where the files end, or will once that snapshot is stored
	through    time.Time              // the files hold every write up to here
	restorable bool
	lost       bool // stored files have gone, and no new snapshot has made up for them yet
	complete   bool

	stalls  [activities]string
	waiting [activities]time.Time // since when a request has been with the destination
}

func (f facts) based() bool { return f.snapshot != raftfsm.BackupSnapshot{} }

func (j *job) read() facts {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.facts
}

func (j *job) update(edit func(*facts)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	edit(&j.facts)
}

// note sets or clears the reason for a stall, and logs only its start and its end.
func (j *job) note(a activity, err error) {
	was, now := "", ""
	if err != nil {
		now = admin.Reason(err)
	}
	j.update(func(f *facts) { was, f.stalls[a] = f.stalls[a], now })
	switch {
	case was == "" && now != "":
		j.log.Warn("a backup is held up, and keeps trying", "error", now)
	case was != "" && now == "":
		j.log.Info("a backup is past what held it up")
	}
}

// remember makes a job the one that answers for its run, and drops those whose tags have ended.
func (s *service) remember(j *job) {
	state, _ := s.Cluster.Control()
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.jobs, func(run string, _ *job) bool {
		_, open := state.Stream(run)
		return !open
	})
	s.jobs[j.tag.Run] = j
}

func (s *service) progress(_ context.Context, _ raftfsm.Member, run string) (progress, error) {
	if refusal := s.Cluster.View().Refusal; refusal != nil {
		return progress{}, refusal
	}
	s.mu.Lock()
	j := s.jobs[run]
	s.mu.Unlock()
	if j == nil {
		return progress{}, nil
	}
	f := j.read()
	if !f.through.IsZero() {
		f.Lag = max(time.Since(f.through), 1)
	}
	slow := slices.ContainsFunc(f.waiting[:], func(since time.Time) bool { return !since.IsZero() && time.Since(since) > slowRequest })
	f.Stall = cmp.Or(f.stalls[:]...)
	if f.Stall == "" && slow {
		f.Stall = fmt.Sprintf("%s has taken more than %v over one file", j.tag.Backup.Place, slowRequest)
	}
	f.Unrecorded = f.Stall != "" && f.Stall == f.stalls[recording]
	return f.progress, nil
}
