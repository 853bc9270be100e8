package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	answerTimeout = 4 * time.Second
	maxField      = 300 // bytes of an id or an address that goes into the control state
)

type sourceOp func(ctx context.Context, by admin.Caller, req request) (reply, error)

func (d *DR) registerSource() {
	for name, op := range map[string]sourceOp{
		opHello: d.hello, opGrant: d.grant, opOpen: d.open, opCheck: d.check, opClaim: d.claim,
		opPull: d.pull, opAck: d.ack, opRelease: d.release, opReverse: d.reverse,
		opFormer: d.listFormer, opReleased: d.noteReleased, opLineage: d.tellLineage, opHoldings: d.tellHoldings, opPush: d.push,
	} {
		d.Operations[name] = func(ctx context.Context, by admin.Caller, message []byte) ([]byte, error) {
			timeout := answerTimeout
			if name == opReverse {
				timeout = reverseTimeout
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			var answer reply
			req, body, err := decode[request](message)
			req.body = body
			if err == nil {
				err = cmp.Or(checkReader(by, name, req), d.admit(name, req))
			}
			if err == nil {
				answer, err = op(ctx, by, req)
			}
			if v, ok := errors.AsType[*verdict](err); ok {
				answer = reply{Verdict: v}
			} else if err != nil {
				return nil, err
			}
			answer, err = answer.sealed()
			return answer.message, err
		}
	}
}

// admit makes sure that the caller means this cluster, so that it is never fed another's data.
func (d *DR) admit(op string, req request) error {
	state, _ := d.Cluster.Control()
	switch {
	case max(len(req.Cluster), len(req.Stream), len(req.Next), len(req.Reader)) > maxField:
		return admin.Errorf(admin.Failed, "an id or an address in a DR message may have %d bytes at most", maxField)
	case req.Cluster == state.ClusterID, req.Cluster == "" && op == opHello:
		return checkLevel(op, state.Level(), req)
	case !slices.Contains(state.Ancestors, req.Cluster):
		return admin.Errorf(admin.Failed, "it is a different cluster, %s, and not the source, %s; point the tag at the source "+
			"with `sluice dr modify`, or if that is gone for good, run `sluice dr abort`", state.ClusterID, req.Cluster)
	case op == opRelease || op == opHello || op == opCheck: // none of them moves data
		return nil
	}
	return &verdict{Kind: recovered, Cluster: state.ClusterID, Epoch: state.Epoch, Why: "the source was recovered as cluster " + state.ClusterID}
}

// checkLevel refuses a destination whose members might not be able to read what this
// cluster writes. It may still ask after its stream and release it. The refusal is no
// verdict, so the destination keeps trying, and goes on once it has risen.
func checkLevel(op string, level raftfsm.Level, req request) error {
	theirs := max(req.Level, raftfsm.Level1)
	if theirs >= level || op == opCheck || op == opRelease {
		return nil
	}
	return admin.Errorf(admin.Failed, "it is at cluster level %d, and a cluster at level %d cannot follow it; "+
		"upgrade every member of that one, and run them without --hold-level", level, theirs)
}

// held returns the stream if the caller holds it. Only a state that is known to be
// up to date can say otherwise: this member may be behind, or cut off.
func (d *DR) held(ctx context.Context, req request) (raftfsm.Stream, error) {
	state, _ := d.Cluster.Control()
	stream, err := judge(state, req)
	if _, ended := state.Ending(req.Stream); err == nil || ended {
		return stream, err
	}
	return d.surelyHeld(ctx, req)
}

func (d *DR) surelyHeld(ctx context.Context, req request) (raftfsm.Stream, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return raftfsm.Stream{}, err
	}
	return judge(state, req)
}

func judge(state raftfsm.State, req request) (raftfsm.Stream, error) {
	stream, open := state.Stream(req.Stream)
	ending, ended := state.Ending(req.Stream)
	switch {
	case open && stream.Kind == raftfsm.DR && slices.Contains(req.Tokens, stream.Holder):
		return stream, nil
	case open:
		return stream, &verdict{Kind: displaced, Why: fmt.Sprintf("another destination, at %s, has taken stream %s over", stream.ReaderAddr, stream.ID)}
	case ending.Cause == raftfsm.Overflowed:
		return stream, &verdict{Kind: overflowed, Why: "the stream passed its cap, so the source ended it"}
	case ended:
		return stream, &verdict{Kind: gone, Why: fmt.Sprintf("the stream was %s on the source at %s, by a client at %s",
			ending.Cause, time.UnixMilli(ending.By.UnixMs).UTC().Format(time.RFC3339), ending.By.Client)}
	case slices.ContainsFunc(state.Tags, func(t raftfsm.Tag) bool { return t.State.Active() && t.DR.Reverse == req.Stream }):
		return stream, admin.Errorf(admin.Unavailable, "it has yet to finish `sluice dr switch`; run that again there, "+
			"or run `sluice dr abort` here to make this cluster writable")
	}
	return stream, &verdict{Kind: gone, Why: "the source no longer has the stream"}
}

