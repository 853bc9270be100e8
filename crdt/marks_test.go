package crdt

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/crdt/hll"
)

func (r *replica) setBit(t *testing.T, now Time, offset int, on bool) {
	t.Helper()
	r.at(t, now, func(o *Object, c *Change) {
		one := []byte{0}
		o.ReadPadded(one, offset/8)
		one[0] = one[0]&^(0x80>>(offset%8)) | byte(count(on))<<(7-offset%8)
		o.WriteBits(c, offset/8, one)
	})
}

func (r *replica) addElements(t *testing.T, now Time, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		r.at(t, now, func(o *Object, c *Change) {
			if _, err := o.RaiseSketch(c, []hll.Register{hll.Of(fmt.Append(nil, i))}); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestWritesOfBitsMatchASlice(t *testing.T) {
	for seed := range seeds() {
		rng := rand.New(rand.NewPCG(seed, 4))
		r, want := newReplica(1, seed%2 == 0), []byte{}
		for range 60 {
			part := []byte{byte(rng.Uint32()), byte(rng.Uint32()), 0}[rng.IntN(3):]
			offset := pick(rng, 0, flipChunk-1, len(want), rng.IntN(len(want)+1), rng.IntN(6000))
			write := (*Object).WriteBits
			if rng.IntN(15) == 0 {
				write = (*Object).WriteAt
			}
			r.at(t, 1, func(o *Object, c *Change) { write(o, c, offset, part) })
			want = append(want, make([]byte, max(offset+len(part)-len(want), 0))...)
			copy(want[offset:], part)

			o, from := Open(r.key, 1), rng.IntN(len(want))
			padded := make([]byte, 300)
			o.ReadPadded(padded, from)
			if !bytes.Equal(o.Text(), want) || o.TextLen() != len(want) || !bytes.HasPrefix(slices.Concat(want[from:], make([]byte, 300)), padded) {
				t.Fatalf("seed %d: the string is wrong after %d bytes at %d", seed, len(part), offset)
			}
		}
		checkSweep(t, r)
	}
}

// Each replica has bits of its own, which it changes many times, among those of the others.
func TestConcurrentChangesOfDifferentBitsAllHold(t *testing.T) {
	for seed := range seeds() {
		rng := rand.New(rand.NewPCG(seed, 5))
		replicas, want := []*replica{newReplica(1, false), newReplica(2, true), newReplica(3, true)}, []byte{}
		for step := range 200 {
			i, on := rng.IntN(3), rng.IntN(2) == 0
			offset := i + 3*(rng.IntN(4)+pick(rng, 0, 340))
			replicas[i].setBit(t, Time(1+step), offset, on)
			want = append(want, make([]byte, max(offset/8+1-len(want), 0))...)
			want[offset/8] = want[offset/8]&^(0x80>>(offset%8)) | byte(count(on))<<(7-offset%8)
			if rng.IntN(10) == 0 {
				replicas[i].pull(t, pick(rng, replicas...))
			}
		}
		for _, r := range replicas {
			for _, other := range replicas {
				r.pull(t, other)
			}
			if r.text() != string(want) || r.key.Standing().Litter {
				t.Fatalf("seed %d: the bitmap is %x, not %x", seed, r.text(), want)
			}
		}
	}
}

func TestABitOfALongStringLogsOneChunk(t *testing.T) {
	r := newReplica(1, true)
	r.at(t, 1, func(o *Object, c *Change) { o.Set(c, make([]byte, 4<<20), 0) })
	for i := range 1000 {
		r.setBit(t, 2, 8<<20, i%2 == 0)
	}
	if logged := len(r.log[1]); logged > 2*flipChunk || r.key.Size() > 5<<20 || len(r.log[len(r.log)-1]) > 12*flipChunk {
		t.Errorf("a bit logged %d bytes, and the key takes %d", logged, r.key.Size())
	}
}

func TestConcurrentSketchesGiveTheUnion(t *testing.T) {
	for _, size := range []int{10, 5000} {
		a, b, alone := newReplica(1, size > 10), newReplica(2, true), newReplica(3, true)
		a.addElements(t, 1, 0, 2*size)
		b.addElements(t, 2, size, 3*size)
		before, _ := new(Open(b.key, 1)).CountSketch()
		alone.addElements(t, 1, 0, 3*size)
		a.pull(t, b)
		b.join(a)
		after, err := new(Open(b.key, 1)).CountSketch()
		if err != nil || a.text() != alone.text() || b.text() != alone.text() || after <= before || math.Abs(float64(after)/float64(3*size)-1) > 0.02 {
			t.Errorf("%d elements count as %d, %v; the sketches are equal: %t", 3*size, after, err, a.text() == alone.text())
		}
	}
}

func TestADeleteWinsOverAConcurrentMarkWhichIsThenSwept(t *testing.T) {
	for _, tree := range []bool{false, true} {
		a, b := newReplica(1, tree), newReplica(2, tree)
		a.setBit(t, 1, 1, true)
		b.pull(t, a)
		b.setBit(t, 5, 2, true)
		a.at(t, 2, (*Object).Delete)
		a.setBit(t, 3, 7, true)
		a.pull(t, b)
		if a.text() != "\x01" || !a.key.Standing().Litter {
			t.Fatalf("the bitmap is %q, and stands as %+v", a.text(), a.key.Standing())
		}
		checkSweep(t, a)
	}
}

func TestTheReadingOfAMarkSaysWhetherItChangedAnything(t *testing.T) {
	a, b, c := newReplica(1, false), newReplica(2, false), newReplica(3, false)
	a.setBit(t, 1, 0, true)
	b.pull(t, a)
	c.pull(t, a)
	b.setBit(t, 2, 5, true)
	c.setBit(t, 3, 5, true)
	read := func(from *replica) Effect {
		f, err := DecodeFrame(from.log[len(from.log)-1])
		if err != nil {
			t.Fatal(err)
		}
		return a.key.ApplyAndRead(nil, slices.Collect(f.Edits)[0], nil, 4)[0].Effect
	}
	if first, second := read(b), read(c); first != Altered || second != 0 {
		t.Errorf("the same bit, set twice, reads as %v and %v", first, second)
	}
	a.at(t, 4, (*Object).Delete)
	b.setBit(t, 5, 6, true)
	if effect := read(b); effect != Hidden {
		t.Errorf("a bit of a deleted string reads as %v", effect)
	}
}
