package crdt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func (r *replica) edit(t testing.TB, command func(*Object, *Change)) {
	t.Helper()
	r.write(t, func(k *Key, c *Change) { command(new(Open(k, milli(1))), c) })
}

func (r *replica) texts() (texts []string) {
	o := Open(r.key, milli(1))
	for text := range o.Texts(0, o.Len(), Left) {
		texts = append(texts, string(text))
	}
	return texts
}

func (r *replica) longestPosition() (longest int) {
	r.key.ascend(listStart, func(c cell) bool { longest = max(longest, len(c.member())); return true })
	return longest
}

func TestAQueuesPositionsKeepTheirLength(t *testing.T) {
	for _, end := range []End{Left, Right} {
		a, b := newReplica(1, true), newReplica(2, false)
		for i := range 5000 { // it is never empty, and both push at once
			for _, r := range []*replica{a, b} {
				r.edit(t, func(o *Object, c *Change) { o.Push(c, end, slices.Repeat([][]byte{[]byte("job")}, 1+i%3)) })
			}
			a.pull(t, b)
			a.edit(t, func(o *Object, c *Change) {
				if kept := min(o.Len(), 5); end == Left {
					o.Trim(c, 0, kept)
				} else {
					o.Trim(c, o.Len()-kept, o.Len())
				}
			})
			b.pull(t, a)
			a.log, b.log = nil, nil
			if got := max(a.longestPosition(), b.longestPosition()); got > 1+2*levelSize {
				t.Fatalf("after %d rounds a position has %d bytes", i, got)
			}
		}
		if a.key.Cells() != 5 || !slices.Equal(a.texts(), b.texts()) {
			t.Errorf("%d cells are left of %q and %q", a.key.Cells(), a.texts(), b.texts())
		}
	}
}

func TestAnInsertLandsWhereItWasPut(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, place := range map[string]func(length int) int{
		"anywhere":         func(length int) int { return rng.IntN(length + 1) },
		"after the first":  func(length int) int { return min(length, 1) },
		"before the last":  func(length int) int { return max(length-1, 0) },
		"into the one gap": func(length int) int { return length / 2 },
	} {
		const inserts = 600
		r := newReplica(1, true)
		var want []string
		for i := range inserts {
			at := place(len(want))
			want = slices.Insert(want, at, fmt.Sprint(i))
			r.edit(t, func(o *Object, c *Change) { o.Insert(c, at, []byte(want[at])) })
		}
		if !slices.Equal(r.texts(), want) {
			t.Errorf("%s: got %q", name, r.texts())
		}
		if got := r.longestPosition(); got > inserts {
			t.Errorf("%s: a position has %d bytes", name, got)
		}
	}
}

func TestConcurrentPushesKeepEachWritersOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	replicas := []*replica{newReplica(1, false), newReplica(2, true), newReplica(3, false)}
	var pushed [3][]string
	for i := range 600 {
		n := rng.IntN(3)
		pushed[n] = append(pushed[n], fmt.Sprint(n, i))
		replicas[n].edit(t, func(o *Object, c *Change) { o.Push(c, Right, [][]byte{fmt.Append(nil, n, i)}) })
		if rng.IntN(5) == 0 {
			replicas[n].pull(t, replicas[rng.IntN(3)])
		}
	}
	for _, r := range replicas {
		for _, from := range replicas {
			r.pull(t, from)
		}
		for n, want := range pushed {
			got := slices.DeleteFunc(r.texts(), func(text string) bool { return int(text[0]-'0') != n })
			if !slices.Equal(got, want) || !slices.Equal(r.texts(), replicas[0].texts()) {
				t.Fatalf("writer %d's elements are %q", n, got)
			}
		}
	}
}
