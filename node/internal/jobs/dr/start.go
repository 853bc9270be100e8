package dr

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	askTimeout = 10 * time.Second

	// These go into the control state.
	maxAddrs = 32
	maxLogin = 16 << 10
	maxCA    = 512 << 10
)

func checkEndpoint(e raftfsm.Endpoint) error {
	switch {
	case len(e.Addrs) == 0 || len(e.Addrs) > maxAddrs:
		return admin.Errorf(admin.Failed, "name 1 to %d members of the other cluster", maxAddrs)
	case len(e.User)+len(e.Password) > maxLogin || len(e.CA) > maxCA:
		return admin.Errorf(admin.Failed, "a login may have %d KiB at most, and a CA file %d KiB", maxLogin>>10, maxCA>>10)
	case len(e.CA) > 0 && !e.TLS:
		return admin.Errorf(admin.Failed, "a CA file needs a URL that starts with rediss://")
	}
	for _, addr := range e.Addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil || len(addr) > maxField {
			return admin.Errorf(admin.Failed, "%.64q is not HOST:PORT", addr)
		}
	}
	return nil
}

// greet checks that a tag's source can be used, and notes in the tag what it says of itself.
func (d *DR) greet(ctx context.Context, tag *raftfsm.Tag) (reply, error) {
	if err := checkEndpoint(tag.DR.Source); err != nil {
		return reply{}, err
	}
	tag.DR.Learned = nil // so that it is the named members that are tested
	hello, err := d.ask(ctx, askTimeout, *tag, opHello, request{MaxRetained: tag.DR.MaxRetained})
	tag.DR.Learned = learn(tag.DR, hello.Members)
	return hello, err
}

func (d *DR) start(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	if err := tags.CheckName(req.Tag); err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	if req.Merge {
		return d.startMerge(ctx, by, req)
	}
	tag, hello, err := d.newTag(ctx, req)
	if err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	d.releaseFormer(ctx, tag)
	warnings := d.endFormer(ctx, by, tag)
	if err := d.tradeForToken(ctx, &tag, hello); err != nil {
		return admin.DRStatus{}, nothingStarted(err)
	}
	d.starting.Lock() // or the job would take this for a start that was cut short
	defer d.starting.Unlock()
	if err := d.Tags.Start(ctx, by, tag, nil); err != nil {
		return admin.DRStatus{}, err
	}
	tag, err = d.prepare(ctx, by, tag)
	if err != nil {
		return admin.DRStatus{}, err
	}
	status := d.describe(tag)
	status.Warnings = warnings
	return status, nil
}

func nothingStarted(err error) error {
	code := admin.Failed
	if refusal, ok := err.(*admin.Error); ok { //nolint:errorlint // a wrapped one has been reworded
		code = refusal.Code
	}
	return admin.Errorf(code, "nothing was started: %s", admin.Reason(err))
}

// draftTag returns the tag that a start asks for.
func (d *DR) draftTag(req admin.DRRequest) raftfsm.Tag {
	run := cluster.NewID()
	return raftfsm.Tag{
		Kind: raftfsm.DR, Name: req.Tag, Run: run, State: raftfsm.Starting, Owner: d.Cluster.View().Self.ID, Locks: true,
		DR: raftfsm.DRJob{Source: raftfsm.Endpoint(req.Source), MaxRetained: req.MaxRetained, Holder: run, MayFlush: req.Flush},
	}
}

// greetNew is greet for a tag that has yet to learn which cluster its source is.
func (d *DR) greetNew(ctx context.Context, tag *raftfsm.Tag) (reply, error) {
	hello, err := d.greet(ctx, tag)
	tag.DR.Cluster = hello.Cluster
	switch self := d.Cluster.View().ClusterID; {
	case err != nil:
	case hello.Cluster == self:
		err = admin.Errorf(admin.Failed, "--source and --url name the same cluster; --url must name the destination")
	case hello.Follows == self:
		err = admin.Errorf(admin.Failed, "the source is itself following this cluster; to swap their roles, run `sluice dr switch` there")
	}
	return hello, err
}

// newTag makes every check that changes nothing.
func (d *DR) newTag(ctx context.Context, req admin.DRRequest) (tag raftfsm.Tag, hello reply, err error) {
	tag = d.draftTag(req)
	state, _ := d.Cluster.Control()
	if lock, _ := state.Lock(); lock.Name == tag.Name && !lock.State.Active() && state.Level() >= raftfsm.Level2 {
		tag.DR.Replaces = lock.Run
	} else if readOnly := d.Cluster.View().ReadOnly; readOnly != nil {
		return tag, hello, readOnly
	}
	hello, err = d.greetNew(ctx, &tag)
	if err == nil {
		err = d.mayBegin(ctx, tag, d.glance(ctx, memberRequest{}))
	}
	return tag, hello, err
}

// orMerge returns a clause that offers --merge, or nothing if the two clusters cannot be merged.
func (d *DR) orMerge(ctx context.Context, tag raftfsm.Tag) string {
	state, _ := d.Cluster.Control()
	theirs, err := d.askLineage(ctx, tag)
	if err != nil || state.Level() < raftfsm.Level2 || checkLineage(lineageOf(state), theirs) != nil {
		return ""
	}
	return "; or, since one of the two clusters was a copy of the other, pass --merge to keep the writes of both"
}

