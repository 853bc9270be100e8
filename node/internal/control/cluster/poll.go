package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const insistEvery = 50 * time.Millisecond

// Answer is one member's reply, or why there is none.
type Answer[T any] struct {
	Member raftfsm.Member
	Reply  T
	Err    error
}

// Answers are those of one poll, in the order in which the members were given.
type Answers[T any] []Answer[T]

// Poll makes the same call on several members at once, and waits for them up to a timeout.
func Poll[Req, Resp any](ctx context.Context, c *Cluster, to []raftfsm.Member, timeout time.Duration, method string, req Req) Answers[Resp] {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return askEach(to, func(m raftfsm.Member) (Resp, error) { return Call[Req, Resp](ctx, c, m, method, req) })
}

// PollUntilAnswered is Poll with Insist in place of a single call.
func PollUntilAnswered[Req, Resp any](ctx context.Context, c *Cluster, to []raftfsm.Member, method string, req Req) Answers[Resp] {
	return askEach(to, func(m raftfsm.Member) (Resp, error) { return Insist[Req, Resp](ctx, c, m, method, req) })
}

func askEach[T any](to []raftfsm.Member, ask func(raftfsm.Member) (T, error)) Answers[T] {
	return concurrent.Map(to, func(m raftfsm.Member) Answer[T] {
		reply, err := ask(m)
		return Answer[T]{m, reply, err}
	})
}

// Insist repeats a call that is safe to repeat until it succeeds or ctx ends. It
// returns the member's own reason rather than the timeout that followed it.
func Insist[Req, Resp any](ctx context.Context, c *Cluster, to raftfsm.Member, method string, req Req) (resp Resp, cause error) {
	for {
		resp, err := Call[Req, Resp](ctx, c, to, method, req)
		if err == nil {
			return resp, nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !concurrent.Sleep(ctx, insistEvery) {
			return resp, cause
		}
	}
}

// Answered leaves out the members that gave no reply.
func (all Answers[T]) Answered() Answers[T] {
	return slices.DeleteFunc(slices.Clone(all), func(a Answer[T]) bool { return a.Err != nil })
}

// Absent names the members that gave no reply.
func (all Answers[T]) Absent() (names []string) {
	for _, a := range all {
		if a.Err != nil {
			names = append(names, a.Member.Name)
		}
	}
	return names
}

// Failures lists the members that gave no reply, each with its reason. It is empty if all replied.
func (all Answers[T]) Failures() string {
	var failures []string
	for _, a := range all {
		if a.Err == nil {
			continue
		}
		reason := "unreachable"
		if refusal, ok := errors.AsType[*admin.Error](a.Err); ok {
			reason = refusal.Message
		} else if errors.Is(a.Err, context.DeadlineExceeded) {
			reason = "timed out"
		}
		failures = append(failures, fmt.Sprintf("%s (%s)", a.Member.Name, reason))
	}
	return strings.Join(failures, ", ")
}
