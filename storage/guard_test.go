package storage

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// lateSteps is a counter that one node has deleted at 100 and left no trace of, while another holds two more steps, of 1 and 2.
type lateSteps struct {
	holder, remover         *fixture
	fromHolder, fromRemover *Tail
}

const counted = "counted"

func (f *fixture) count(n int64) {
	f.t.Helper()
	f.check(errors.Join(f.object("hash", func(o *crdt.Object, c *crdt.Change) { _, _ = o.IncrBy(c, crdt.Hash, []byte(counted), n) }), f.session.Commit()))
}

func (f *fixture) expectCount(when, want string) {
	f.t.Helper()
	f.look(key(crdt.Redis, "hash"), func(k *crdt.Key) {
		if got, _ := new(crdt.Open(k, 1)).Field([]byte(counted)); string(got) != want {
			f.t.Errorf("%s, the counter reads %q, want %s", when, got, want)
		}
	})
}

func (f *fixture) addFields(n int) {
	f.t.Helper()
	for i := range n {
		f.check(f.object("hash", func(o *crdt.Object, c *crdt.Change) { o.SetField(c, fmt.Append(nil, i), []byte("v")) }))
	}
	f.check(f.session.Commit())
}

func (f *fixture) deleteAndSweep() {
	f.t.Helper()
	f.check(errors.Join(f.deleteObject("hash"), f.session.Commit()))
	all := f.DB().Vector()
	_, err := f.session.Sweep(0, Horizon{Settled: crdt.Settled{Stable: all, Time: f.session.Now()}, Known: all})
	f.check(errors.Join(err, f.session.Commit()))
}

// newLateSteps gives the holder's key so many other fields, which the remover has not seen either.
func newLateSteps(t *testing.T, fields int, remove func(*fixture)) lateSteps {
	writer, l := start(t, false, 1<<30), lateSteps{holder: start(t, true, 1<<30), remover: start(t, true, 1<<30)}
	toHolder, toRemover := writer.DB().Tail(), writer.DB().Tail()
	l.fromHolder, l.fromRemover = l.holder.DB().Tail(), l.remover.DB().Tail()
	writer.count(100)
	l.remover.relay(toRemover)
	remove(l.remover)
	if left := l.remover.contents(); len(left) > 0 {
		t.Fatalf("the removal left %q", left)
	}
	writer.count(1)
	writer.count(2)
	writer.addFields(fields)
	l.holder.relay(toHolder)
	return l
}

func (f *fixture) transferFrom(peer *fixture) {
	f.t.Helper()
	f.accept(peer)
	f.merge(toTheEnd)
}

func TestADeletedIncrementStaysDeletedWhenLateStepsMeetItsRemoval(t *testing.T) {
	t.Parallel()
	sweep, wipe := (*fixture).deleteAndSweep, func(f *fixture) { f.wipeDatabase() }
	holderGetsFrames := func(l lateSteps) *fixture { l.holder.relay(l.fromRemover); return l.holder }
	removerGetsFrames := func(l lateSteps) *fixture { l.remover.relay(l.fromHolder); return l.remover }
	holderGetsATransfer := func(l lateSteps) *fixture { l.holder.transferFrom(l.remover); return l.holder }
	removerGetsATransfer := func(l lateSteps) *fixture { l.remover.transferFrom(l.holder); return l.remover }
	holderBeginsATransfer := func(l lateSteps) *fixture { l.holder.accept(l.remover); return l.holder }
	holderDiesInATransfer := func(l lateSteps) *fixture {
		l.holder.accept(l.remover)
		l.holder.check(l.holder.DB().Sync())
		l.holder.kill()
		l.holder.check(l.holder.open())
		return l.holder
	}
	for _, test := range []struct {
		name   string
		remove func(*fixture)
		meet   func(lateSteps) *fixture
		want   string
	}{
		{"the holder gets a sweep in frames", sweep, holderGetsFrames, "3"},
		{"the sweeper gets the steps in frames", sweep, removerGetsFrames, "3"},
		{"the wiper gets the steps in frames", wipe, removerGetsFrames, "3"},
		{"the holder gets a wipe in a frame", wipe, holderGetsFrames, "2"},
		{"the holder gets a sweep in a transfer", sweep, holderGetsATransfer, "2"},
		{"the holder gets a wipe in a transfer", wipe, holderGetsATransfer, "2"},
		{"the holder is read during a transfer", sweep, holderBeginsATransfer, "2"},
		{"the holder dies during a transfer", sweep, holderDiesInATransfer, "2"},
		{"the sweeper gets the steps in a transfer", sweep, removerGetsATransfer, "2"},
	} {
		for _, fields := range []int{0, 1000} {
			l, when := newLateSteps(t, fields, test.remove), fmt.Sprintf("beside %d fields, after %s", fields, test.name)
			met := test.meet(l)
			met.expectCount(when, test.want)
			met.merge(toTheEnd)
			met.restart()
			met.expectCount(when+" and restarts", test.want)
			for range 2 {
				l.holder.transferFrom(l.remover)
				l.remover.transferFrom(l.holder)
			}
			l.holder.expectContents(l.holder.contents(), l.remover.contents())
			l.holder.expectCount(when+" and the two agree", test.want)
		}
	}
}

