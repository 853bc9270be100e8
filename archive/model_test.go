package archive

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// advertised returns every moment that describe offers.
func (w *world) advertised() map[crdt.Time]bool {
	a, err := Describe(w.t.Context(), w.shelf)
	w.must(err)
	moments := map[crdt.Time]bool{}
	for _, r := range a.Ranges {
		for at := crdt.TimeOf(r.From); at <= crdt.TimeOf(r.To); at++ {
			moments[at] = true
		}
	}
	return moments
}

// checkMoments restores about one in every so many of the advertised moments, and the ends of each range.
func (w *world) checkMoments(every int) {
	moments := w.advertised()
	for _, at := range slices.Sorted(maps.Keys(moments)) {
		if moments[at-1] && moments[at+1] && w.random.IntN(every) != 0 {
			continue
		}
		p, got, err := w.restore(new(at.Wall()))
		w.must(err)
		want := w.at(at)
		if p.chain.complete < at { // a snapshot alone has what its member had
			want = slices.DeleteFunc(want, func(write crdt.Time) bool { return !slices.Contains(got, write) })
		}
		if !slices.Equal(got, want) {
			w.t.Fatalf("at %x: got %x, want %x", at, got, want)
		}
	}
}

func (w *world) expire(before crdt.Time) {
	had := w.advertised()
	r, err := w.location().PlanExpiry(w.t.Context(), before.Wall(), w.now.Wall())
	w.must(err)
	if err := r.Run(w.t.Context()); !errors.Is(err, errOutage) {
		w.must(err)
	}
	has := w.advertised()
	for at := range had {
		if at >= before && !has[at] || len(has) == 0 {
			w.t.Fatalf("expiring before %x lost %x", before, at)
		}
	}
	w.checkMoments(30)
}

func TestEveryAdvertisedMomentRestores(t *testing.T) {
	seeds := uint64(40)
	if testing.Short() {
		seeds = 10
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runHistory(newWorld(t, seed)) })
	}
}

// runHistory mixes writes and flushes with restarts, deposed owners, gaps, outages and expiry.
func runHistory(w *world) {
	ctx, start := w.t.Context(), w.now
	w.must(w.snapshot(w.head()))
	owner := w.follow(w.head())
	deposed, cursors := owner, []crdt.Frontier{w.head()}
	outages := func() bool { return w.random.IntN(12) == 0 }
	for range 200 {
		w.shelf.fail = outages
		n := w.random.IntN(100)
		switch {
		case n < 25:
			w.write()
		case n < 27:
			w.flush()
		case n < 60:
			owner.step()
		case n < 80 && owner.Pending():
			_ = owner.Publish(ctx)
			cursor, _ := owner.Published()
			cursors = append(cursors, cursor)
		case n < 87:
			deposed.step()
			_ = deposed.Publish(ctx)
		case n < 91:
			deposed, owner = owner, w.follow(cursors[max(0, len(cursors)-1-w.random.IntN(3))])
		case n < 95 && owner.at.Epoch == w.head().Epoch && len(owner.at.Vector) > 0:
			_ = w.snapshot(owner.at)
		case n < 97 && w.snapshot(w.head()) == nil:
			owner, cursors = w.follow(w.head()), []crdt.Frontier{w.head()}
		case n >= 97:
			w.expire(start + crdt.Time(w.random.IntN(int(w.now-start)+20)))
		}
	}
	w.shelf.fail = nil
	owner.catchUp()
	w.checkMoments(8)
	for _, stage := range []string{"at the end", "after a last expiry"} {
		if _, got, err := w.restore(nil); err != nil || !slices.Equal(got, w.at(w.now)) {
			w.t.Fatalf("%s: got %x, %v; want %x", stage, got, err, w.at(w.now))
		}
		if a, err := w.location().Verify(ctx); err != nil || len(a.BadFiles) > 0 {
			w.t.Fatalf("%s: %v, %v", stage, a.BadFiles, err)
		}
		w.expire(w.now + 1)
	}
}
