package feed

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const maxRequestID = 64

// reset ends streams with one entry. It talks to no reader and no destination.
func (s *Streams) reset(ctx context.Context, by admin.Caller, req admin.ResetRequest) (admin.StreamReset, error) {
	by.RequestID = req.Request
	if len(req.Request) > maxRequestID || len(req.ID) > maxRequestID {
		return admin.StreamReset{}, admin.Errorf(admin.Failed, "an id has at most %d characters", maxRequestID)
	} else if by.RequestID == "" {
		by.RequestID = cluster.NewID()
	}
	ctx = context.WithoutCancel(ctx) // a reset runs to its end, client or not
	before := s.list(ctx, usageRequest{MakeRoom: true})
	rejection, err := s.cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{ResetStreams: &raftfsm.ResetStreams{ID: req.ID}})
	if err == nil && rejection != "" {
		err = admin.Errorf(admin.Failed, "there is no stream %q; `sluice node admin streams` lists them", req.ID)
	}
	if err != nil {
		s.log.Warn("refused reset-streams", "error", err, "user", by.User, "client", by.Client)
		return admin.StreamReset{}, err
	}
	state, _ := s.cluster.Control()
	receipt, known := state.Receipt(by.RequestID)
	if !known { // an entry that ended nothing is not spread at once
		state, _ = s.cluster.Latest(ctx)
		receipt, _ = state.Receipt(by.RequestID)
	}
	result := admin.StreamReset{Streams: []admin.Stream{}, Unconfirmed: append([]string{}, s.cluster.Spread(ctx)...)}
	for _, ending := range state.Endings {
		if ending.Index != receipt.Index || ending.Cause != raftfsm.WasReset {
			continue
		}
		row := admin.Stream{ID: ending.ID, Tag: ending.Tag, Kind: string(ending.Kind)}
		if i := slices.IndexFunc(before.Streams, func(other admin.Stream) bool { return other.ID == row.ID }); i >= 0 {
			row = before.Streams[i]
		}
		result.Streams = append(result.Streams, row)
	}
	s.log.Info("reset the streams", "ended", len(result.Streams), "user", by.User, "client", by.Client)
	return result, nil
}
