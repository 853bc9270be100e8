package feed

import (
	"context"
	"math"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodUsage = "streams.usage"
	askTimeout  = time.Second

	// A reader that works is heard from several times a second.
	abandonedAfter = 30 * time.Second
	// Past half its cap a stream is worth a look much sooner.
	suspectAfter = 3 * time.Second
)

// usage is one member's figures for one stream.
type usage struct {
	Bytes int64          `json:"bytes"`
	Idle  *time.Duration `json:"idle,omitempty"` // nil if the reader has not been here
}

type usageRequest struct {
	MakeRoom bool `json:"make_room,omitempty"` // an entry is coming that must fit on a full disk
}

func (s *Streams) usage(_ context.Context, _ raftfsm.Member, req usageRequest) (map[string]usage, error) {
	if req.MakeRoom {
		s.store.FreeReserve()
	}
	s.keep()
	s.keepMu.Lock()
	defer s.keepMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string]usage{}
	for id, k := range s.kept {
		u := usage{Bytes: k.bytes}
		if at, ok := s.touched[id]; ok {
			u.Idle = new(time.Since(at))
		}
		all[id] = u
	}
	return all, nil
}

// List asks the members about each stream. It needs no quorum.
func (s *Streams) List(ctx context.Context) admin.Streams { return s.list(ctx, usageRequest{}) }

func (s *Streams) list(ctx context.Context, req usageRequest) admin.Streams {
	state, _ := s.cluster.Control()
	answers := cluster.Poll[usageRequest, map[string]usage](ctx, s.cluster, state.Members, askTimeout, methodUsage, req)
	list := admin.Streams{Streams: []admin.Stream{}, Unreachable: append([]string{}, answers.Absent()...)}
	for _, stream := range state.Streams {
		bytes, idle := int64(0), max(time.Since(time.UnixMilli(stream.MovedMs)), 0)
		for _, a := range answers {
			u := a.Reply[stream.ID]
			bytes = max(bytes, u.Bytes)
			if u.Idle != nil {
				idle = min(idle, *u.Idle)
			}
		}
		row := admin.Stream{
			ID: stream.ID, Tag: stream.Tag, Kind: string(stream.Kind), ReaderAddr: stream.ReaderAddr,
			RetainedBytes: bytes, MaxRetainedBytes: stream.MaxRetained, IdleSeconds: math.Round(idle.Seconds()*1000) / 1000,
			Abandoned: idle >= abandonedAfter || idle >= suspectAfter && bytes > stream.MaxRetained/2,
		}
		if tag, ok := state.Tag(raftfsm.Backup, stream.Tag); ok && tag.Run == stream.ID {
			owner, _ := state.Member(tag.Owner) // the tag may have moved since it began
			row.ReaderAddr = owner.Addr
			// A backup that is held up has not been left: it has a problem of its own, with other advice.
			row.Abandoned = row.Abandoned && tag.State == raftfsm.Paused
		}
		list.Streams = append(list.Streams, row)
	}
	return list
}

// Idle returns how long ago any member that answers last heard from a stream's reader.
func (s *Streams) Idle(ctx context.Context, id string) time.Duration {
	for _, row := range s.List(ctx).Streams {
		if row.ID == id {
			return time.Duration(row.IdleSeconds * float64(time.Second))
		}
	}
	return math.MaxInt64
}
