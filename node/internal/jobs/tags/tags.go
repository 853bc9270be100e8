// Package tags owns what backup and DR tags share: changing one through Raft,
// running its job on one member, and moving the job when that member dies. It
// may import cluster, admin and raftfsm.
package tags

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	maxName     = 128
	maxAttempts = 16 // at one change, when others keep coming between
)

// Tags is one node's view of the cluster's tags.
type Tags struct {
	cluster *cluster.Cluster
	log     *slog.Logger
	jobs    map[raftfsm.Kind][]role

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns the Tags of a cluster.
func New(c *cluster.Cluster, log *slog.Logger) *Tags {
	return &Tags{cluster: c, log: log, jobs: map[raftfsm.Kind][]role{}, stop: func() {}}
}

// CheckName refuses a name that could not be shown on one line.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return admin.Errorf(admin.Failed, "a tag must be 1 to %d bytes of printable text", maxName)
	}
	return nil
}

// Find returns a tag from a state, or an error that lists the tags there are.
func Find(state raftfsm.State, kind raftfsm.Kind, name string) (raftfsm.Tag, error) {
	tag, ok := state.Tag(kind, name)
	if ok {
		return tag, nil
	}
	known := "there is none"
	var names []string
	for _, t := range state.Tags {
		if t.Kind == kind {
			names = append(names, t.Name)
			known = "there are: " + strings.Join(names, ", ")
		}
	}
	return tag, admin.Errorf(admin.Failed, "this cluster has no %s tag %.*q; %s", kind, maxName, name, known)
}

// Start adds a tag, and for a backup its stream, in one entry.
func (t *Tags) Start(ctx context.Context, by admin.Caller, tag raftfsm.Tag, stream *raftfsm.Stream) error {
	if err := CheckName(tag.Name); err != nil {
		return err
	}
	rejection, err := t.cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{StartTag: &raftfsm.StartTag{Tag: tag, Stream: stream}})
	switch {
	case err != nil:
		return err
	case rejection == raftfsm.TagInUse:
		return admin.Errorf(admin.Failed, "the %s tag %q is in use; choose another --tag, or end that job first", tag.Kind, tag.Name)
	case rejection != "":
		return t.refusal(rejection)
	}
	t.cluster.Spread(ctx) // so that members keep their logs from now, and the owner starts at once
	return nil
}

// ErrUnchanged makes Update succeed without an entry.
var ErrUnchanged = errors.New("the tag needs no change")

// Update has edit change the latest copy of a tag, and commits that. If another
// change comes between, edit runs again. Ending a backup tag ends its stream in the same entry.
func (t *Tags) Update(ctx context.Context, by admin.Caller, kind raftfsm.Kind, name string, edit func(*raftfsm.Tag) error) (raftfsm.Tag, error) {
	for range maxAttempts {
		state, err := t.cluster.Latest(ctx)
		if err != nil {
			return raftfsm.Tag{}, err
		}
		tag, err := Find(state, kind, name)
		if err != nil {
			return tag, err
		}
		if err := edit(&tag); errors.Is(err, ErrUnchanged) {
			return tag, nil
		} else if err != nil {
			return tag, err
		}
		switch rejection, err := t.cluster.Propose(ctx, by, raftfsm.Command{UpdateTag: &tag}); {
		case err != nil:
			return tag, err
		case rejection == "":
			t.cluster.Spread(ctx)
			tag.Version++
			return tag, nil
		case rejection != raftfsm.Changed:
			return tag, t.refusal(rejection)
		}
	}
	return raftfsm.Tag{}, admin.Errorf(admin.Unavailable, "the %s tag %q keeps changing; try again", kind, name)
}

func (t *Tags) refusal(rejection raftfsm.Rejection) error {
	switch rejection {
	case raftfsm.Locked:
		state, _ := t.cluster.Control()
		lock, _ := state.Lock()
		return admin.Errorf(admin.ReadOnly, "this cluster is the destination of DR tag %q; run `sluice dr abort` on it first", lock.Name)
	case raftfsm.TooMany:
		return admin.Errorf(admin.Failed, "a cluster has at most %d streams and %d tags at work; end one, as `sluice node admin streams` lists them",
			raftfsm.MaxStreams, raftfsm.MaxTags)
	default:
		return admin.Errorf(admin.Failed, "the cluster rejected the request: %s", rejection)
	}
}
