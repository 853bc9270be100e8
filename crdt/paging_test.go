package crdt

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// shelf is the least that can store a key's pages.
type shelf struct {
	pages  map[PageID][]byte
	stored PageID
	reads  int
	work   int
}

func (s *shelf) Spend(work int) { s.work += work }

func (s *shelf) Page(id PageID) Page {
	s.reads++
	return must(DecodePage(id, s.pages[id]))
}

// store returns how many pages were new.
func (s *shelf) store(k *Key) (written int) {
	kept := map[PageID][]byte{}
	frozen := k.Expand()
	frozen.SetPager(&shelf{pages: s.pages})
	frozen.WalkPages(func(p Page) bool {
		kept[p.ID] = s.pages[p.ID]
		if p.ID > s.stored {
			kept[p.ID] = p.Append(nil)
			written++
		}
		return true
	})
	s.pages, s.stored = kept, k.LastPage()
	k.Seal(s.stored)
	return written
}

func (s *shelf) reopen(k *Key) *Key {
	s.store(k)
	return must(DecodeRoot(k.AppendRoot(nil), s))
}

func (s *shelf) shed(k *Key) {
	for round, over := (Shedding{Stored: s.stored}), false; !over; {
		over = k.Shed(&round)
	}
}

func repack(k *Key) {
	for at, over := (Repacking{}), false; !over; {
		over = k.Repack(&at)
	}
}

// checkAccounts counts again what a key keeps count of as it changes.
func checkAccounts(t *testing.T, k *Key) {
	t.Helper()
	var resident, absent int
	var visit func(l link, height int)
	visit = func(l link, height int) {
		if l.node == nil {
			absent++
			return
		}
		resident += l.node.footprint()
		size := l.node.len()
		if height > 0 {
			size = addUp(l.node.links)
		}
		if size != l.size || (l.node.links != nil) != (height > 0) || l.node.full() {
			t.Fatalf("a node at height %d has %d cells, and its link says %d; full: %t", height, size, l.size, l.node.full())
		}
		for _, child := range l.node.links {
			visit(child, height-1)
		}
	}
	for _, tr := range k.trees() {
		visit(tr.root, tr.height)
	}
	if p := k.tree.paging; p.resident != resident || p.absent != absent {
		t.Fatalf("counted %d bytes and %d absent pages, where there are %d and %d", p.resident, p.absent, resident, absent)
	}
}

func rankedText(k *Key) string {
	o := Open(k, 1)
	r := o.Ranking()
	return fmt.Sprint(k.Standing(), o.Len(), slices.Collect(r.Range(0, r.Len(), false)), slices.Collect(k.Entries))
}

func TestAPagedKeyMatchesOneThatStaysInMemory(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(2, 2)), new(shelf)
	whole, paged := newReplica(1, true), new(Key).Expand()
	paged.SetPager(s)
	for step := range 30_000 {
		name, score := []byte(strconv.Itoa(rng.IntN(8000))), float64(rng.IntN(50))
		shrinking := step/10_000 == 1 && rng.IntN(4) > 0
		whole.write(t, func(k *Key, c *Change) {
			if o := Open(k, 1); shrinking {
				o.Remove(c, name)
			} else if step%3 == 0 {
				o.RaiseScore(c, name, score)
			} else {
				o.SetScore(c, name, score)
			}
			paged.Apply(c.Edit(KeyID{}), nil)
		})
		switch rng.IntN(400) {
		case 0:
			paged = s.reopen(paged)
		case 1, 2:
			s.store(paged)
		case 3, 4, 5:
			s.shed(paged)
		case 8:
			repack(whole.key)
			checkAccounts(t, whole.key)
		case 6, 7:
			for _, id := range slices.Sorted(maps.Keys(s.pages)) {
				if rng.IntN(3) == 0 {
					paged.Keep(s.Page(id))
				}
			}
		}
		if step%3000 == 2999 {
			checkAccounts(t, paged)
			if rankedText(paged) != rankedText(whole.key) {
				t.Fatalf("the keys differ after %d steps", step)
			}
		}
	}
	for range 4 { // each round can keep one more level
		for id := range s.pages {
			paged.Keep(s.Page(id))
		}
	}
	if !paged.Resident() {
		t.Errorf("%d pages could not be put back in memory", paged.tree.absent)
	}
}

