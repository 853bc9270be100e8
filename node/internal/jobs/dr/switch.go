package dr

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	reverseTimeout = 20 * time.Second
	drainTimeout   = 2 * time.Second
	followTimeout  = 3 * time.Second
)

// switchOver takes a switch as far as it goes in a few seconds. It is done once the
// tag is completed; until then the caller asks again. Every step is safe to repeat.
func (d *DR) switchOver(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	tag, err := d.latest(ctx, req.Tag)
	switch {
	case err != nil:
		return admin.DRStatus{}, err
	case tag.State == raftfsm.Paused:
		return admin.DRStatus{}, admin.Errorf(admin.Failed, "the DR tag %q is paused; run `sluice dr resume` first", tag.Name)
	case tag.State == raftfsm.Starting:
		return admin.DRStatus{}, admin.Errorf(admin.Failed, "the DR tag %q is still starting; switch once `sluice dr status` shows it running", tag.Name)
	case tag.State == raftfsm.Running:
		tag, err = d.takeOver(ctx, by, tag, req)
		if err != nil {
			return admin.DRStatus{}, err
		} else if tag.State != raftfsm.Completed {
			return d.status(ctx, by, req)
		}
	case tag.State != raftfsm.Completed:
		return admin.DRStatus{}, errEnded(tag)
	}
	var warnings []string
	members := d.confirm(ctx)
	if absent := members.Failures(); absent != "" {
		warnings = append(warnings, "not confirmed by "+absent+"; a member stays read-only until it is back")
	}
	if !tag.DR.Released {
		if !d.awaitFollower(ctx, tag) {
			warnings = append(warnings, "the old source is not following yet; `sluice dr status` there says why")
		}
		var warning []string
		tag, warning = d.cleanUp(ctx, by, tag, members)
		warnings = append(warnings, warning...)
	}
	status := d.describe(tag)
	status.Warnings = warnings
	return status, nil
}

// takeOver completes the tag if this cluster drains in time.
func (d *DR) takeOver(ctx context.Context, by admin.Caller, tag raftfsm.Tag, req admin.DRRequest) (raftfsm.Tag, error) {
	if err := checkEndpoint(raftfsm.Endpoint(req.Source)); err != nil {
		return tag, err
	}
	tag, final, err := d.lockSource(ctx, by, tag, req, "")
	if v, ok := errors.AsType[*verdict](err); ok && v.Kind == gone { // an earlier switch was aborted there
		tag, final, err = d.lockSource(ctx, by, tag, req, tag.DR.Reverse)
	}
	if err != nil || !d.drain(ctx, tag, final) {
		return tag, err
	}
	reverse := tag.DR.Reverse
	tag, err = d.active(ctx, tag.Name)
	if err != nil || tag.DR.Reverse != reverse {
		return tag, err
	}
	stream, err := d.newStream(reverse, tag.Name, tag.DR.Source.Addrs[0], tag.DR.MaxRetained)
	if err != nil {
		return tag, err
	}
	if clock := d.Store.DB().LastWrite(); clock != 0 {
		tag.DR.AppliedMs = clock.Wall().UnixMilli()
	}
	rejection, err := d.Cluster.Propose(ctx, by, raftfsm.Command{SwitchOver: &raftfsm.SwitchOver{Tag: tag, Stream: stream}})
	switch {
	case rejection == raftfsm.NoStream:
		err = admin.Errorf(admin.Failed, "the switch was aborted on the source")
	case rejection != "" && rejection != raftfsm.Changed:
		err = admin.Errorf(admin.Failed, "this cluster cannot open the reverse stream: %s", rejection)
	}
	tag, _ = d.current(tag)
	return tag, err
}

// lockSource returns all that the source will ever have. It names a new reverse run if the tag's is spent.
func (d *DR) lockSource(ctx context.Context, by admin.Caller, tag raftfsm.Tag, req admin.DRRequest, spent string) (raftfsm.Tag, crdt.Frontier, error) {
	tag, err := d.updateActive(ctx, by, tag, func(t *raftfsm.Tag) error {
		state, _ := d.Cluster.Control()
		if _, ended := state.Ending(t.DR.Reverse); t.DR.Reverse != spent && !ended {
			return tags.ErrUnchanged
		}
		t.DR.Reverse = cluster.NewID()
		return nil
	})
	if err != nil {
		return tag, crdt.Frontier{}, err
	}
	asAdmin, self := tag, raftfsm.Endpoint(req.Source)
	if login := &asAdmin.DR.Source; holdsToken(*login) {
		login.User, login.Password = "", req.SourcePassword
	}
	locked, err := d.ask(ctx, reverseTimeout+askTimeout, asAdmin, opReverse, request{Reverse: &raftfsm.Tag{
		Run: tag.DR.Reverse, DR: raftfsm.DRJob{Source: self, Cluster: d.Cluster.View().ClusterID, MaxRetained: tag.DR.MaxRetained},
	}})
	if err != nil {
		return tag, crdt.Frontier{}, err
	}
	final, err := readCursor(locked.Cursor)
	return tag, final, err
}

