package check

import (
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

func TestDecidedCallsAreHeldToOneRedis(t *testing.T) {
	type c = history.Call
	const unknown, failed = history.Unknown, history.Failed
	const acquire, release, offer, drop, pop = history.Acquire, history.Release, history.Offer, history.Drop, history.Pop
	const swap, next, put, get = history.Swap, history.NextID, history.Put, history.Get
	for name, test := range map[string]struct {
		checker Checker
		legal   bool
		calls   []c // one after the other
	}{
		"a lock in turns":          {Locks, true, []c{{Verb: acquire, Value: 1, Done: true}, {Verb: acquire, Value: 2}, {Verb: release, Result: 1}, {Verb: acquire, Value: 3, Done: true}}},
		"two winners":              {Locks, false, []c{{Verb: acquire, Value: 1, Done: true}, {Verb: acquire, Value: 2, Done: true}}},
		"an unknown winner":        {Locks, true, []c{{Verb: acquire, Value: 1, Outcome: unknown}, {Verb: release}, {Verb: release, Result: 1}}},
		"a refused winner":         {Locks, false, []c{{Verb: acquire, Value: 1, Outcome: failed}, {Verb: release, Result: 1}}},
		"jobs in turns":            {Queues, true, []c{{Verb: offer, Value: 1}, {Verb: drop, Value: 2}, {Verb: pop, Result: 1}, {Verb: pop}, {Verb: pop, Result: 2}}},
		"a job twice":              {Queues, false, []c{{Verb: drop, Value: 1}, {Verb: pop, Result: 1}, {Verb: pop, Result: 1}}},
		"a job lost":               {Queues, false, []c{{Verb: offer, Value: 1}, {Verb: pop}}},
		"a job to an unknown pop":  {Queues, true, []c{{Verb: offer, Value: 1}, {Verb: pop, Outcome: unknown}, {Verb: pop}}},
		"a job from nowhere":       {Queues, false, []c{{Verb: pop, Result: 1}}},
		"swaps in turns":           {Swaps, true, []c{{Verb: swap, Value: 1, Done: true}, {Verb: swap, Value: 2}, {Verb: swap, Value: 3, Result: 1, Done: true}}},
		"a lost update":            {Swaps, false, []c{{Verb: swap, Value: 1, Done: true}, {Verb: swap, Value: 2, Done: true}}},
		"an id to an unknown call": {IDs, true, []c{{Verb: next, Result: 1}, {Verb: next, Outcome: unknown}, {Verb: next, Result: 3}}},
		"an id twice":              {IDs, false, []c{{Verb: next, Result: 1}, {Verb: next, Result: 1}}},
		"an id skipped":            {IDs, false, []c{{Verb: next, Result: 1}, {Verb: next, Result: 3}}},
		"a late write":             {Registers, true, []c{{Verb: put, Value: 1, Outcome: unknown}, {Verb: get}, {Verb: get, Result: 1}}},
		"a stale read":             {Registers, false, []c{{Verb: put, Value: 1}, {Verb: put, Value: 2}, {Verb: get, Result: 1}}},
	} {
		h := &history.History{}
		for i, call := range test.calls {
			call.Span = history.Span{Start: time.Duration(2 * i), End: time.Duration(2*i + 1)}
			if call.Outcome == "" {
				call.Outcome = history.OK
			}
			h.Calls = append(h.Calls, call)
		}
		if result := test.checker.Run(h); (result.Count == 0) != test.legal {
			t.Errorf("%s: %+v", name, result.Violations)
		}
	}
}
