package dr

import (
	"cmp"
	"context"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

// active returns a tag that has yet to end.
func (d *DR) active(ctx context.Context, name string) (raftfsm.Tag, error) {
	tag, err := d.latest(ctx, name)
	if err == nil && !tag.State.Active() {
		err = errEnded(tag)
	}
	return tag, err
}

// updateActive is update for a tag that has yet to end.
func (d *DR) updateActive(ctx context.Context, by admin.Caller, tag raftfsm.Tag, edit func(*raftfsm.Tag) error) (raftfsm.Tag, error) {
	return d.update(ctx, by, tag, func(t *raftfsm.Tag) error {
		if !t.State.Active() {
			return errEnded(*t)
		}
		return edit(t)
	})
}

func (d *DR) pause(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	tag, err := d.active(ctx, req.Tag)
	if err != nil {
		return admin.DRStatus{}, err
	}
	tag, err = d.updateActive(ctx, by, tag, func(t *raftfsm.Tag) error {
		if t.State == raftfsm.Paused {
			return tags.ErrUnchanged
		}
		if t.DR.Merging {
			return admin.Errorf(admin.Failed, "the DR tag %q is merging, which cannot be paused; wait for that, or end it with `sluice dr abort`", t.Name)
		}
		t.State = raftfsm.Paused
		return nil
	})
	if err == nil {
		d.confirm(ctx)
	}
	return d.describe(tag), err
}

func (d *DR) resume(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	tag, err := d.active(ctx, req.Tag)
	if err != nil {
		return admin.DRStatus{}, err
	}
	if tag.State == raftfsm.Paused && tag.DR.Mirrors {
		tag, _ = d.probe(ctx, tag) // a source that does not answer is the job's to wait for
	}
	tag, err = d.updateActive(ctx, by, tag, func(t *raftfsm.Tag) error {
		if t.State != raftfsm.Paused {
			return tags.ErrUnchanged
		}
		t.State = raftfsm.Starting
		if t.DR.Copied {
			t.State = raftfsm.Running
		}
		return nil
	})
	return d.describe(tag), err
}

// modify also takes a tag that has ended, whose source may have moved before its stream was released.
func (d *DR) modify(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	tag, err := d.latest(ctx, req.Tag)
	if err != nil {
		return admin.DRStatus{}, err
	} else if tag.DR.Released {
		return admin.DRStatus{}, errEnded(tag)
	}
	next := tag
	next.DR.Source, next.DR.MaxRetained = amend(tag.DR.Source, req.Source), cmp.Or(req.MaxRetained, tag.DR.MaxRetained)
	if req.Source.Addrs == nil { // the member that was named may be gone
		next.DR.Source.Addrs = new(link).candidates(tag.DR)
	}
	hello, err := d.greet(ctx, &next)
	if err == nil && req.MaxRetained != 0 { // while next still holds the password, if one was given
		err = d.changeCap(ctx, next, req.MaxRetained)
	}
	if err == nil && tag.State.Active() {
		err = d.tradeForToken(ctx, &next, hello)
	}
	if err != nil {
		return admin.DRStatus{}, admin.Errorf(admin.Failed, "nothing was changed: %s", admin.Reason(err))
	}
	tag, err = d.update(ctx, by, tag, func(t *raftfsm.Tag) error {
		t.DR.Source, t.DR.Learned, t.DR.MaxRetained = amend(t.DR.Source, req.Source), next.DR.Learned, next.DR.MaxRetained
		t.DR.Source.User, t.DR.Source.Password = next.DR.Source.User, next.DR.Source.Password
		return nil
	})
	return d.describe(tag), err
}

// changeCap sets the cap of a tag's stream. A token may not raise it, but a source that has no password lets anybody.
func (d *DR) changeCap(ctx context.Context, tag raftfsm.Tag, maxRetained int64) error {
	_, err := d.ask(ctx, askTimeout, tag, opClaim, request{MaxRetained: maxRetained})
	if err == nil || !holdsToken(tag.DR.Source) {
		return err
	}
	tag.DR.Source.User, tag.DR.Source.Password = "", nil
	_, anonymously := d.ask(ctx, askTimeout, tag, opClaim, request{MaxRetained: maxRetained})
	if anonymously == nil {
		return nil
	}
	return err
}

// amend keeps what change leaves out.
func amend(e raftfsm.Endpoint, change admin.Endpoint) raftfsm.Endpoint {
	if change.Addrs != nil {
		e.Addrs, e.TLS = change.Addrs, change.TLS
		if !e.TLS {
			e.CA = nil
		}
	}
	if change.Password != nil || change.User != "" && !holdsToken(e) {
		e.User = change.User
	}
	if change.Password != nil {
		e.Password = change.Password
	}
	if change.CA != nil {
		e.CA = change.CA
	}
	return e
}