// mayBegin says whether what the members hold may make way for the copy.
func (d *DR) mayBegin(ctx context.Context, tag raftfsm.Tag, members reports) error {
	keys := members.sum().Keys
	switch {
	case members.Failures() != "":
		return admin.Errorf(admin.Unavailable, "every member of the destination must answer, and these did not: %s", members.Failures())
	case keys == 0:
		return nil
	case !tag.DR.MayFlush:
		return admin.Errorf(admin.Failed, "the destination is not empty (keys: %d, if its functions count as one); pass --flush to delete its data, or use an empty cluster%s", keys, d.orMerge(ctx, tag))
	}
	var live []raftfsm.Member
	for _, report := range d.Cluster.Survey(ctx) {
		live = append(live, report.Member)
	}
	if names := vetoes(live); names != "" {
		return admin.Errorf(admin.NotAllowed, "--flush needs --allow-flush on every member of the destination, and it is missing on %s%s", names, d.orMerge(ctx, tag))
	}
	return nil
}

// resumeStart finishes a start whose node stopped halfway.
func (d *DR) resumeStart(ctx context.Context, tag raftfsm.Tag) error {
	d.starting.Lock()
	defer d.starting.Unlock()
	now, err := d.latest(ctx, tag.Name)
	if err == nil && now.Run == tag.Run && now.State.Active() && !now.DR.Mirrors {
		_, err = d.prepare(ctx, admin.Caller{User: "dr"}, now)
	}
	return err
}

// prepare takes a tag that has just locked the cluster to a fresh epoch and an open
// stream, or takes it back. The tag comes first, so no stream is ever without one.
func (d *DR) prepare(ctx context.Context, by admin.Caller, tag raftfsm.Tag) (raftfsm.Tag, error) {
	err := d.mayBegin(ctx, tag, d.confirm(ctx))
	opened := err == nil || tag.Version > 0 // the latter is a start that is being resumed
	var stream reply
	if err == nil {
		stream, err = d.ask(ctx, askTimeout, tag, opOpen, request{MaxRetained: tag.DR.MaxRetained})
	}
	if err == nil {
		err = d.mirror(ctx, by, tag, stream.Epoch)
	}
	if err != nil {
		// This node may have stalled while another took the start over, or have missed the reply to its own entry.
		now, unknown := d.latest(ctx, tag.Name)
		switch {
		case unknown != nil || now.Run != tag.Run || !now.State.Active() || now.Owner == tag.Owner && !now.DR.Mirrors:
			return tag, d.takeBack(ctx, by, tag, opened, err)
		case now.Owner != tag.Owner:
			return now, nil
		}
	}
	d.Cluster.Spread(ctx)
	d.Cluster.Note(ctx, by, raftfsm.ActionDRStart, fmt.Sprintf("tag %q follows cluster %s", tag.Name, tag.DR.Cluster))
	tag, _ = d.current(tag)
	return tag, nil
}

func (d *DR) mirror(ctx context.Context, by admin.Caller, tag raftfsm.Tag, sourceEpoch uint64) error {
	now, err := d.latest(ctx, tag.Name)
	switch {
	case err != nil:
		return err
	case now.Run != tag.Run || !now.State.Active():
		return admin.Errorf(admin.Failed, "the tag was aborted meanwhile")
	case now.Owner != tag.Owner || now.DR.Mirrors: // a second flush would delete the copy
		return errSuperseded
	}
	now.DR.SourceEpoch = sourceEpoch
	rejection, err := d.Cluster.Mirror(ctx, by, now)
	if rejection != "" {
		return admin.Errorf(admin.Failed, "the destination rejected the start (%s); try again", rejection)
	}
	return err
}

// takeBack removes a tag whose start failed, and words the failure.
func (d *DR) takeBack(ctx context.Context, by admin.Caller, tag raftfsm.Tag, opened bool, cause error) error {
	var unreleased error
	if opened {
		unreleased = d.letGo(ctx, tag, reports{})
	}
	for {
		state, err := d.Cluster.Latest(ctx)
		now, exists := state.Tag(raftfsm.DR, tag.Name)
		if err == nil && (!exists || now.Run != tag.Run || !now.State.Active()) {
			return nothingStarted(cause)
		}
		cmd := raftfsm.Command{DropTag: &now}
		if now.DR.Replaces != "" { // the old copy is still there, and stays read-only
			now.State, now.Error, now.DR.Released = raftfsm.Failed, "the start failed: "+admin.Reason(cause), unreleased == nil
			cmd = raftfsm.Command{UpdateTag: &now}
		} else if unreleased != nil {
			now.State, now.Locks, now.Error = raftfsm.AbortedPartially, false, "the start failed, and "+stillHeld(now, unreleased)
			cmd, cause = raftfsm.Command{UpdateTag: &now}, fmt.Errorf("%s; the source may hold a stream, which `sluice dr abort --cleanup` releases", admin.Reason(cause))
		}
		var rejection raftfsm.Rejection
		if err == nil {
			rejection, err = d.Cluster.Propose(ctx, by, cmd)
		}
		if err != nil {
			return admin.Errorf(admin.Unconfirmed, "the start failed (%s) and could not be taken back (%s); see `sluice dr status`", admin.Reason(cause), admin.Reason(err))
		} else if rejection == "" {
			d.Cluster.Spread(ctx)
			return nothingStarted(cause)
		}
	}
}
