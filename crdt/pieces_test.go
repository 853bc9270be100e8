package crdt

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func (r *replica) at(t *testing.T, now Time, command func(*Object, *Change)) {
	t.Helper()
	r.write(t, func(k *Key, c *Change) { command(new(Open(k, now)), c) })
}

func (r *replica) appendText(t *testing.T, now Time, text string) {
	t.Helper()
	r.at(t, now, func(o *Object, c *Change) { o.WriteAt(c, o.TextLen(), []byte(text)) })
}

func (r *replica) text() string { return string(new(Open(r.key, 1)).Text()) }

func TestWritesToPartOfAStringMatchASlice(t *testing.T) {
	for seed := range seeds() {
		rng := rand.New(rand.NewPCG(seed, 3))
		r, want := newReplica(1, seed%2 == 0), []byte{}
		for i := range 30 {
			part := bytes.Repeat([]byte{'a' + byte(i)}, pick(rng, 1, 100, blockSize, 3000))
			offset := pick(rng, len(want), len(want), rng.IntN(len(want)+1), rng.IntN(20)*blockSize, rng.IntN(20_000))
			if rng.IntN(15) == 0 {
				want = slices.Repeat(part, 3)
				r.at(t, 1, func(o *Object, c *Change) { o.Set(c, want, 0) })
				continue
			}
			r.at(t, 1, func(o *Object, c *Change) { o.WriteAt(c, offset, part) })
			want = append(want, make([]byte, max(offset+len(part)-len(want), 0))...)
			copy(want[offset:], part)

			o, from := Open(r.key, 1), rng.IntN(len(want))
			to := from + rng.IntN(len(want)-from+1)
			if !bytes.Equal(o.Text(), want) || o.TextLen() != len(want) || !bytes.Equal(o.TextRange(from, to), want[from:to]) || r.key.Standing().Litter {
				t.Fatalf("seed %d: the string is wrong after %d bytes at %d", seed, len(part), offset)
			}
		}
		r.at(t, 1, (*Object).Delete)
		if !r.key.Empty() {
			t.Fatalf("seed %d: a delete left %d entries", seed, len(slices.Collect(r.key.Entries)))
		}
	}
}

func TestAnAppendToALongStringNeitherReadsNorLogsIt(t *testing.T) {
	r, s := newReplica(1, true), new(shelf)
	r.at(t, 1, func(o *Object, c *Change) { o.Set(c, make([]byte, 4<<20), 0) })
	r.appendText(t, 2, "first")
	r.key = s.reopen(r.key)
	for range 100 {
		r.appendText(t, 3, strings.Repeat("x", 100))
		if logged := len(r.log[len(r.log)-1]); logged > 2*blockSize {
			t.Fatalf("100 bytes logged %d", logged)
		}
	}
	if r.key.Size() > 20<<10 || new(Open(r.key, 1)).TextLen() != 4<<20+10_005 {
		t.Errorf("the appends brought %d bytes into memory", r.key.Size())
	}
}

func longPair(t *testing.T) (a, b *replica, text string) {
	t.Helper()
	a, b, text = newReplica(1, true), newReplica(2, true), strings.Repeat("base ", 1000)
	a.at(t, 1, func(o *Object, c *Change) { o.Set(c, []byte(text), 0) })
	b.pull(t, a)
	return a, b, text
}

func TestOfConcurrentAppendsTheLatestWritersWinWhole(t *testing.T) {
	a, b, text := longPair(t)
	early, rival, late := strings.Repeat("a", 1500), strings.Repeat("b", 4000), strings.Repeat("c", 700)
	a.appendText(t, 10, early)
	b.appendText(t, 20, rival)
	a.appendText(t, 30, late)
	a.pull(t, b)
	b.pull(t, a)
	b.appendText(t, 40, "!")
	if want := text + early + late; a.text() != want || b.text() != want+"!" {
		t.Errorf("the strings end in %q and %q", a.text()[len(text):], b.text()[len(text):])
	}
}

// The third replica has not seen the conflict, and builds on the pieces that lost it.
func TestResolvingAConflictLeavesNoHoleInAnotherWritersString(t *testing.T) {
	a, b, text := longPair(t)
	lost, won := strings.Repeat("a", 3000), strings.Repeat("b", 10)
	a.appendText(t, 10, lost)
	b.appendText(t, 20, won)
	b.pull(t, a)
	b.appendText(t, 30, "!")
	a.appendText(t, 40, "?")
	a.pull(t, b)
	if a.text() != text+won+"!" {
		t.Errorf("the string ends in %q", a.text()[len(text):])
	}
}

func TestADeleteWinsOverAConcurrentAppendAndItsPiecesAreSwept(t *testing.T) {
	for _, then := range []string{"", "new"} {
		a, b, _ := longPair(t)
		b.appendText(t, 20, strings.Repeat("b", 8000))
		a.at(t, 10, (*Object).Delete)
		if then != "" {
			a.at(t, 11, func(o *Object, c *Change) { o.Set(c, []byte(then), 0) })
		}
		a.pull(t, b)
		if a.text() != then || a.key.Exists() != (then != "") || !a.key.Standing().Litter {
			t.Fatalf("the string is %.20q, and stands as %+v", a.text(), a.key.Standing())
		}
		a.write(t, func(k *Key, c *Change) { Sweep(k, c, Settled{Stable: a.vector, Time: 1}) })
		if left := len(slices.Collect(a.key.Entries)); left != count(then != "") || a.key.Standing().Litter {
			t.Errorf("the sweep left %d entries", left)
		}
	}
}
