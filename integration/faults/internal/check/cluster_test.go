package check

import (
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

func TestEpochs(t *testing.T) {
	const illegal = "no order"
	unknown := history.Flush{Outcome: history.Unknown, Epoch: 1}
	judge(t, Epochs, []scenario{
		{"one flush after another", "", func(s *script) { s.total(a, 0); s.flushAll(1); s.total(b, 0); s.flushAll(2); s.total(a, 0) }},
		{"both epochs while a flush is under way", "", func(s *script) {
			s.flushAll(1)
			s.total(a, 0)
			s.total(b, 0).EpochAfter = 0
			s.Flushes[0].End = s.next().End
		}},
		{"the old epoch after an OK", illegal, func(s *script) {
			s.total(b, 0)
			s.flush(history.Flush{Outcome: history.OK, Epoch: 1}, a)
			s.total(b, 0)
		}},
		{"the old epoch on a node that force left out", "", func(s *script) { s.forceWithout(b); s.total(a, 0); s.total(b, 0) }},
		{"the old epoch on a node that force named", illegal, func(s *script) { s.forceWithout(b); s.total(a, 0).EpochAfter = 0 }},
		{"an epoch from nowhere", illegal, func(s *script) { s.total(a, 0).EpochAfter = 1 }},
		{"a refused flush happens", illegal, func(s *script) { s.flush(history.Flush{Outcome: history.Failed, Epoch: 1}, a); s.total(a, 0) }},
		{"two flushes share an epoch", illegal, func(s *script) { s.flushAll(1); s.flushAll(1); s.total(a, 0) }},
		{"one flush takes two epochs", illegal, func(s *script) { s.flushAll(2); s.total(a, 0) }},
		{"an unknown flush happens", "", func(s *script) { s.flush(unknown, a); s.total(a, 0); s.total(b, 0); s.flushAll(2) }},
		{"an unknown flush happens twice", illegal, func(s *script) { s.flush(unknown); s.total(a, 0).EpochAfter = 2 }},
		{"a node goes back", illegal, func(s *script) { s.flush(unknown, a); s.total(a, 0); s.total(a, 0).EpochAfter = 0 }},
		{"many unknown flushes never happen", "", func(s *script) {
			for epoch := range uint64(200) {
				s.flush(unknown)
				s.flushAll(epoch + 1)
				s.total(a, 0)
			}
		}},
	})
}

func TestFlushes(t *testing.T) {
	const old = "from before the flush"
	flushed := func(then func(*script)) func(*script) {
		return func(s *script) { s.inc(a, 5); s.add(a, 1); s.assign(a, 1); s.flushAll(1); then(s) }
	}
	judge(t, Flushes, []scenario{
		{"only new data", "", flushed(func(s *script) { s.inc(a, 2); s.add(a, 2); s.total(b, 2); s.holds(b, 2); s.shows(b, a, 0) })},
		{"an old count", old, flushed(func(s *script) { s.inc(a, 2); s.total(b, 7) })},
		{"an old element", old, flushed(func(s *script) { s.holds(b, 1) })},
		{"an old register", old, flushed(func(s *script) { s.shows(b, a, 1) })},
		{"a later write goes to the old epoch", "is lost", flushed(func(s *script) { s.add(b, 2).EpochAfter = 0 })},
		{"a timed-out write lands after it", "", flushed(func(s *script) {
			s.add(a, 2).Outcome = history.Unknown
			s.flushAll(2)
			s.holds(b, 2)
		})},
		{"force excuses the node that it left out", "", func(s *script) { s.add(a, 1); s.forceWithout(a); s.add(a, 2); s.holds(a, 1, 2); s.holds(b) }},
		{"force excuses no other", old, func(s *script) { s.add(a, 1); s.forceWithout(a); s.holds(b, 1) }},
		{"no flush said OK", "nothing to check", func(s *script) { s.add(a, 1); s.flush(history.Flush{Outcome: history.Unknown}); s.holds(a) }},
	})
}

func TestAvailability(t *testing.T) {
	// For a minute, every node serves once a second, but for what b leaves out.
	minute := func(s *script, leftOut ...history.Kind) {
		for range 60 {
			s.Loaded += time.Second
			for _, n := range history.All() {
				s.inc(n, 1)
				s.total(n, 0)
			}
		}
		for i := range s.Ops {
			for _, kind := range leftOut {
				if op := &s.Ops[i]; op.Node == b && op.Kind == kind && op.Start > 10*time.Second && op.Start < 40*time.Second {
					op.Outcome = history.Unknown
				}
			}
		}
	}
	out := func(s *script, n history.Node, from, to time.Duration) {
		s.Outages = append(s.Outages, history.Event{Span: history.Span{Start: from, End: to}, Node: n})
	}
	refuse := func(s *script) {
		op := s.inc(b, 1)
		op.Outcome, op.Refusal = history.Failed, "LOADING"
	}
	judge(t, Availability, []scenario{
		{"all answer", "", func(s *script) { minute(s) }},
		{"one call times out", "", func(s *script) { minute(s); s.inc(a, 1).Outcome = history.Unknown }},
		{"writes hang", "no write", func(s *script) { minute(s, history.Increment) }},
		{"reads hang", "no read", func(s *script) { minute(s, history.ReadCounter) }},
		{"silent to the end", "no read", func(s *script) { minute(s); s.Loaded += time.Minute }},
		{"silent while killed", "", func(s *script) {
			minute(s, history.Increment, history.ReadCounter)
			out(s, b, 10*time.Second, 40*time.Second)
		}},
		{"silent long after its return", "no write", func(s *script) { minute(s, history.Increment); out(s, b, 10*time.Second, 12*time.Second) }},
		{"silent while another is killed", "no write", func(s *script) { minute(s, history.Increment); out(s, a, 0, time.Minute) }},
		{"a refusal", "refused", func(s *script) { minute(s); refuse(s) }},
		{"a refusal while joining", "", func(s *script) { minute(s); refuse(s); out(s, b, time.Minute, s.Loaded) }},
		{"a crash", "it panicked", func(s *script) { minute(s); s.Incidents = []history.Event{{What: "it panicked"}} }},
	})
}
