package check

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// state is one key of one Redis.
type state struct {
	value int64
	// Of a queue, each as a sorted list with a space on both sides of every job.
	offered, popped string
	// doubtful counts pops or increments of unknown outcome that nothing has needed yet.
	// Spending them late spares the search a branch for each.
	doubtful int64
}

func job(value int64) string { return " " + strconv.FormatInt(value, 10) + " " }

func with(jobs string, more ...string) string {
	return " " + strings.Join(slices.Sorted(slices.Values(append(strings.Fields(jobs), more...))), " ") + " "
}

// step reports whether one Redis in a state could have answered a call so, and returns its next state.
func (s state) step(c *history.Call) (legal bool, next state) {
	next, unknown := s, c.Outcome == history.Unknown
	switch c.Verb {
	case history.Acquire:
		if s.value == 0 {
			next.value = c.Value
		}
		return unknown || c.Done == (s.value == 0), next
	case history.Release:
		next.value = 0
		return unknown || c.Result == s.value, next
	case history.Swap: // a watch may fail although the value is the same
		if c.Result == s.value && (c.Done || unknown) {
			next.value = c.Value
		}
		return !c.Done || c.Result == s.value, next
	case history.Put:
		next.value = c.Value
		return true, next
	case history.Get:
		return c.Result == s.value, next
	case history.Offer:
		next.offered = with(s.offered, strings.TrimSpace(job(c.Value)))
		return !strings.Contains(s.popped, job(c.Value)), next
	}
	if unknown {
		next.doubtful++
		return true, next
	}
	if c.Verb == history.NextID {
		next.value, next.doubtful = c.Result, s.doubtful-(c.Result-s.value-1)
		return c.Result > s.value && next.doubtful >= 0, next
	}
	return s.pop(c.Result)
}

func (s state) pop(result int64) (legal bool, next state) {
	next = s
	if result == 0 { // whatever was offered has gone to pops of unknown outcome
		gone := strings.Fields(s.offered)
		next.offered, next.popped, next.doubtful = "", with(s.popped, gone...), s.doubtful-int64(len(gone))
		return next.doubtful >= 0, next
	}
	next.offered, next.popped = with(strings.Replace(s.offered, job(result), " ", 1)), with(s.popped, strings.TrimSpace(job(result)))
	return !strings.Contains(s.popped, job(result)), next
}

// operation returns a call as Porcupine takes it, or false if it says nothing of the order.
func operation(c *history.Call) (porcupine.Operation, bool) {
	op := porcupine.Operation{Input: c, Call: int64(c.Start), Return: int64(c.End)}
	switch {
	case c.Outcome == history.Failed || c.Verb == history.Drop || c.Verb == history.Swap && c.Outcome == history.OK && !c.Done:
		return op, false
	case c.Outcome == history.OK || c.Verb == history.Pop || c.Verb == history.NextID:
		return op, true
	}
	op.Return = int64(never)
	return op, c.Verb != history.Get && c.Verb != history.Offer
}

// flushed reports whether a flush may have struck between a key's first call and its last.
func flushed(h *history.History, calls []*history.Call) bool {
	life := calls[0].Span
	for _, c := range calls {
		life = history.Span{Start: min(life.Start, c.Start), End: max(life.End, c.End)}
	}
	return slices.ContainsFunc(h.Flushes, func(f history.Flush) bool {
		for _, turn := range h.Faults {
			if f.Outcome == history.Unknown && turn.Overlaps(f.Span) {
				f.End = max(f.End, turn.End)
			}
		}
		return f.Outcome != history.Failed && f.Overlaps(life)
	})
}

// linearizable returns a judge that holds the calls with some verbs to one Redis, a key at a time.
func linearizable(verbs ...history.Verb) func(*history.History, *Result) {
	return func(h *history.History, r *Result) {
		byKey := map[string][]*history.Call{}
		for i, c := range h.Calls {
			if slices.Contains(verbs, c.Verb) {
				byKey[c.Key] = append(byKey[c.Key], &h.Calls[i])
			}
		}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			if !flushed(h, byKey[key]) {
				checkKey(byKey[key], r)
			}
		}
	}
}

func checkKey(calls []*history.Call, r *Result) {
	var ops []porcupine.Operation
	for _, c := range calls {
		if op, counts := operation(c); counts {
			ops = append(ops, op)
		}
		if c.Outcome != history.OK {
			continue
		}
		r.Checked++
		added := func(add *history.Call) bool {
			return add.Value == c.Result && add.Outcome != history.Failed && add.Start <= c.End
		}
		if c.Verb == history.Pop && c.Result != 0 && !slices.ContainsFunc(calls, added) {
			r.violated(c.End, c.Node, "%s gave the job %d, which nobody had added", c.Key, c.Result)
		}
	}
	verdict, info := porcupine.CheckOperationsVerbose(porcupine.Model{
		Init: func() any { return state{} },
		Step: func(s, input, _ any) (bool, any) { return s.(state).step(input.(*history.Call)) },
	}, ops, searchTimeout)
	switch verdict {
	case porcupine.Ok:
	case porcupine.Illegal:
		stuck := firstLeftOut(ops, info).Input.(*history.Call)
		r.violated(stuck.End, stuck.Node, "no order of the calls on %s explains %s of %d, which gave %d and %t", stuck.Key, stuck.Verb, stuck.Value, stuck.Result, stuck.Done)
	default:
		r.violated(calls[0].Start, 0, "porcupine reached no verdict on %s in %v", calls[0].Key, searchTimeout)
	}
}
