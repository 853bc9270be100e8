package crdt

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Each fast path must give the bytes of its general twin, whatever state two writers have left.
func TestLonePathsMatchTheGeneralOnes(t *testing.T) {
	taken := map[string]int{}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var k Key
		next, now := []Dot{{7, 1 + random.Uint64N(300)}, {9, 1}}, Time(1_000_000*timeFraction)
		for range 60 {
			now += Time(random.IntN(3) * timeFraction)
			writer := &next[random.IntN(8)/7]
			var fast, plain Change
			fast.Reset(*writer)
			plain.Reset(*writer)
			o := Open(&k, now)
			if v := k.view(); v.first != None && (o.Kind != None && o.Deadline != v.deadline() || k.Standing().Deadline != v.deadline()) {
				t.Fatalf("seed %d: the deadline of %x is %d, not %d", seed, k.packed, o.Deadline, v.deadline())
			}
			if want := o.find(String, nil).text(); !bytes.Equal(o.Text(), want) {
				t.Fatalf("seed %d: the text of %x is %q, not %q", seed, k.packed, o.Text(), want)
			}
			name, took := writeBothWays(t, random, &o, &fast, &plain)
			taken[name] += count(took)
			if took && !bytes.Equal(fast.body, plain.body) {
				t.Fatalf("seed %d: %s on %x gives %x, not %x", seed, name, k.packed, fast.body, plain.body)
			}
			e := plain.Edit(KeyID{})
			for range 1 + random.IntN(2) { // a replay meets a key that has it already
				twin := k.Clone()
				k.applyAny(e, nil)
				if twin.applyLone(&e) {
					taken["apply"]++
					if !bytes.Equal(twin.packed, k.packed) || twin.lone.looked && twin.lone != findLone(k.packed) {
						t.Fatalf("seed %d: %x leaves %x, not %x", seed, e.body, twin.packed, k.packed)
					}
				}
			}
			writer.Seq += e.Count
		}
	}
	for _, name := range []string{"set", "incr", "add", "apply"} {
		if taken[name] < 100 {
			t.Errorf("the fast path of %s was taken only %d times", name, taken[name])
		}
	}
}

func writeBothWays(t *testing.T, random *rand.Rand, o *Object, fast, plain *Change) (name string, took bool) {
	deadline := int64(random.IntN(2)) * (o.now.UnixMilli() + int64(random.IntN(4)))
	n := []int64{1, -1, 300, math.MaxInt64, math.MinInt64}[random.IntN(5)]
	switch random.IntN(12) {
	case 0, 1, 2:
		text := bytes.Repeat([]byte("5"), []int{0, 1, 110, 130, 20_000}[random.IntN(5)])
		o.setAny(plain, text, deadline)
		return "set", o.setLone(fast, text, deadline)
	case 3, 4, 5:
		want, err := o.incrAny(plain, String, nil, n)
		got, took := o.incrLone(fast, n)
		if took && (err != nil || got != want) {
			t.Fatalf("adding %d to %x gives %d, not %d, %v", n, o.key.packed, got, want, err)
		}
		return "incr", took
	case 6:
		if o.Deadline == 0 && o.key.Standing().Deadline == 0 { // Jylis's counters never expire
			plain.step(o.key, stringMember, false, run{total: number{whole: fromInt64(n)}})
			_, took = fast.stepLone(o.key, fromInt64(n), false)
		}
		return "add", took
	case 7:
		half, _ := ParseLongDouble([]byte("0.5"))
		_, _ = o.IncrByFloat(plain, String, nil, half)
	case 8:
		if o.Kind != None {
			o.Expire(plain, deadline)
		}
	case 9:
		o.Delete(plain)
	default:
		plain.removeRange(o.key, nil, nil)
	}
	return "", false
}

func TestAPlainCounterTakesTheFastPathsWhateverItsOrigins(t *testing.T) {
	for _, tree := range []bool{false, true} {
		random, next := rand.New(rand.NewPCG(4, 4)), map[Origin]uint64{}
		fastKey, plainKey, sum := newReplica(1, tree).key, new(Key), int64(0)
		for range 5000 {
			origin, n := Origin(1+random.IntN(100)), random.Int64N(1<<random.IntN(50))-1000
			next[origin]++
			sum += n
			var fast, plain Change
			fast.Reset(Dot{origin, next[origin]})
			plain.Reset(Dot{origin, next[origin]})
			plain.step(plainKey, stringMember, false, run{total: number{whole: fromInt64(n)}})
			e := plain.Edit(KeyID{})
			plainKey.applyAny(e, nil)
			if next[origin] == 1 {
				fastKey.Apply(e, nil)
				continue
			}
			got, described := new(Open(fastKey, 1)).incrLone(&fast, n)
			if !described || got != sum || !bytes.Equal(fast.body, plain.body) || !fastKey.applyLone(&e) {
				t.Fatalf("described: %t, as %x with the sum %d; want %x and %d, and the fast path to apply it", described, fast.body, got, plain.body, sum)
			}
		}
		if got, want := fmt.Sprint(slices.Collect(fastKey.Entries)), fmt.Sprint(slices.Collect(plainKey.Entries)); got != want || PNCountGet(fastKey) != sum {
			t.Errorf("the counter is %d, want %d", PNCountGet(fastKey), sum)
		}
	}
}

// A large key remembers the sum of a field that many origins have counted up.
func TestARememberedSumFollowsItsFieldThroughDeletes(t *testing.T) {
	random, next, field := rand.New(rand.NewPCG(6, 6)), map[Origin]uint64{}, []byte("field")
	large, want := new(Key).Expand(), int64(0)
	var change Change
	change.Reset(Dot{Origin: 99, Seq: 1})
	new(Open(large, 1)).SetField(&change, []byte("other"), nil) // so that no delete takes the whole key
	large.Apply(change.Edit(KeyID{}), nil)
	for step := range 3000 {
		origin := Origin(1 + random.IntN(2*tallyFrom))
		change.Reset(Dot{origin, next[origin] + 1})
		o := Open(large, 1)
		if random.IntN(4*tallyFrom) == 0 {
			o.Remove(&change, field)
			want = 0
		} else {
			must(o.IncrBy(&change, Hash, field, 3))
			want += 3
		}
		edit := change.Edit(KeyID{})
		next[origin] += edit.Count
		large.Apply(edit, nil)
		text, present := new(Open(large, 1)).Field(field)
		if got, _ := ParseInt(text); got != want || present != (want != 0) {
			t.Fatalf("step %d: the field is %q, present: %t; want %d", step, text, present, want)
		}
	}
}
