package check

import (
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

func TestTransactions(t *testing.T) {
	parts := func(s *script, values ...int64) { s.total(a, values[0]).Parts = values }
	judge(t, Transactions, []scenario{
		{"whole", "", func(s *script) { parts(s, 0, 0, 0); parts(s, 2, 2, 2) }},
		{"half", "part of a transaction", func(s *script) { parts(s, 2, 2, 0) }},
		{"only unset keys", "nothing to check", func(s *script) { parts(s, 0, 0) }},
	})
}

func TestExpiry(t *testing.T) {
	const lost, late, early, invented = "has lost", "shows after", "gone before", "nobody gave"
	leased := func(then func(*script)) func(*script) {
		return func(s *script) { s.op(a, history.Lease, "l", int64(time.Second)); then(s) }
	}
	extend := func(s *script, n history.Node) *history.Op { return s.op(n, history.Extend, "l", 1) }
	gone := func(s *script, n history.Node) *history.Op { return s.op(n, history.ReadLease, "l", 0) }
	mortal := func(s *script, n history.Node) { gone(s, n).Mortal = true }
	lasting := func(s *script, n history.Node) { gone(s, n).Value = 1 }
	wait := func(s *script) { s.Loaded += 2 * time.Second }
	skew := func(s *script, during func()) {
		start := s.next().Start
		during()
		s.Faults = append(s.Faults, history.Fault{Span: history.Span{Start: start, End: s.next().End}, Nemesis: history.Skew})
	}
	judge(t, Expiry, []scenario{
		{"it shows, then expires", "", leased(func(s *script) { mortal(s, a); gone(s, b); wait(s); gone(s, a) })},
		{"it outlives its deadline", late, leased(func(s *script) { wait(s); mortal(s, b) })},
		{"it goes too soon", early, leased(func(s *script) { gone(s, a) })},
		{"a wrong clock does either", "", leased(func(s *script) { skew(s, func() { gone(s, a); wait(s); mortal(s, b) }); gone(s, b) })},
		{"a lab's clock is behind", "", leased(func(s *script) { s.ClockError = 2 * time.Second; wait(s); mortal(s, b); wait(s); gone(s, b) })},
		{"a lab's clock is ahead", "", leased(func(s *script) { s.ClockError = time.Second; gone(s, a); wait(s); wait(s); gone(s, a) })},
		{"it outlives a lab's clock too", late, leased(func(s *script) { s.ClockError = 500 * time.Millisecond; wait(s); mortal(s, b) })},
		{"it goes too soon for a lab's clock too", early, leased(func(s *script) { s.ClockError = 500 * time.Millisecond; gone(s, a) })},
		{"hidden until the extension arrives", "", leased(func(s *script) { extend(s, b); wait(s); gone(s, a); s.sync(); lasting(s, a) })},
		{"swept despite an extension", lost, leased(func(s *script) { extend(s, b); wait(s); s.sync(); gone(s, a) })},
		{"the shorter life wins", lost, leased(func(s *script) { extend(s, b); s.sync(); mortal(s, a) })},
		{"an extension that found nothing", invented, leased(func(s *script) { extend(s, b).Value = 0; lasting(s, a) })},
		{"an unknown one may count", "", leased(func(s *script) { extend(s, b).Outcome = history.Unknown; wait(s); s.sync(); gone(s, a); lasting(s, a) })},
		{"skew is no excuse for one in time", lost, leased(func(s *script) { skew(s, func() { extend(s, b) }); s.sync(); gone(s, a) })},
		{"a clock set back extends too late", "", leased(func(s *script) { wait(s); skew(s, func() { extend(s, b) }); s.sync(); gone(s, a) })},
		{"a wipe loses an unsent one", "", leased(func(s *script) { extend(s, b); s.wipe(b); wait(s); s.sync(); gone(s, a) })},
		{"the sweep does not wait for a removed node", "", leased(func(s *script) {
			extend(s, b)
			s.Outages = append(s.Outages, history.Event{Span: s.next(), Node: b, What: history.Removed})
			wait(s)
			s.sync()
			gone(s, a)
		})},
	})
}