// rejection turns the FSM's refusal of a change to a stream into an error.
func (d *DR) rejection(ctx context.Context, req request, rejection raftfsm.Rejection, err error) error {
	switch {
	case err != nil || rejection == "":
		return err
	case rejection == raftfsm.TooMany:
		return admin.Errorf(admin.Failed, "it has %d streams, which is the limit; end one, as `sluice node admin streams` lists them", raftfsm.MaxStreams)
	}
	if _, err := d.surelyHeld(ctx, req); err != nil {
		return err
	}
	return admin.Errorf(admin.Unavailable, "it rejected the request: %s", rejection)
}

func (d *DR) hello(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	if err := feed.CheckCap(req.MaxRetained); err != nil {
		return reply{}, err
	}
	state, _ := d.Cluster.Control()
	lock, locked := state.Lock()
	answer := reply{Cluster: state.ClusterID, Level: state.Level(), Follows: lock.DR.Cluster, Following: locked && lock.State == raftfsm.Running, Members: map[string]string{}}
	for _, a := range cluster.Poll[memberRequest, memberReport](ctx, d.Cluster, d.members(), glanceTimeout/2, methodMember, memberRequest{}) {
		answer.Members[a.Member.ID] = a.Reply.ClientAddr
	}
	return answer, nil
}

// newStream returns a stream whose first holder is its own id.
func (d *DR) newStream(id, tag, reader string, maxRetained int64) (raftfsm.Stream, error) {
	stream, err := d.Streams.New(raftfsm.DR, tag, reader, maxRetained)
	stream.ID, stream.Holder = id, id
	return stream, errors.Join(err, tags.CheckName(tag))
}

func (d *DR) open(ctx context.Context, by admin.Caller, req request) (reply, error) {
	stream, err := d.newStream(req.Stream, req.Tag, req.Reader, req.MaxRetained)
	if err != nil {
		return reply{}, err
	}
	rejection, err := d.Cluster.Propose(ctx, by, raftfsm.Command{OpenStream: &stream})
	if err := d.rejection(ctx, req, rejection, err); err != nil {
		return reply{}, err
	}
	d.Cluster.Spread(ctx)
	stream, err = d.held(ctx, req) // after a retry, it is the first attempt's
	return reply{Epoch: stream.Cursor.Epoch}, err
}

// check asks after other readers only for a caller that is about to claim.
func (d *DR) check(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	stream, err := d.surelyHeld(ctx, req)
	if err == nil && req.Next != "" {
		err = d.uncontested(ctx, req)
	}
	return reply{Holder: stream.Holder, Epoch: stream.Cursor.Epoch}, err
}

func (d *DR) claim(ctx context.Context, by admin.Caller, req request) (reply, error) {
	stream, err := d.surelyHeld(ctx, req)
	if err != nil {
		return reply{}, err
	}
	if by.Stream != "" && req.MaxRetained > stream.MaxRetained {
		return reply{}, errCapNeedsAdmin
	}
	claim := raftfsm.ClaimStream{ID: stream.ID, From: stream.Holder, Holder: stream.Holder, MaxRetained: req.MaxRetained}
	if req.Next == "" {
		err = feed.CheckCap(req.MaxRetained)
	} else {
		claim.Holder, claim.ReaderAddr, err = req.Next, req.Reader, d.uncontested(ctx, req)
	}
	if err != nil {
		return reply{}, err
	}
	rejection, err := d.Cluster.Propose(ctx, by, raftfsm.Command{ClaimStream: &claim})
	err = d.rejection(ctx, req, rejection, err)
	if err == nil {
		d.heard(req)
	}
	return reply{}, err
}

func (d *DR) heard(req request) {
	d.Streams.Touch(req.Stream)
	d.readers.saw(req)
}

func (d *DR) ack(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	stream, err := d.held(ctx, req)
	if err != nil {
		return reply{}, err
	}
	d.heard(req)
	if req.Cursor == nil {
		return reply{}, nil
	}
	// What has been let go of cannot be had back, so the cursor only moves forward.
	to, err := readCursor(req.Cursor)
	from := feed.CursorOf(stream)
	if err != nil || to.Epoch < from.Epoch {
		return reply{}, err
	} else if to.Epoch == from.Epoch {
		to.Vector.Join(from.Vector)
	}
	rejection, err := d.Streams.Move(ctx, stream.ID, stream.Holder, to)
	return reply{}, d.rejection(ctx, req, rejection, err)
}

// release also covers a stream that is yet to open, so that it never does.
func (d *DR) release(ctx context.Context, by admin.Caller, req request) (reply, error) {
	state, err := d.Cluster.Latest(ctx)
	if err != nil {
		return reply{}, err
	}
	release := raftfsm.ReleaseStream{ID: req.Stream, Holder: req.Stream}
	if stream, open := state.Stream(req.Stream); open {
		if _, err := judge(state, req); err != nil {
			return reply{}, err
		}
		if err := d.uncontested(ctx, req); err != nil {
			return reply{}, err
		}
		release.Holder = stream.Holder
	}
	rejection, err := d.Cluster.Propose(ctx, by, raftfsm.Command{ReleaseStream: &release})
	err = d.rejection(ctx, req, rejection, err)
	if err == nil {
		d.conversations.end(req.Stream)
		d.Cluster.Spread(ctx)
	}
	return reply{}, err
}
