package restore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodBuild = "restore.build"
	// A member gives up an image after this long without a call, since its command has most likely been killed.
	siteIdle = 2 * time.Minute
	// stepTime is how long one call applies a snapshot, so that the command can show progress.
	stepTime = 250 * time.Millisecond
)

// task is what an order asks of a member.
type task string

// The tasks, in their order.
const (
	beginImage task = "begin"
	addChunks  task = "chunks"
	stepImage  task = "step"
	addFrames  task = "frames"
	endImage   task = "finish"
	dropImage  task = "drop"
)

// order is one call of a staged restore, from the member that the command talks to.
type order struct {
	Attempt string `json:"attempt"`
	Number  uint64 `json:"number"` // so that one which comes twice is carried out once
	Task    task   `json:"task"`

	Vector   crdt.Vector    `json:"vector,omitempty"` // of the snapshot
	Clock    crdt.Time      `json:"clock,omitempty"`
	Fragment batch.Fragment `json:"fragment,omitzero"`
}

// built is how far a member's image has come.
type built struct {
	admin.RestoreProgress
	Vector    crdt.Vector `json:"vector,omitempty"` // once it is finished
	Libraries []crdt.Item `json:"-"`                // likewise; only a member's own are of use to it
}

// site is where a member builds the image of a staged restore. It has room for one, and a new attempt takes that over.
type site struct {
	store   *storage.Store
	cluster *cluster.Cluster

	mu      sync.Mutex
	closed  bool
	attempt string
	maker   *storage.ImageMaker // nil once the image is finished
	pieces  joiner
	idle    *time.Timer
	last    uint64 // the number of the last order
	reply   built  // to that
}

func sourceOf(attempt string) raftfsm.Source {
	return raftfsm.Source{Kind: raftfsm.FromRestore, ID: attempt}
}

func (s *site) obey(_ context.Context, _ raftfsm.Member, o order) (_ built, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return built{}, storage.ErrClosed
	case o.Attempt == s.attempt && o.Number == s.last:
		return s.reply, nil
	case o.Task == beginImage:
		s.clear()
		s.attempt = o.Attempt
		s.maker, err = s.store.NewImage(sourceOf(o.Attempt).Image(), o.Vector, o.Clock)
		s.reply = built{}
	case o.Attempt != s.attempt:
		return built{}, errors.New("it has restarted, another restore has taken over, or it waited too long for the backup's files")
	case o.Task == dropImage:
		s.clear()
		return built{}, nil
	case o.Number != s.last+1 || s.maker == nil:
		err = errors.New("it has missed some of the backup")
	default:
		s.reply, err = s.build(o)
	}
	if err != nil {
		s.clear()
		return built{}, err
	}
	s.last = o.Number
	s.awaitNext()
	return s.reply, nil
}

func (s *site) build(o order) (progress built, err error) {
	switch o.Task {
	case stepImage:
		for began := time.Now(); !progress.Done && err == nil && time.Since(began) < stepTime; {
			progress.Done, err = s.maker.StepSnapshot()
		}
		progress.Keys = s.maker.Keys()
		return progress, err
	case endImage:
		libraries, err := s.maker.Libraries()
		if err != nil {
			return progress, err
		}
		image, err := s.maker.Finish()
		if err == nil {
			s.maker = nil
		}
		return built{admin.RestoreProgress{Keys: image.Keys, Done: true}, image.Vector, libraries}, err
	case addChunks, addFrames:
		records, err := s.pieces.join(o.Fragment)
		if err != nil {
			return progress, err
		}
		if o.Task == addChunks {
			return progress, codec.EachRecord(records, s.maker.AddChunk)
		}
		return progress, codec.EachRecord(records, s.maker.AddFrame)
	default:
		return progress, fmt.Errorf("it does not know the task %.32q", o.Task)
	}
}

// awaitNext starts the idle timer anew. A finished image has none, since an entry that names it may be on its way.
func (s *site) awaitNext() {
	if s.idle != nil {
		s.idle.Stop()
	}
	attempt, last := s.attempt, s.last
	s.idle = time.AfterFunc(siteIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.attempt == attempt && s.last == last && s.maker != nil {
			s.clear()
		}
	})
}

// clear drops what earlier attempts have left, also before a restart, unless the cluster has begun an epoch from it.
func (s *site) clear() {
	if s.maker != nil {
		s.maker.Abort()
	}
	begun := s.cluster.Beginning().Source.Image()
	s.store.DropImages(func(image storage.Image) bool {
		return strings.HasPrefix(image.Name, sourceOf("").Image()) && image.Name != begun
	})
	s.attempt, s.maker, s.last = "", nil, 0
}

func (s *site) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.maker != nil {
		s.maker.Abort()
	}
	s.closed, s.maker = true, nil
}
