package crdt

import (
	"slices"
	"strconv"
	"testing"
)

// addScattered gives each member a dot that is no neighbour of the last, as when other keys are written in between.
func (r *replica) addScattered(t *testing.T, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		for range 2 {
			r.write(t, func(k *Key, c *Change) { new(Open(k, 1)).AddMember(c, []byte(strconv.Itoa(i))) })
		}
	}
}

func members(k *Key) (names []string) {
	o := Open(k, 1)
	for e := range o.Elements() {
		names = append(names, string(e.Name))
	}
	return names
}

func TestDeletingALargeKeyIsOneShortMutationThatTouchesNoEntry(t *testing.T) {
	a, b := newReplica(1, true), newReplica(2, true)
	a.addScattered(t, 0, 2000)
	b.addScattered(t, 2000, 4000)
	a.pull(t, b)
	var (
		c Change
		s shelf
	)
	k := s.reopen(a.key)
	c.Reset(Dot{1, a.vector.Get(1) + 1})
	Delete(k, &c, Redis)
	e := c.Edit(KeyID{})
	k.Apply(e, nil)
	if e.Count != 1 || e.Size() > 40 || s.reads+s.work > 0 || !k.Empty() {
		t.Errorf("%d mutations of %d bytes read %d pages and %d cells, and left %d bytes", e.Count, e.Size(), s.reads, s.work, k.Size())
	}
}

func TestAnAdditionSurvivesTheDeleteOfALargeKey(t *testing.T) {
	for _, tree := range []bool{false, true} {
		a, b := newReplica(1, true), newReplica(2, tree)
		b.addScattered(t, 0, 100)
		a.pull(t, b)
		a.write(t, func(k *Key, c *Change) { Delete(k, c, Redis) })
		b.addScattered(t, 99, 101)
		a.pull(t, b)
		b.pull(t, a)
		if want := []string{"99", "100"}; !slices.Equal(members(a.key), want) || !slices.Equal(members(b.key), want) {
			t.Errorf("got %v and %v, want %v", members(a.key), members(b.key), want)
		}
	}
}

func TestADeleteNamesNoDotOfATransactionThatWasRolledBack(t *testing.T) {
	r := newReplica(1, true)
	r.addScattered(t, 0, 10)
	undone := Entry{Member: appendSlot(nil, Set, []byte("undone")), Dot: Dot{1, 500}}
	r.key.Add(undone)
	r.key.Remove(undone.Member, undone.Dot)
	r.key.Rewind(Dot{1, 21})
	var c Change
	c.Reset(Dot{2, 1})
	Delete(r.key, &c, Redis)
	if got := slices.Collect(c.Edit(KeyID{}).Clearings)[0].seen; !slices.Equal(got, Vector{{1, 20}}) {
		t.Errorf("the delete takes all of %v, where only 20 dots have been used", got)
	}
}

func TestATreeTakesFewAllocationsForItsCells(t *testing.T) {
	const size = 10_000
	r := newReplica(1, true)
	r.addScattered(t, 0, size)
	entries := slices.Collect(r.key.Entries)
	allocations := testing.AllocsPerRun(1, func() {
		k := new(Key).Expand()
		for _, e := range entries {
			k.Add(e)
		}
	})
	if allocations > size*3/4 {
		t.Errorf("%d members took %.0f allocations", size, allocations)
	}
}
