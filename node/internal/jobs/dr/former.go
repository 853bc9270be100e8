package dr

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

// A destination that fails over cannot release its stream, since its source is out of reach. When that
// source comes back to follow it, the source asks which streams were left with it, and ends them itself.

// formerStream is a stream whose tag has ended without releasing it.
type formerStream struct {
	ID     string   `json:"id"`
	Tokens []string `json:"tokens"` // one of them is its holder, unless another reader has taken it over
}

// leftWith returns the tags that may have left a stream with the cluster that has, or had, one of the ids.
func leftWith(state raftfsm.State, ids []string) []raftfsm.Tag {
	return slices.DeleteFunc(slices.Clone(state.Tags), func(t raftfsm.Tag) bool {
		return t.Kind != raftfsm.DR || t.State.Active() || t.Locks || t.DR.Released || !slices.Contains(ids, t.DR.Cluster)
	})
}

// listFormer is the former destination's side. It names the streams that it left with the caller.
func (d *DR) listFormer(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	for _, tag := range leftWith(state, req.IDs) {
		answer.Former = append(answer.Former, formerStream{ID: tag.Run, Tokens: tokensOf(tag)})
	}
	if answer.Former != nil {
		answer.Processes = d.glance(ctx, memberRequest{}).processes()
	}
	return answer, nil
}

// noteReleased is the former destination's side. It records that the caller has ended one of those streams.
func (d *DR) noteReleased(ctx context.Context, by admin.Caller, req request) (reply, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return reply{}, err
	}
	left := leftWith(state, req.IDs)
	i := slices.IndexFunc(left, func(t raftfsm.Tag) bool { return t.Run == req.Released })
	if i < 0 {
		return reply{}, nil
	}
	_, err = d.update(ctx, by, left[i], func(t *raftfsm.Tag) error {
		if t.DR.Released {
			return tags.ErrUnchanged
		}
		markReleased(t)
		return nil
	})
	return reply{}, err
}

// endFormer ends the streams that a tag's source left here when it was this cluster's destination.
// The tag must still hold the admin's login. A failure is only a warning, since the new job does not depend on it.
func (d *DR) endFormer(ctx context.Context, by admin.Caller, tag raftfsm.Tag) (warnings []string) {
	state, _ := d.Cluster.Control()
	left, err := d.ask(ctx, askTimeout, tag, opFormer, request{IDs: idsOf(state)})
	if err != nil && slices.ContainsFunc(state.Streams, func(s raftfsm.Stream) bool { return s.Kind == raftfsm.DR }) {
		return []string{fmt.Sprintf("if the source once followed this cluster, its stream may still be here (%s); "+
			"find it with `sluice node admin streams`, and end it with `sluice node admin reset-streams --id`", admin.Reason(err))}
	}
	for _, stream := range left.Former {
		err := outlastContest(ctx, func() error {
			_, err := d.release(ctx, by, request{Stream: stream.ID, Tokens: stream.Tokens, Processes: left.Processes})
			return err
		})
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("stream %s, which the source once read, is still here (%s); "+
				"if nothing should read it, end it with `sluice node admin reset-streams --id %[1]s`", stream.ID, admin.Reason(err)))
			continue
		}
		if _, err := d.ask(ctx, askTimeout, tag, opReleased, request{IDs: idsOf(state), Released: stream.ID}); err != nil {
			warnings = append(warnings, fmt.Sprintf("stream %s has ended, but the source has not recorded that (%s); "+
				"run `sluice dr abort --cleanup` there", stream.ID, admin.Reason(err)))
		}
	}
	return warnings
}

// releaseFormer releases the stream of the ended tag that a new one is about to replace, since
// that tag is the only record of it here. If this fails, the source shows the stream as abandoned.
func (d *DR) releaseFormer(ctx context.Context, tag raftfsm.Tag) {
	old, err := d.latest(ctx, tag.Name)
	if err != nil || old.State.Active() || old.DR.Released || old.DR.Cluster != tag.DR.Cluster {
		return
	}
	old.DR.Source, old.DR.Learned = tag.DR.Source, nil
	_ = d.letGo(ctx, old, d.glance(ctx, memberRequest{}))
}
