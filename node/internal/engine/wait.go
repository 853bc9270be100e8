package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/waiting"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// retryPause follows a try that was refused, or that found nothing where this node shows something.
const retryPause = 50 * time.Millisecond

// Wait is what a call such as BLPOP waits for. Its handler never waits: it answers null if it finds nothing,
// as it must in a transaction. The Runner then runs it again whenever this node's keys show that it would find something.
type Wait struct {
	Keys    [][]byte
	Timeout time.Duration // zero has no end
	// Takes names what the call takes from a key, so that those who want the same stand in one line.
	// It is empty if the call takes nothing away.
	Takes string
	// Available returns how many calls like this one the i-th key could serve. An error that the
	// handler would give too counts as a reason to run it. first is set at the start.
	Available func(c *Context, i int, first bool) (int, error)
	// Args, unless it is nil, takes the place of the call's. That first look may change them.
	Args [][]byte
}

// Sleeper is a caller that can wait.
type Sleeper interface {
	// Sleep returns a context that ends when the wait should. A cause that is an *admin.Error is the reply. Call stop before replying.
	Sleep() (ctx context.Context, stop func())
	// Gone looks whether the caller has closed its connection, which that context may not show yet.
	Gone() bool
}

// Waits returns nil unless a call belongs in RunWaiting.
func (cmd *Command) Waits(args [][]byte) *Wait {
	if cmd.Wait == nil || !cmd.Takes(args) {
		return nil
	}
	return cmd.Wait(args)
}

// waiter is one call that waits.
type waiter struct {
	*Runner
	*Wait
	call      Call
	out       Reply
	ids       []crdt.KeyID
	wants     []waiting.Want
	available []int
	ended     <-chan struct{} // closed when its client has gone, or is unblocked; nil until it sleeps
	refusal   error           // of the last try, if that has done nothing and may pass
}

// RunWaiting is Run for a call that Waits. It must be alone in its batch, which it may commit and begin again.
func (r *Runner) RunWaiting(call Call, wait *Wait, out Reply, sleeper Sleeper) {
	w := &waiter{Runner: r, Wait: wait, call: call, out: out, available: make([]int, len(wait.Keys))}
	for _, name := range wait.Keys {
		id := r.ctx.Key(crdt.Redis, name)
		w.ids = append(w.ids, id)
		w.wants = append(w.wants, waiting.Want{
			Line:  string(codec.AppendBytes(id.Append(nil), []byte(wait.Takes))),
			Watch: func(changed func()) func() { return r.ctx.Session.Notify(id, changed) },
		})
	}
	answered, err := w.begin()
	if !answered && err == nil {
		err = w.sleep(sleeper)
	}
	if err != nil {
		r.countFailure(call.cmd, err, out)
	}
}

// begin serves a call that need not wait.
func (w *waiter) begin() (answered bool, err error) {
	if w.peers != nil && w.modes[w.ctx.DB] == raftfsm.Strict {
		if err := w.catchUp(); err != nil {
			return false, err
		}
	}
	troubled := w.look(true) != nil || w.refusesWrite(w.call.cmd) != nil
	if w.Args != nil {
		w.call.args = w.Args
	}
	if troubled || w.table.Lines.Spare(w.wants, w.available) {
		return w.try()
	}
	return false, nil
}

func (w *waiter) look(first bool) error {
	return w.ctx.Session.Atomically(storage.Intent{Keys: w.ids}, func() (err error) {
		for i := 0; i < len(w.ids) && err == nil; i++ {
			w.available[i], err = w.Available(&w.ctx, i, first)
		}
		return err
	})
}

// probe is a Reply that notices a null in place of the whole.
type probe struct {
	Reply
	start int
	null  bool
}

func (p *probe) Null()      { p.absent(p.Reply.Null) }
func (p *probe) NullArray() { p.absent(p.Reply.NullArray) }

func (p *probe) absent(write func()) {
	p.null = p.Len() == p.start
	if !p.null {
		write()
	}
}

// Truncate comes before a handler is run again.
func (p *probe) Truncate(n int) {
	p.null = false
	p.Reply.Truncate(n)
}

// try runs the call once. An error has not been written as its reply.
func (w *waiter) try() (answered bool, err error) {
	p := &probe{Reply: w.out, start: w.out.Len()}
	if w.Way(w.call) == ByDecider {
		_, err = w.resolveSome([]placed{{w.call, w.ctx.DB}}, p, w.ended)
	} else {
		_ = w.Run(w.call, p) // its error is its reply
	}
	if p.null {
		w.tally.of(w.call.cmd).calls--
	}
	return !p.null && err == nil, err
}

// sleep answers once a try has found something, or the wait has ended.
func (w *waiter) sleep(sleeper Sleeper) error {
	wake, turn, leave := w.join()
	defer leave()
	ctx, stop := sleeper.Sleep()
	defer stop()
	w.ended = ctx.Done()
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Timeout)
		defer cancel()
	}
	for {
		replaced := w.ctx.Session.Replaced()
		answered, pause, err := w.takeTurn(ctx, turn, sleeper)
		if answered || err != nil {
			return err
		}
		if err := w.rest(ctx, wake, replaced, pause); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return w.giveUp(context.Cause(ctx))
		}
	}
}

// join returns what wakes the call, how long it should let others go first, and what ends both.
func (w *waiter) join() (wake concurrent.Signal, turn func() time.Duration, leave func()) {
	if w.Takes != "" {
		place := w.table.Lines.Join(w.wants)
		return place.Wake, func() time.Duration { return place.Turn(time.Now(), w.available) }, place.Leave
	}
	wake = concurrent.NewSignal()
	var stops []func()
	for _, want := range w.wants {
		stops = append(stops, want.Watch(wake.Raise))
	}
	turn = func() time.Duration {
		if slices.Max(w.available) > 0 {
			return 0
		}
		return waiting.Never
	}
	return wake, turn, func() { concurrent.All(stops...) }
}

// takeTurn runs the call if that is due. Otherwise it returns how long to wait for that.
func (w *waiter) takeTurn(ctx context.Context, turn func() time.Duration, sleeper Sleeper) (answered bool, pause time.Duration, err error) {
	w.refusal = nil
	err = w.askReady()
	if err == nil && w.look(false) == nil {
		pause = turn()
	}
	if pause > 0 {
		return false, pause, nil
	}
	if err == nil && ctx.Err() == nil && !sleeper.Gone() {
		answered, err = w.try()
	}
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == admin.Loading {
		w.refusal, err = err, nil
	}
	return answered, retryPause, err
}

// rest ends the batch, waits for a reason to look again, and begins another.
func (w *waiter) rest(ctx context.Context, wake concurrent.Signal, replaced <-chan struct{}, pause time.Duration) error {
	err := w.Commit()
	w.Settle()
	w.Publish()
	defer w.Begin()
	if err != nil {
		return err
	}
	var due <-chan time.Time
	if pause != waiting.Never {
		due = time.After(pause)
	}
	select {
	case <-wake:
	case <-replaced:
	case <-due:
	case <-ctx.Done():
	}
	return nil
}

// giveUp does not say that there was nothing, if there was and it could not be had.
func (w *waiter) giveUp(cause error) error {
	if reply, ok := errors.AsType[*admin.Error](cause); ok {
		return reply
	}
	if w.refusal != nil && errors.Is(cause, context.DeadlineExceeded) {
		return w.refusal
	}
	w.out.NullArray()
	w.tally.of(w.call.cmd).calls++
	return nil
}