func TestTheBaselineOfALateDeleteDoesNotPassForTheOneThatWasSwept(t *testing.T) {
	t.Parallel()
	for _, byTransfer := range []bool{false, true} {
		holder, sweeper, late := start(t, false, 1<<30), start(t, false, 1<<30), start(t, false, 1<<30)
		fromLate := late.DB().Tail()
		holder.count(100)
		late.transferFrom(holder)
		late.check(errors.Join(late.deleteObject("hash"), late.session.Commit()))
		holder.count(10)
		sweeper.transferFrom(holder)
		sweeper.deleteAndSweep()
		holder.count(1)
		holder.count(2)
		if byTransfer {
			sweeper.transferFrom(late)
		} else {
			sweeper.relay(fromLate)
		}
		toHolder, _ := holder.spoolFrom(sweeper, holder.DB().Vector())
		sweeper.transferFrom(holder)
		holder.check(toHolder.Accept())
		sweeper.expectCount("on the sweeper", "2")
		holder.expectCount("on the holder", "2")
	}
}

func TestATransferThatTakesTheBaselineOfALargeKeyInPartsLeavesAGuard(t *testing.T) {
	t.Parallel()
	writer, holder, sweeper := start(t, false, 1<<30), start(t, false, 1<<30), start(t, false, 1<<30)
	holder.opts.World.StepBytes = 4000
	toHolder, fromSweeper := writer.DB().Tail(), sweeper.DB().Tail()
	writer.count(100)
	sweeper.transferFrom(writer)
	sweeper.check(errors.Join(sweeper.deleteObject("hash"), sweeper.session.Commit()))
	writer.count(1)
	writer.count(2)
	writer.addFields(1000)
	holder.relay(toHolder)
	holder.relay(fromSweeper)
	sweeper.deleteAndSweep()
	holder.transferFrom(sweeper)
	holder.expectCount("after the transfer", "3")
}

func TestAnExactGuardWinsOverOneThatKeepsOnlyTheLastStep(t *testing.T) {
	t.Parallel()
	l := newLateSteps(t, 0, func(f *fixture) { f.wipeDatabase() })
	l.holder.relay(l.fromRemover)
	l.remover.relay(l.fromHolder)
	l.holder.relay(l.fromRemover)
	l.holder.expectCount("on the holder", "3")
	l.remover.expectCount("on the wiper", "3")
}

func TestATransferFromANodeThatIsBehindLeavesACounterWhole(t *testing.T) {
	t.Parallel()
	for _, deletes := range []bool{false, true} {
		f, behind, want := start(t, false, 1<<30), start(t, false, 1<<30), "103"
		f.count(100)
		behind.transferFrom(f)
		if deletes {
			behind.check(errors.Join(behind.deleteObject("hash"), behind.session.Commit()))
			want = "3"
		}
		f.count(1)
		f.count(2)
		f.transferFrom(behind)
		f.expectCount(fmt.Sprint("with a delete: ", deletes), want)
	}
}

func TestAWipeIsRefusedIfStepsHaveComeSinceItsVectorWasRead(t *testing.T) {
	t.Parallel()
	f, writer := start(t, false, 1<<30), start(t, false, 1<<30)
	tail := writer.DB().Tail()
	writer.count(100)
	f.relay(tail)
	cut := f.DB().Frontier()
	writer.count(1)
	f.relay(tail)
	if _, _, err := f.session.Wipe(0, cut); !errors.Is(err, ErrBehind) {
		t.Errorf("the wipe gave %v", err)
	}
	f.expectCount("after the refusal", "101")
}
