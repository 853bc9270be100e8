package engine

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

var errUnreadableVerdict = admin.Errorf(admin.Unconfirmed, "the decider has run the command, but this node cannot read its reply; run the same release on every node")

// Defer keeps a call whose Way is ByDecider, so that those which follow it in a pipeline can share its round.
// Resolve must come before any other reply is written, and while the call's arguments last.
func (r *Runner) Defer(call Call) { r.deferred = append(r.deferred, placed{call, r.ctx.DB}) }

// Resolve has the deferred calls decided, and writes their replies until out has enough bytes. It reports
// whether it has answered them all. If not, the batch must end with Withdraw.
func (r *Runner) Resolve(out Reply, enough int) bool {
	for len(r.deferred) > 0 && out.Len() < enough {
		answered, err := r.resolveSome(r.deferred, out, nil)
		if err != nil {
			for _, call := range r.deferred[answered:] {
				r.countFailure(call.cmd, err, out)
			}
			answered = len(r.deferred)
		}
		r.deferred = slices.Delete(r.deferred, 0, answered)
	}
	return len(r.deferred) == 0
}

// Withdraw forgets the calls that are still deferred, which have done nothing, and returns how many they were.
func (r *Runner) Withdraw() int {
	n := len(r.deferred)
	r.deferred = slices.Delete(r.deferred, 0, n)
	return n
}

// resolveSome answers the first of some calls, and perhaps more. unwanted is as in a decision.Question.
func (r *Runner) resolveSome(calls []placed, out Reply, unwanted <-chan struct{}) (answered int, err error) {
	j := job{nests: out.NestsPairs(), calls: calls}
	tape, err := r.decide(decision.Question{Have: r.ctx.Session.Seen(), Unwanted: unwanted}, &j)
	if err != nil {
		return 0, err
	}
	if tape.Byte() != verdictRan || !tape.More() {
		return 0, errUnreadableVerdict
	}
	for ; answered < len(calls) && tape.More(); answered++ {
		if err := r.playReply(calls[answered].cmd, &tape, out); err != nil {
			return answered, err
		}
	}
	return answered, nil
}

// decide sends a job, or with nil waits until this node has applied every decision so far.
func (r *Runner) decide(q decision.Question, j *job) (codec.Reader, error) {
	r.ctx.Session.Unlock()
	if r.undecided != nil { // a pipeline waits for an election once, not for each of its commands
		return codec.Reader{}, r.undecided
	}
	ordered := false
	if j != nil {
		q.Body = j.encode()
		for _, call := range j.calls {
			q.Writes = q.Writes || call.cmd.Has(Writes)
			ordered = ordered || r.modes[call.db] == raftfsm.Ordered || call.cmd.Plan != nil
		}
	}
	result, err := r.peers.Decide(r.ctx.Lifetime, q)
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == admin.Loading {
		r.undecided = err
	}
	if j != nil && !j.spelled && bytes.Equal(result.Reply, []byte{verdictLacks}) {
		j.spell(r.table)
		return r.decide(q, j)
	}
	if result.Wrote {
		r.ctx.Session.CountAsWritten(result.After)
	}
	if result.Wrote && ordered {
		r.owed.peers = r.peers
	}
	return codec.NewReader(result.Reply), err
}

func (r *Runner) playReply(cmd *Command, tape *codec.Reader, out Reply) error {
	start := out.Len()
	failed := r.table.play(tape, out)
	r.ctx.hits += int64(tape.Uvarint())
	r.ctx.misses += int64(tape.Uvarint())
	r.ctx.outgoing = append(r.ctx.outgoing, tape.Bytes()...)
	if tape.Err() != nil {
		out.Truncate(start)
		return errUnreadableVerdict
	}
	count := r.tally.of(cmd)
	count.calls++
	count.failed += int64(countTrue(failed))
	return nil
}

// catchUp is for a call whose Way is AfterDecider.
func (r *Runner) catchUp() error {
	_, err := r.decide(decision.Question{}, nil)
	return err
}

// NeedsDecider reports whether RunAll would wait for the decider. The Runner has peers.
func (r *Runner) NeedsDecider(calls []Call) bool {
	way, _, _ := r.wayOfAll(calls) // RunAll reports the error
	return way >= AfterDecider
}

// wayOfAll returns the Way of a transaction, and its calls with their databases.
func (r *Runner) wayOfAll(calls []Call) (way Way, all []placed, err error) {
	plan := Plan{DB: r.ctx.DB}
	for _, call := range calls {
		all = append(all, placed{call, plan.DB})
		way = max(way, r.wayOf(&plan, call))
	}
	if way == WithSite && len(calls) > 1 && slices.ContainsFunc(calls, Call.looksBeforeWriting) {
		way = OnItsTurn
	}
	for _, key := range r.ctx.Session.Watched() {
		if r.modes[key.Space.DB()] != raftfsm.Local {
			way = ByDecider
		}
	}
	// The decider runs a transaction on copies of the keys that it names.
	unnamed := slices.IndexFunc(calls, func(call Call) bool { return call.cmd.Has(Reads|Writes) && call.cmd.Route != ToKeys })
	switch {
	case way < AfterDecider || unnamed < 0:
		return way, all, nil
	case !plan.Writes:
		return AfterDecider, all, nil
	}
	return way, nil, AbortedBy(admin.Errorf(admin.Failed,
		"%s does not name its keys, so it cannot be part of a transaction that writes and is decided on one node; send it by itself", calls[unnamed].cmd.Name))
}

// looksBeforeWriting reports whether a call makes the outcome of a transaction that writes depend on what the keys
// held. One that reads can hand the same value to two callers, and one that deletes can leave what both of them wrote.
func (call Call) looksBeforeWriting() bool {
	return call.cmd.Has(Reads) && !call.cmd.Has(Writes|Jylis) || call.agreement() == CountDeleted
}

// decideAll is RunAll for a transaction whose Way is ByDecider. The commands that use no key are run here, once the others have been.
func (r *Runner) decideAll(all []placed, out Reply) error {
	j := job{nests: out.NestsPairs(), transaction: true}
	j.calls = slices.DeleteFunc(slices.Clone(all), func(call placed) bool { return call.cmd.Route != ToKeys })
	var q decision.Question
	var changed bool
	var err error
	j.watched, q.Have, changed, err = r.ctx.Session.DescribeWatched()
	if changed || err != nil {
		out.NullArray()
		return err
	}
	tape, err := r.decide(q, &j)
	if err != nil {
		return err
	}
	switch tape.Byte() {
	case verdictRan:
	case verdictChanged:
		out.NullArray()
		return nil
	case verdictFailed:
		return &admin.Error{Code: admin.Code(tape.Bytes()), Message: string(tape.Rest())}
	default:
		return errUnreadableVerdict
	}
	out.Array(len(all))
	for _, call := range all {
		if call.cmd.Route != ToKeys {
			_ = r.Run(call.Call, out) // its error is its reply
		} else if err := r.playReply(call.cmd, &tape, out); err != nil {
			return err
		}
	}
	return nil
}

// asAbort words the refusal of a transaction as Redis does. Some clients take a bare LOADING
// in answer to EXEC for a watched key that has changed, and try again for ever.
func asAbort(err error) error {
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == admin.Loading {
		return AbortedBy(refusal)
	}
	return err
}
