package ordering

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/peers/pipe"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	streamKind = "decide"
	// maxMessage is the longest reply, and room for what is around it. What waits to
	// be sent is bounded by the callers, each of which has one call under way.
	maxMessage = engine.MaxReply + 128<<20

	dialTimeout = 3 * time.Second
	lastRedial  = 250 * time.Millisecond
)

// notDone is the refusal of a command that has had no effect. Its code is LOADING, because clients retry that or
// raise it as a failure of the connection. Some take any other error as their cue to do the work with GET and SET.
func notDone(cause string) *admin.Error {
	return admin.Errorf(admin.Loading, "a command that must be decided on one node was not run, because %s; try again shortly, or see `sluice node status`", cause)
}

func unconfirmed(cause string) *admin.Error {
	return admin.Errorf(admin.Unconfirmed, "%s; check before repeating it", cause)
}

// withCaller runs use with the Caller, which it has told who leads.
func (o *Ordering) withCaller(use func(*decision.Caller)) {
	leader := ""
	if log, running := o.Cluster.Log(); running {
		leader = log.Leader()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.caller.SetLeader(leader)
	use(o.caller)
}

// Decide implements engine.Peers.
func (o *Ordering) Decide(ctx context.Context, q decision.Question) (decision.Result, error) {
	result, err := o.decide(ctx, q)
	switch {
	case err == nil:
		o.counts.decided.Add(1)
		return result, nil
	case err.Code == admin.Unconfirmed:
		o.counts.unconfirmed.Add(1)
	default:
		o.counts.refused.Add(1)
	}
	return result, err
}

// CatchUp returns once this node has applied each decision that was begun before the call, or that one has been
// called off for good. The Frontier covers them.
func (o *Ordering) CatchUp(ctx context.Context) (crdt.Frontier, error) {
	if o.Peers() == nil {
		return crdt.Frontier{}, nil
	}
	result, err := o.decide(ctx, decision.Question{})
	if err != nil {
		return crdt.Frontier{}, err
	}
	return result.After, nil
}

func (o *Ordering) decide(ctx context.Context, q decision.Question) (decision.Result, *admin.Error) {
	if err := o.prepare(ctx, &q); err != nil {
		return decision.Result{}, err
	}
	result, err := o.ask(ctx, q)
	if refusal, refused := errors.AsType[decision.Refused](err); refused {
		return result, notDone(string(refusal))
	} else if err != nil {
		return result, unconfirmed(err.Error())
	}
	switch {
	case result.Wrote:
		if !o.Cover(ctx, result.After, decision.LongestCall) {
			return result, unconfirmed("the command has been decided, but this node has yet to get its result")
		}
	case len(q.Body) == 0:
		if !o.Cover(ctx, result.After, o.Patience) {
			return result, notDone("this node has yet to apply the earlier decisions")
		}
	default: // the reply is right in any case, but the caller's next read should agree with it
		o.Cover(ctx, result.After, o.Rounds.Patience)
	}
	return result, nil
}

// prepare sees to it that the decider can get the caller's writes, and that this node could apply a result.
func (o *Ordering) prepare(ctx context.Context, q *decision.Question) *admin.Error {
	var now raftfsm.Decisions
	o.withCaller(func(c *decision.Caller) { now = c.Decisions() })
	if q.Writes && !o.Cover(ctx, decision.Frontier(now.Last), o.Patience) {
		return notDone("this node has yet to apply the earlier decisions")
	}
	db := o.Store.DB()
	err := db.WriteLog()
	if err == nil && !o.Cluster.Sites().Near(now.Decider) {
		err, q.Synced = db.Sync(), true
	}
	if q.Writes && err == nil {
		err = o.Stall()
	}
	if err != nil {
		return notDone("this node's storage is failing: " + err.Error())
	}
	return nil
}

func (o *Ordering) ask(ctx context.Context, q decision.Question) (decision.Result, error) {
	var call *decision.Call
	o.withCaller(func(c *decision.Caller) { call = c.Ask(time.Now(), q) })
	tick := time.NewTicker(decision.RetryEvery)
	defer tick.Stop()
	for {
		select {
		case <-call.Done:
			return call.Result, call.Err
		case <-tick.C:
			o.withCaller(func(c *decision.Caller) { c.Advance(time.Now(), call) })
		case <-q.Unwanted:
			q.Unwanted = nil
			o.withCaller(func(c *decision.Caller) { c.Withdraw(time.Now(), call) })
		case <-ctx.Done():
			o.withCaller(func(c *decision.Caller) { c.GiveUp(call) })
		}
	}
}

// send is called by the Caller, under o.mu.
func (o *Ordering) send(to string, r *decision.Request) bool {
	if to == o.Cluster.View().Self.ID {
		return o.seat.submit(to, *r)
	}
	return to == o.linkTo && o.link.Send(r.Append)
}

func (o *Ordering) receive(a decision.Answer) {
	o.withCaller(func(c *decision.Caller) { c.Receive(time.Now(), a) })
}

// decider returns the member that decides, unless there is none or it is this node.
func (o *Ordering) decider() (raftfsm.Member, bool) {
	var id string
	o.withCaller(func(c *decision.Caller) { id = c.Decisions().Decider })
	decider, found := o.member(id)
	return decider, found && id != o.Cluster.View().Self.ID
}

// keepLink keeps a connection to the decider, so that no command waits for a dial.
func (o *Ordering) keepLink() {
	for pause := time.Duration(0); ; {
		changed, retry := o.Cluster.View().Changed, (<-chan time.Time)(nil)
		if decider, remote := o.decider(); remote {
			pause = min(max(2*pause, 5*time.Millisecond), lastRedial)
			if o.useLink(decider) {
				pause = 0
			}
			retry = time.After(pause)
		}
		select {
		case <-retry:
		case <-changed:
		case <-o.termNews:
		case <-o.ctx.Done():
			return
		}
	}
}

// useLink returns when the connection has ended or the member no longer decides, and reports whether it was of use.
func (o *Ordering) useLink(decider raftfsm.Member) (lasted bool) {
	ctx, cancel := context.WithCancel(o.ctx)
	watching := make(chan struct{})
	defer func() { cancel(); <-watching }()
	go func() {
		defer close(watching)
		defer cancel()
		for now, remote := o.decider(); remote && now.ID == decider.ID && ctx.Err() == nil; now, remote = o.decider() {
			select {
			case <-o.termNews:
			case <-ctx.Done():
			}
		}
	}()
	dialling, stop := context.WithTimeout(ctx, dialTimeout)
	conn, err := o.Cluster.DialStream(dialling, decider, streamKind)
	stop()
	if err != nil {
		return ctx.Err() != nil
	}
	l, began := pipe.New(conn), time.Now()
	o.withCaller(func(*decision.Caller) { o.link, o.linkTo = l, decider.ID })
	l.Run(ctx, maxMessage, func(message []byte) error {
		answer, err := decision.ReadAnswer(message)
		if err == nil {
			o.receive(answer)
		}
		return err
	})
	o.withCaller(func(c *decision.Caller) {
		o.link, o.linkTo = nil, ""
		c.Disconnected(decider.ID)
	})
	return ctx.Err() != nil || time.Since(began) > lastRedial
}
