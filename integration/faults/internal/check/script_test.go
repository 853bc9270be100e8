package check

import (
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const (
	a history.Node = iota
	b
	c
)

// script writes a history in which nothing overlaps.
type script struct {
	history.History
	epochs [history.Nodes]uint64 // that each node reports
}

func (s *script) next() history.Span {
	s.Loaded += 2 * time.Millisecond
	return history.Span{Start: s.Loaded - time.Millisecond, End: s.Loaded}
}

// op adds a command that was OK. The result may be changed until the next one.
func (s *script) op(n history.Node, kind history.Kind, key string, value int64) *history.Op {
	s.Ops = append(s.Ops, history.Op{
		Span: s.next(), Node: n, Kind: kind, Key: key, Value: value, Outcome: history.OK, EpochBefore: s.epochs[n], EpochAfter: s.epochs[n],
	})
	return &s.Ops[len(s.Ops)-1]
}

func (s *script) inc(n history.Node, by int64) *history.Op {
	return s.op(n, history.Increment, "k", by)
}
func (s *script) total(n history.Node, is int64) *history.Op {
	return s.op(n, history.ReadCounter, "k", is)
}
func (s *script) add(n history.Node, m int64) *history.Op    { return s.op(n, history.Add, "s", m) }
func (s *script) remove(n history.Node, m int64) *history.Op { return s.op(n, history.Remove, "s", m) }

func (s *script) holds(n history.Node, members ...int64) *history.Op {
	op := s.op(n, history.ReadSet, "s", 0)
	op.Members = members
	return op
}

func (s *script) assign(n history.Node, v int64) *history.Op {
	return s.op(n, history.Assign, n.String(), v)
}

func (s *script) shows(n, writer history.Node, v int64) {
	s.op(n, history.ReadRegister, writer.String(), v)
}

func (s *script) sync() { s.Syncs = append(s.Syncs, s.next()) }

func (s *script) wipe(n history.Node) {
	s.Wipes = append(s.Wipes, history.Event{Span: s.next(), Node: n})
}

// flush adds a flush after which the given nodes report the new epoch.
func (s *script) flush(f history.Flush, switched ...history.Node) {
	f.Span = s.next()
	s.Flushes = append(s.Flushes, f)
	for _, n := range switched {
		s.epochs[n] = f.Epoch
	}
}

func (s *script) flushAll(epoch uint64) {
	s.flush(history.Flush{Outcome: history.OK, Epoch: epoch}, history.All()...)
}

func (s *script) forceWithout(left history.Node) {
	var rest []history.Node
	for _, n := range history.All() {
		if n != left {
			rest = append(rest, n)
		}
	}
	s.flush(history.Flush{Outcome: history.OK, Epoch: 1, Forced: true, Confirmed: rest}, rest...)
}

type scenario struct {
	name string
	want string // part of the first violation; empty if there must be none
	play func(*script)
}

func judge(t *testing.T, checker Checker, scenarios []scenario) {
	t.Helper()
	for _, sc := range append(scenarios, scenario{"an empty history", "nothing to check", func(*script) {}}) {
		t.Run(sc.name, func(t *testing.T) {
			var s script
			sc.play(&s)
			got := checker.Run(&s.History).Violations
			switch {
			case sc.want == "" && len(got) > 0:
				t.Errorf("rejected: %v", got)
			case sc.want != "" && (len(got) == 0 || !strings.Contains(got[0].What, sc.want)):
				t.Errorf("got %v, want a violation with %q", got, sc.want)
			}
		})
	}
}
