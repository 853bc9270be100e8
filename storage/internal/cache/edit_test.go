package cache

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

// noRows is a disk to which nothing has been written. With it, a cache counts its dirty keys.
type noRows struct{}

func (noRows) Paged() bool { return true }

func (noRows) Page(crdt.KeyID, uint64, crdt.PageID) (crdt.Page, error) {
	return crdt.Page{}, errors.New("no key has pages")
}

// randomWrite keeps a key's size and standing about half the time.
func randomWrite(random *rand.Rand, o *crdt.Object, change *crdt.Change, now time.Time) {
	text := bytes.Repeat([]byte{'0' + byte(random.IntN(10))}, 1+random.IntN(2)*random.IntN(200))
	switch choice := random.IntN(10); {
	case choice == 0:
		o.Delete(change)
	case choice == 1 && o.Kind != crdt.None:
		o.Expire(change, now.UnixMilli()+1000*random.Int64N(3))
	case choice < 5 && o.Kind != crdt.String:
		o.SetField(change, []byte{byte(random.IntN(4))}, text)
	case choice < 7 && o.Kind != crdt.Hash:
		_, _ = o.IncrBy(change, crdt.String, nil, 1) // a text that is no number stays as it is
	default:
		o.Set(change, text, 0)
	}
}

// Edit changes a small key where it lies, and skips the census if it can. Its plain twin is Replace, which does neither.
func TestAnEditInPlaceMatchesAReplacement(t *testing.T) {
	fast, plain := New(1, 1<<30, noRows{}), New(1, 1<<30, noRows{})
	random, now := rand.New(rand.NewPCG(1, 2)), time.Unix(1_800_000_000, 0)
	space, next := crdt.NewSpace(0, crdt.Redis), crdt.Dot{Origin: 7, Seq: 1}
	var change crdt.Change
	for step := range 50_000 {
		id := crdt.KeyID{Space: space, Name: []byte{'k', byte(random.IntN(20))}}
		now = now.Add(time.Duration(random.IntN(20)) * time.Millisecond)
		fastPlace, plainPlace := fast.Find(id), plain.Find(id)
		o := crdt.Open(fast.Key(&fastPlace), crdt.TimeOf(now))
		change.Reset(next)
		randomWrite(random, &o, &change, now)
		if change.Empty() {
			continue
		}
		edit := change.Edit(id)
		next.Seq += edit.Count

		fast.Edit(&fastPlace, fast.Key(&fastPlace), edit.Growth(), func(k *crdt.Key, journal crdt.Journal) { k.Apply(edit, journal) })
		replacement := plain.Key(&plainPlace).Clone()
		replacement.Apply(edit, nil)
		plain.Replace(&plainPlace, replacement)

		if got, want := fast.Key(&fastPlace).Packed(), plain.Key(&plainPlace).Packed(); !bytes.Equal(got, want) {
			t.Fatalf("step %d: the key holds %x, not %x", step, got, want)
		}
		if fast.Count(space) != plain.Count(space) || fast.used != plain.used || fast.dirty != plain.dirty {
			t.Fatalf("step %d: counts %+v, %d used and %d dirty; want %+v, %d and %d",
				step, fast.Count(space), fast.used, fast.dirty, plain.Count(space), plain.used, plain.dirty)
		}
	}
}

func TestADatedChangeIsAUseAtItsDateUnlessThereIsALaterOne(t *testing.T) {
	const present = 9000
	c := New(1, 1<<30, nil)
	c.TrackUses(func() time.Time { return time.UnixMilli(present) }, rand.Uint64)
	id := crdt.KeyID{Name: []byte("k")}
	for i, step := range []struct{ dated, want int64 }{{5000, 5000}, {4000, 5000}, {6000, 6000}, {present + 1000, present}, {0, present}} {
		p, change := c.Find(id), crdt.Change{}
		change.Reset(crdt.Dot{Origin: 7, Seq: uint64(i + 1)})
		new(crdt.Open(c.Key(&p), 1)).Set(&change, []byte("v"), 0)
		edit := change.Edit(id)
		c.DateChanges(step.dated)
		c.Edit(&p, c.Key(&p), edit.Growth(), func(k *crdt.Key, journal crdt.Journal) { k.Apply(edit, journal) })
		if got := c.UseOf(id).Last; got != step.want {
			t.Errorf("after a change of %d, the last use is at %d, not %d", step.dated, got, step.want)
		}
	}
}
