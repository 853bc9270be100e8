package crdt

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

// describeElementEdit writes to a key of some kind as a client might, and now and then makes it less than plain.
func describeElementEdit(rng *rand.Rand, o *Object, c *Change, kind Kind) {
	name, text := []byte(strconv.Itoa(rng.IntN(300))), bytes.Repeat([]byte{byte(rng.Uint32())}, pick(rng, 0, 8, 8, 8, 9, 200, 2*longCell))
	switch odd := rng.IntN(2000); {
	case o.Kind != None && o.Kind != kind || odd == 0:
		o.Delete(c)
	case odd < 5 && o.Kind != None:
		o.Expire(c, pick[int64](rng, 0, 1<<40))
	case odd == 5 && kind == ZSet:
		o.RaiseScore(c, name, 1)
	case odd == 5 && kind == Hash:
		o.SetFieldUntil(c, name, text, 1<<40)
	case kind == List && o.Len() > 0 && odd%3 == 0:
		o.RemoveAt(c, []int{rng.IntN(o.Len())})
	case kind == List && o.Len() > 0 && odd%3 == 1:
		o.SetAt(c, rng.IntN(o.Len()), text)
	case kind == List:
		o.Push(c, odd%2 == 0, slices.Repeat([][]byte{text}, pick(rng, 1, 1, 1, 3)))
	case odd%5 == 0:
		o.Remove(c, name)
	case kind == Hash:
		o.SetField(c, name, text)
	case kind == Set:
		o.AddMember(c, name)
	default:
		o.SetScore(c, name, float64(rng.IntN(20)))
	}
}

// wholeText is all that can be told of a large key, apart from how its pages are laid out.
func wholeText(k *Key) string { return rankedText(k) + string(k.index.append(nil)) }

// heard is a Journal that keeps a removed entry with no copy, as the cache's does.
type heard struct{ added, removed []Entry }

func (j *heard) Added(e Entry) {
	j.added = append(j.added, Entry{Member: bytes.Clone(e.Member), Dot: e.Dot})
}
func (j *heard) Removed(e Entry) { j.removed = append(j.removed, e) }

func TestTheElementPathMatchesTheGeneralOne(t *testing.T) {
	for _, kind := range []Kind{Hash, Set, ZSet, List} {
		rng, taken := rand.New(rand.NewPCG(3, uint64(kind))), 0
		fast, plain := new(Key).Expand(), new(Key).Expand()
		stale, staleText := fast.Expand(), wholeText(fast)
		next := []Dot{{7, 1}, {9, 1}}
		for step := range 6000 {
			// The second writer sees an old copy, and so makes concurrent entries.
			seen, writer := plain, &next[0]
			if rng.IntN(100) == 0 {
				seen, writer = stale, &next[1]
			}
			c := Change{Level2: true}
			c.Reset(*writer)
			describeElementEdit(rng, new(Open(seen, Time(step+1))), &c, kind)
			e := c.Edit(KeyID{})
			writer.Seq += e.Count
			for range pick(rng, 1, 1, 1, 2) { // a replay meets a key that has it already
				var fastHeard, plainHeard heard
				var fastJournal, plainJournal Journal
				if step%7 == 0 && !e.Searches() {
					fastJournal, plainJournal = &fastHeard, &plainHeard
				}
				plain.applyAny(e, plainJournal)
				if fast.applyElement(&e, fastJournal) {
					taken++
				} else {
					fast.applyAny(e, fastJournal)
				}
				if !reflect.DeepEqual(fastHeard, plainHeard) || !bytes.Equal(fast.index.append(nil), plain.index.append(nil)) {
					t.Fatalf("%s, step %d: the journal or the index differs after %x", kind, step, e.body)
				}
			}
			if step%300 == 0 {
				checkAccounts(t, fast)
				if wholeText(fast) != wholeText(plain) || wholeText(stale) != staleText {
					t.Fatalf("%s, step %d: the key, or an earlier copy of it, differs", kind, step)
				}
				stale, staleText = fast.Expand(), wholeText(fast)
			}
		}
		if taken < 1000 {
			t.Errorf("%s: the fast path was taken only %d times", kind, taken)
		}
	}
}
