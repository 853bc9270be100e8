package crdt

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/sluicedb/sluice/crdt/hll"
)

func milli(ms int) Time { return Time(ms) * timeFraction }

// shown is all that a client can learn of a key.
func shown(t *testing.T, k *Key, now Time) string {
	t.Helper()
	o := Open(k, now)
	text := fmt.Sprintf("%+v %d %v %d %q %d", k.Standing(), k.NextChange(now), o.Kind, o.Deadline, o.Text(), o.Len())
	elements := slices.Collect(o.Elements())
	for _, e := range elements {
		field, _ := o.Field(e.Name)
		score, _ := o.Score(e.Name)
		if !o.Has(e.Name) || string(field) != string(e.Text) || score != e.Score {
			t.Fatalf("%+v is listed, and found as %q %v", e, field, score)
		}
		deadline, _ := o.FieldDeadline(e.Name)
		text += fmt.Sprintf(" %s=%s/%v/%d", e.Name, e.Text, e.Score, deadline)
	}
	ranking := o.Ranking()
	if len(elements) != o.Len() || o.Kind == ZSet && ranking.Len() != o.Len() {
		t.Fatalf("%d elements and %d ranks in %s", len(elements), ranking.Len(), text)
	}
	for s := range ranking.Range(0, ranking.Len(), true) {
		text += fmt.Sprintf(" %s:%v", s.Name, s.Score)
	}
	return text
}

func randomWrite(rng *rand.Rand, o *Object, c *Change, kind Kind) {
	name, n := []byte{'a' + byte(rng.IntN(3))}, rng.IntN(20)-5
	step, _ := ParseLongDouble([]byte(fmt.Sprint(float64(n) / 10)))
	deadline := int64(rng.IntN(2)) * (o.now.UnixMilli() + int64(rng.IntN(40)))
	if o.Kind != None {
		kind = o.Kind
	}
	choice := rng.IntN(48)
	switch {
	case choice == 0:
		o.Delete(c)
	case choice == 1:
		o.Set(c, []byte([]string{"7", "1.5", "text"}[rng.IntN(3)]), deadline)
	case choice == 2 && o.Kind != None:
		o.Expire(c, deadline)
	case choice == 3 && o.Kind != None:
		o.Replace(c, o.Detach())
	case choice == 4 && kind == String:
		o.Rewrite(c, append(slices.Clone(o.Text()), '0'))
	case choice < 7:
		o.Remove(c, name)
	case choice >= 44 && kind == Hash:
		o.SetFieldUntil(c, name, []byte("1"), deadline)
	case choice >= 40 && kind == Hash && o.Has(name):
		o.ExpireField(c, name, deadline)
	case choice >= 45 && kind == String:
		o.WriteBits(c, rng.IntN(2)*200, []byte{'0' + byte(rng.IntN(10))})
	case choice == 44 && kind == String:
		_, _ = o.RaiseSketch(c, []hll.Register{hll.Of(name)})
	case kind == Set:
		o.AddMember(c, name)
	case kind == ZSet && choice < 10:
		o.SetScore(c, name, []float64{1, 0.1, math.Inf(1)}[rng.IntN(3)])
	case kind == ZSet:
		old, _ := o.Score(name)
		o.RaiseScore(c, name, old+float64(n)/10)
	case kind == Hash && choice < 10:
		o.SetField(c, name, []byte(strconv.Itoa(n)))
	case choice < 14:
		_, _ = o.IncrByFloat(c, kind, name, step) // a refusal is one more outcome
	default:
		_, _ = o.IncrBy(c, kind, name, int64(n))
	}
}

// The index is a fast twin of reading the cells, and no order of delivery may show.
func TestRedisKeysReadAlikePackedAndAsTreesAndConverge(t *testing.T) {
	for seed := range seeds() {
		rng := rand.New(rand.NewPCG(seed, 0))
		replicas := []*replica{newReplica(1, false), newReplica(2, true), newReplica(3, true)}
		for step := range 300 {
			r, other, now := replicas[rng.IntN(3)], replicas[rng.IntN(3)], milli(1+step)
			choice := rng.IntN(20)
			switch {
			case choice < 2:
				r.pull(t, other)
			case choice < 3:
				r.join(other)
			case choice < 6 && seed%2 == 0:
				r.origin = Origin(rng.Uint64() | 4)
			case choice == 19 && r.key.Standing().HasLapsed(now):
				r.write(t, func(k *Key, c *Change) { Sweep(k, c, Settled{Time: now}) })
			default:
				r.write(t, func(k *Key, c *Change) {
					randomWrite(rng, new(Open(k, now)), c, String+Kind((seed/2+uint64(rng.IntN(9)/8))%4))
				})
			}
			packed := newReplica(9, false)
			packed.join(r)
			want := shown(t, packed.key, now)
			if got, rebuilt := shown(t, r.key, now), shown(t, packed.key.Expand(), now); got != want || rebuilt != want {
				t.Fatalf("seed %d, step %d:\npacked  %s\nlive    %s\nrebuilt %s", seed, step, want, got, rebuilt)
			}
		}
		for _, r := range append(replicas, replicas...) {
			r.join(replicas[0])
			replicas[0].join(r)
		}
		for _, r := range replicas {
			if got, want := shown(t, r.key, 0), shown(t, replicas[0].key, 0); got != want {
				t.Fatalf("seed %d:\n%s\n%s", seed, got, want)
			}
		}
		checkSweep(t, replicas[1])
	}
}

