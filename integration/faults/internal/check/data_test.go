package check

import (
	"testing"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

func TestCounters(t *testing.T) {
	const wrong = "allow only"
	judge(t, Counters, []scenario{
		{"a peer lags until a sync", "", func(s *script) { s.inc(a, 2); s.total(b, 0); s.total(b, 2); s.sync(); s.total(c, 2) }},
		{"lost after a sync", wrong, func(s *script) { s.inc(a, 2); s.sync(); s.total(b, 0) }},
		{"lost on its own node", wrong, func(s *script) { s.inc(a, 2); s.total(a, 0) }},
		{"counted twice", wrong, func(s *script) { s.inc(a, 2); s.total(b, 4) }},
		{"counted before it was sent", wrong, func(s *script) { s.total(b, 2); s.inc(a, 2) }},
		{"a decrement is lost", wrong, func(s *script) { s.inc(a, 5); s.inc(a, -2); s.total(a, 5) }},
		{"an unknown one may count, even late", "", func(s *script) {
			s.inc(a, 1)
			s.inc(a, 2).Outcome = history.Unknown
			s.sync()
			s.total(b, 1)
			s.total(b, 3)
		}},
		{"a refused one counts", wrong, func(s *script) { s.inc(a, 2).Outcome = history.Failed; s.total(a, 2) }},
		{"a wipe loses unsent writes, and refills", "", func(s *script) {
			s.inc(a, 1)
			s.sync()
			s.inc(a, 2)
			s.wipe(a)
			s.total(a, 0)
			s.sync()
			s.total(a, 1)
		}},
		{"a wipe loses synced writes", wrong, func(s *script) { s.inc(a, 1); s.sync(); s.wipe(a); s.sync(); s.total(a, 0) }},
		{"a wipe loses another node's writes", wrong, func(s *script) { s.inc(b, 1); s.wipe(a); s.sync(); s.total(c, 0) }},
		{"a wipe loses later writes", wrong, func(s *script) { s.wipe(a); s.inc(a, 1); s.total(a, 0) }},
		{"a flush starts from zero", "", func(s *script) { s.inc(a, 1); s.flushAll(1); s.inc(a, 2); s.total(a, 2) }},
		{"a forced flush drops a cut-off node's writes", "", func(s *script) {
			s.forceWithout(a)
			s.inc(a, 1)
			s.total(a, 1)
			s.epochs[a] = 1
			s.sync()
			s.total(a, 0)
		}},
		{"an old epoch's write crosses over", wrong, func(s *script) { s.forceWithout(a); s.inc(a, 1); s.total(b, 1) }},
		{"a write during the switch may go either way", "", func(s *script) {
			s.flushAll(1)
			s.inc(a, 1).EpochBefore = 0
			s.inc(a, 2)
			s.total(a, 2)
		}},
		{"only reads that are owed nothing", "nothing to check", func(s *script) { s.total(a, 0) }},
	})
}

func TestSets(t *testing.T) {
	const lost, back = "has lost", "again after its removal"
	judge(t, Sets, []scenario{
		{"added, spread and removed", "", func(s *script) {
			s.add(a, 1)
			s.holds(b)
			s.holds(b, 1)
			s.remove(b, 1)
			s.holds(a, 1)
			s.sync()
			s.holds(a)
		}},
		{"lost after a sync", lost, func(s *script) { s.add(a, 1); s.sync(); s.holds(b) }},
		{"shown, then lost", lost, func(s *script) { s.add(a, 1).Outcome = history.Unknown; s.holds(b, 1); s.holds(b) }},
		{"another's removal takes it", lost, func(s *script) { s.add(a, 1); s.add(a, 2); s.remove(a, 2); s.holds(a) }},
		{"made up", "nobody added", func(s *script) { s.add(a, 1); s.holds(a, 1, 2) }},
		{"refused, yet there", "no add", func(s *script) { s.add(a, 1).Outcome = history.Failed; s.holds(a, 1) }},
		{"back after a sync", back, func(s *script) { s.add(a, 1); s.holds(b, 1); s.remove(b, 1); s.sync(); s.holds(c, 1) }},
		{"seen to go, then back", back, func(s *script) {
			s.add(a, 1)
			s.remove(b, 1).Outcome = history.Unknown
			s.holds(a)
			s.holds(a, 1)
		}},
		{"an add wins over a remove that had not seen it", "", func(s *script) { s.add(a, 1); s.remove(b, 1); s.sync(); s.holds(b, 1) }},
		{"a wipe loses an unsent add", "", func(s *script) { s.add(a, 1); s.holds(a, 1); s.wipe(a); s.sync(); s.holds(b) }},
		{"a wipe loses an add that a peer had", lost, func(s *script) { s.add(a, 1); s.holds(b, 1); s.wipe(a); s.sync(); s.holds(c) }},
		{"a wipe loses an unsent remove", "", func(s *script) {
			s.add(a, 1)
			s.sync()
			s.remove(a, 1)
			s.wipe(a)
			s.sync()
			s.holds(a, 1)
		}},
		{"a wipe undoes a synced remove", back, func(s *script) {
			s.add(a, 1)
			s.remove(a, 1)
			s.sync()
			s.wipe(a)
			s.sync()
			s.holds(a, 1)
		}},
		{"a flush empties it", "", func(s *script) { s.add(a, 1); s.flushAll(1); s.add(a, 2); s.holds(a, 2) }},
		{"a flush takes a later add", lost, func(s *script) { s.flushAll(1); s.add(a, 2); s.holds(a) }},
		{"an old epoch's add crosses over", "no add", func(s *script) { s.forceWithout(a); s.add(a, 1); s.holds(b, 1) }},
	})
}

func TestCausal(t *testing.T) {
	const early = "depends on it"
	// b writes 2 after it has seen a's 1.
	chain := func(then func(*script)) func(*script) {
		return func(s *script) { s.assign(a, 1); s.shows(b, a, 1); s.shows(b, a, 1); s.assign(b, 2); then(s) }
	}
	judge(t, Causal, []scenario{
		{"in order", "", chain(func(s *script) { s.shows(c, a, 0); s.shows(c, b, 2); s.shows(c, a, 1) })},
		{"the effect before its cause", early, chain(func(s *script) { s.shows(c, b, 2); s.shows(c, a, 0) })},
		{"through a third writer", early, chain(func(s *script) { s.shows(c, b, 2); s.assign(c, 3); s.shows(3, c, 3); s.shows(3, a, 0) })},
		{"a register goes back", early, chain(func(s *script) { s.shows(b, a, 0) })},
		{"its own write is missing", early, chain(func(s *script) { s.shows(b, b, 0) })},
		{"a timed-out write has causes too", early, chain(func(s *script) { s.assign(b, 3).Outcome = history.Unknown; s.shows(c, b, 3); s.shows(c, a, 0) })},
		{"made up", "nobody had written", chain(func(s *script) { s.shows(c, a, 7) })},
		{"a wiped node starts afresh", "", chain(func(s *script) { s.wipe(b); s.shows(b, a, 0); s.assign(b, 3); s.shows(c, b, 3); s.shows(c, a, 0) })},
		{"a wiped node refills out of order", early, chain(func(s *script) { s.wipe(c); s.shows(c, b, 2); s.shows(c, a, 0) })},
		{"a flush starts afresh", "", chain(func(s *script) { s.flushAll(1); s.shows(b, a, 0) })},
	})
}

func TestIdentical(t *testing.T) {
	ending := func(s *script, nodes ...history.Node) {
		for _, n := range nodes {
			s.total(n, 3).Final = true
			s.holds(n, 1, 2).Final = true
		}
	}
	judge(t, Identical, []scenario{
		{"alike in the end", "", func(s *script) { s.total(a, 1); ending(s, history.All()...) }},
		{"a counter differs", "k ends as 4", func(s *script) { ending(s, history.All()...); s.total(c, 4).Final = true }},
		{"a set differs", "s ends as", func(s *script) { ending(s, history.All()...); s.holds(c, 1).Final = true }},
		{"a node gave no answer", "no final answer", func(s *script) { ending(s, b, c, 3, 4) }},
		{"they differed before a flush hid it", "SYSTEM VERIFY", func(s *script) {
			s.Comparisons = []history.Comparison{{Identical: false}}
			ending(s, history.All()...)
		}},
		{"all empty", "nothing to check", func(s *script) {
			for _, n := range history.All() {
				s.total(n, 0).Final = true
			}
		}},
	})
}