func TestACommandReadsAndWritesOnlyItsPathOfPages(t *testing.T) {
	r, s := newReplica(1, true), new(shelf)
	r.addScattered(t, 0, 20_000)
	r.key = s.reopen(r.key)
	o := Open(r.key, 1)
	if o.Len() != 20_000 || s.reads != 0 {
		t.Fatalf("counting %d members read %d pages", o.Len(), s.reads)
	}
	if !o.Has([]byte("777")) || s.reads != 3 {
		t.Fatalf("finding a member read %d pages", s.reads)
	}
	r.addScattered(t, 20_000, 20_001)
	if written := s.store(r.key); written > 4 {
		t.Errorf("one more member made %d new pages", written)
	}
}

func TestShedDropsThePagesThatAreNotInUse(t *testing.T) {
	r, s := newReplica(1, true), new(shelf)
	r.addScattered(t, 0, 20_000)
	r.key.SetPager(s)
	s.store(r.key)
	before, then := r.key.Size(), r.key.Expand()
	for range 3 {
		new(Open(r.key, 1)).Has([]byte("777"))
		s.shed(r.key)
	}
	checkAccounts(t, r.key)
	if !new(Open(r.key, 1)).Has([]byte("777")) || len(members(then)) != 20_000 || s.reads > 0 || r.key.Size() > before/50 {
		t.Errorf("%d of %d bytes are left, and a member in use or an earlier copy took %d reads", r.key.Size(), before, s.reads)
	}
}

func TestATrimIsOneShortMutationThatReadsOnlyItsEnds(t *testing.T) {
	a, b, s := newReplica(1, true), newReplica(2, true), new(shelf)
	insert := func(r *replica, from, to uint64) {
		for ts := from; ts < to; ts++ {
			r.write(t, func(k *Key, c *Change) { TLogInsert(k, c, Stamped{Time: 2 * ts}) })
		}
	}
	insert(a, 0, 20_000)
	b.pull(t, a)
	a.key = s.reopen(a.key)
	a.write(t, func(k *Key, c *Change) { TLogTrim(k, c, 100) })
	if logged := len(a.log[len(a.log)-1]); logged > 120 || s.reads > 40 || s.work > 100 || TLogSize(a.key) != 100 {
		t.Fatalf("the trim logged %d bytes, read %d pages and %d cells, and left %d pairs", logged, s.reads, s.work, TLogSize(a.key))
	}
	checkAccounts(t, a.key)

	insert(b, 20_000, 20_001) // so that b must look at each entry
	a.pull(t, b)
	b.pull(t, a)
	if got, want := fmt.Sprint(slices.Collect(b.key.Entries)), fmt.Sprint(slices.Collect(a.key.Entries)); got != want || TLogSize(b.key) != 101 {
		t.Errorf("a replica with a concurrent insert holds %d pairs", TLogSize(b.key))
	}
}

func TestARepackedKeyChangesWithoutHarmToItsNeighbouringLeavesOrItsCopies(t *testing.T) {
	packed, plain := newReplica(1, true), newReplica(2, true)
	packed.addScattered(t, 0, 10_000)
	then := packed.key.Expand()
	want := members(then)
	for _, change := range []func(){
		func() { packed.addScattered(t, 5000, 15_000) },
		func() {
			for i := range 12_000 {
				packed.at(t, 1, func(o *Object, c *Change) { o.Remove(c, []byte(strconv.Itoa(i))) })
			}
		},
	} {
		repack(packed.key)
		change()
		plain.pull(t, packed)
		checkAccounts(t, packed.key)
		if !slices.Equal(members(packed.key), members(plain.key)) || !slices.Equal(members(then), want) {
			t.Fatal("the members have changed")
		}
	}
}
