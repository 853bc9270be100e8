package crdt

import (
	"slices"
	"strconv"
	"testing"
)

// countingJournal counts what it hears.
type countingJournal struct{ added, removed, cuts int }

func (j *countingJournal) Added(Entry)   { j.added++ }
func (j *countingJournal) Removed(Entry) { j.removed++ }
func (j *countingJournal) Cut(Cut)       { j.cuts++ }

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
		c       Change
		journal countingJournal
	)
	c.Reset(Dot{1, a.vector.Get(1) + 1})
	Delete(a.key, &c, Redis)
	e := c.Edit(KeyID{})
	a.key.Apply(e, &journal)
	if e.Count != 1 || e.Size() > 40 || journal != (countingJournal{cuts: 1}) || !a.key.Empty() {
		t.Errorf("%d mutations of %d bytes; the journal heard %+v; %d bytes are left", e.Count, e.Size(), journal, a.key.Size())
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
	r.key.Add(undone, nil)
	r.key.Remove(undone.Member, undone.Dot)
	var c Change
	c.Reset(Dot{1, 21})
	Delete(r.key, &c, Redis)
	if got := c.Edit(KeyID{}).Cleared(); !slices.Equal(got, Vector{{1, 20}}) {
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
			k.Add(e, nil)
		}
	})
	if allocations > size*3/4 {
		t.Errorf("%d members took %.0f allocations", size, allocations)
	}
}