// drain reports whether every member that answers has come to hold final durably.
func (d *DR) drain(ctx context.Context, tag raftfsm.Tag, final crdt.Frontier) bool {
	for began := time.Now(); time.Since(began) < drainTimeout; concurrent.Sleep(ctx, retryPause/5) {
		tag, _ = d.current(tag)
		common, ok := d.glance(ctx, memberRequest{Durable: true}).common(tag.DR.Epoch)
		if ok && (crdt.Frontier{Epoch: tag.DR.SourceEpoch, Vector: common}).Covers(final) {
			return true
		}
	}
	return false
}

func (d *DR) awaitFollower(ctx context.Context, tag raftfsm.Tag) bool {
	for began := time.Now(); time.Since(began) < followTimeout && concurrent.Sleep(ctx, retryPause); {
		if hello, err := d.ask(ctx, followTimeout, tag, opHello, request{}); err != nil || hello.Following {
			return err == nil
		}
	}
	return false
}

// reverse is the source's side. Its new tag locks it, and waits for the stream that the switch will open.
func (d *DR) reverse(ctx context.Context, by admin.Caller, req request) (reply, error) {
	if req.Reverse == nil || len(req.Reverse.Run) > maxField {
		return reply{}, admin.Errorf(admin.Failed, "the message does not describe the reverse tag")
	}
	if _, err := d.surelyHeld(ctx, req); err != nil {
		return reply{}, errors.New(admin.Reason(err)) // as a verdict it would read as one on the reverse stream
	}
	if err := d.lockSelf(ctx, by, req); err != nil {
		return reply{}, err
	}
	members := d.confirm(ctx)
	if absent := members.Failures(); absent != "" {
		return reply{}, admin.Errorf(admin.Unavailable, "it is locked, but these members have not confirmed that, and may hold more writes: %s", absent)
	}
	// The members were locked when they answered only if the tag still locks now.
	if tag, err := d.active(ctx, req.Tag); err != nil {
		return reply{}, err
	} else if tag.Run != req.Reverse.Run {
		return reply{}, admin.Errorf(admin.Failed, "the switch was aborted there")
	}
	return reply{Cursor: d.finalCursor(members).Append(nil)}, nil
}

func (d *DR) lockSelf(ctx context.Context, by admin.Caller, req request) error {
	asked := req.Reverse
	tag := raftfsm.Tag{
		Kind: raftfsm.DR, Name: req.Tag, Run: asked.Run, State: raftfsm.Starting, Owner: d.Cluster.View().Self.ID, Locks: true,
		DR: raftfsm.DRJob{Source: asked.DR.Source, Cluster: asked.DR.Cluster, MaxRetained: asked.DR.MaxRetained, Holder: asked.Run, Reversed: true},
	}
	old, again := d.current(tag)
	if again && !old.State.Active() {
		return &verdict{Kind: gone, Why: "the switch was aborted on the source"}
	}
	hello, err := d.greet(ctx, &tag)
	if err == nil {
		d.releaseFormer(ctx, tag)
		err = d.tradeForToken(ctx, &tag, hello)
	}
	if err != nil {
		return admin.Errorf(admin.Failed, "it could not follow the destination (%s); say how with --reverse-url, --reverse-password-file and --reverse-tls-ca-file", admin.Reason(err))
	}
	if again {
		_, err := d.updateActive(ctx, by, tag, func(t *raftfsm.Tag) error {
			t.DR.Source, t.DR.Learned = tag.DR.Source, tag.DR.Learned
			return nil
		})
		return err
	}
	if absent := d.glance(ctx, memberRequest{}).Failures(); absent != "" {
		return admin.Errorf(admin.Unavailable, "it was not locked, because a switch needs all its members, and these did not answer: %s", absent)
	}
	if err := d.Tags.Start(ctx, by, tag, nil); err != nil {
		return err
	}
	d.Cluster.Note(ctx, by, raftfsm.ActionDRSwitch, "became read-only, to follow cluster "+tag.DR.Cluster)
	return nil
}