func checkSweep(t *testing.T, r *replica) {
	t.Helper()
	value := func() []Item { return slices.Collect(Items(r.key, Redis)) }
	before := fmt.Sprint(value())
	for _, item := range value() {
		if err := item.Check(Redis); err != nil {
			t.Fatalf("%q: %v", item, err)
		}
	}
	sweep := func(k *Key, c *Change) { Sweep(k, c, Settled{Stable: r.vector}) }
	r.write(t, sweep)
	if r.key.Standing().Litter || fmt.Sprint(value()) != before {
		t.Fatalf("a sweep turned %s into %v, standing %+v", before, value(), r.key.Standing())
	}
	r.write(t, func(k *Key, c *Change) { Delete(k, c, Redis) })
	r.write(t, sweep)
	if !r.key.Empty() || r.key.Size() != 0 {
		t.Fatalf("%d bytes are left of a deleted and swept key", r.key.Size())
	}
}

func TestAScanReturnsEveryLastingElementWhileTheRestChange(t *testing.T) {
	r, seen := newReplica(1, true), map[string]int{}
	write := func(edit func(*Object, *Change)) { r.write(t, func(k *Key, c *Change) { edit(new(Open(k, 1)), c) }) }
	for i := range 3000 {
		write(func(o *Object, c *Change) { o.AddMember(c, []byte(strconv.Itoa(i))) })
	}
	for cursor, round := uint64(0), 0; round == 0 || cursor != 0; round++ {
		var found []Element
		found, cursor = new(Open(r.key, 1)).Scan(cursor, 10)
		if len(found) > 12 {
			t.Fatalf("one step returned %d elements", len(found))
		}
		for _, e := range found {
			seen[string(e.Name)]++
		}
		write(func(o *Object, c *Change) { o.Remove(c, []byte(strconv.Itoa(1000+round))) })
		write(func(o *Object, c *Change) { o.AddMember(c, []byte(strconv.Itoa(-round-1))) })
	}
	for i := range 1000 {
		if seen[strconv.Itoa(i)] != 1 {
			t.Fatalf("%d was returned %d times", i, seen[strconv.Itoa(i)])
		}
	}
}

func TestAPackedCounterWithManyRunsAsksToBeATree(t *testing.T) {
	r := newReplica(1, false)
	for i := range crowdedFrom {
		r.origin = Origin(i + 1)
		if r.key.Crowded() {
			t.Fatalf("crowded with %d runs", i)
		}
		r.write(t, func(k *Key, c *Change) { GCountInc(k, c, 1) })
	}
	if tree := r.key.Expand(); !r.key.Crowded() || tree.index.counter.count != crowdedFrom || GCountGet(tree) != crowdedFrom {
		t.Errorf("crowded: %v, tally: %v", r.key.Crowded(), tree.index.counter)
	}
}

// The results are redis-server 7.0's on x86-64.
func TestLongDoublesAddAndPrintAsInRedis(t *testing.T) {
	for _, test := range []struct{ a, b, want string }{
		{"10.50", "0.1", "10.6"}, {"5.0e3", "2.0e2", "5200"}, {"1000", "1.8", "1001.79999999999999999"},
		{"0x1p3", ".5", "8.5"}, {"-0", "-1e-30", "0"}, {"1e20", "1", "100000000000000000000"},
		{"1e4932", "1e4932", "not finite"}, {"inf", "1", "not finite"},
		{"1e4933", "1", "bad"}, {"1e-5000", "1", "bad"}, {"nan", "1", "bad"}, {" 1", "1", "bad"}, {"1_0", "1", "bad"},
		{"1e", "1", "bad"}, {"1/2", "1", "bad"}, {"1e99999999999999999999", "1", "bad"}, {"0e99999999", "1.", "1"},
	} {
		a, aOK := ParseLongDouble([]byte(test.a))
		b, bOK := ParseLongDouble([]byte(test.b))
		got := "bad"
		if aOK && bOK {
			text, finite := a.sumText(b)
			got = string(text)
			if !finite {
				got = "not finite"
			}
		}
		if got != test.want {
			t.Errorf("%s + %s = %s, want %s", test.a, test.b, got, test.want)
		}
	}
}
