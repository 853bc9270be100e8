package crdt

import (
	"math"
	"reflect"
	"slices"
	"testing"
)

// grafted is a key that several origins write to.
type grafted struct {
	Key
	vector Vector
}

// prepare describes a write now, and returns what applies it.
func (g *grafted) prepare(origin Origin, describe func(*Key, *Change)) func() {
	var c Change
	c.Reset(Dot{origin, g.vector.Get(origin) + 1})
	describe(&g.Key, &c)
	g.vector.Advance(Dot{origin, c.next().Seq - 1})
	return func() { g.Apply(c.Edit(KeyID{}), nil) }
}

// together makes concurrent writes, each by an origin of its own.
func (g *grafted) together(writes ...func(*Key, *Change)) {
	var pending []func()
	for i, write := range writes {
		pending = append(pending, g.prepare(Origin(i+1), write))
	}
	for _, apply := range pending {
		apply()
	}
}

func TestTransplantKeepsTheValueAndNothingElse(t *testing.T) {
	type write = func(*Key, *Change)
	inc := func(k *Key, c *Change) { GCountInc(k, c, math.MaxUint64) }
	dec := func(k *Key, c *Change) { counterAdd(k, c, fromInt64(math.MinInt64)) }
	reset := func(k *Key, c *Change) { Delete(k, c, PNCount) }
	set := func(v string) write { return func(k *Key, c *Change) { MVRegSet(k, c, []byte(v)) } }
	stamp := func(ts uint64) write { return func(k *Key, c *Change) { TRegSet(k, c, Stamped{Time: ts}) } }
	insert := func(ts uint64) write { return func(k *Key, c *Change) { TLogInsert(k, c, Stamped{Time: ts}) } }
	trim := func(k *Key, c *Change) { TLogTrimAt(k, c, 5) }
	doc, err := ParseDocument(Path{}, []byte(`{"":{"\u0000":[1e3,"\u0000\n"]},"a\u0000":null}`))
	if err != nil {
		t.Fatal(err)
	}
	store := func(k *Key, c *Change) { UJSONSet(k, c, doc) }
	sum := func(k *Key) any { return counterSum(k) }
	for _, c := range []struct {
		t       Type
		rounds  [][]write
		read    func(*Key) any
		entries int
	}{
		{GCount, [][]write{{inc, inc, inc}}, sum, 1},
		{PNCount, [][]write{{dec, dec, dec}, {reset, dec, dec}, {dec}}, sum, 1},
		{PNCount, [][]write{{dec, dec}, {reset}}, sum, 0},
		{TReg, [][]write{{stamp(1), stamp(3), stamp(2)}}, func(k *Key) any { return TRegGet(k) }, 1},
		{MVReg, [][]write{{set("a"), set(""), set("a"), set("b")}}, func(k *Key) any { return MVRegGet(k) }, 3},
		{TLog, [][]write{{insert(1), trim, insert(7), insert(7)}}, func(k *Key) any { return []any{TLogCutoff(k), slices.Collect(TLogGet(k, TLogSize(k)))} }, 2},
		{UJSON, [][]write{{store, store}}, func(k *Key) any { return UJSONGet(nil, k, Path{}) }, 3},
	} {
		var source, target grafted
		for _, round := range c.rounds {
			source.together(round...)
		}
		items := slices.Collect(Items(&source.Key, c.t))
		for _, item := range items {
			if err := item.Check(c.t); err != nil {
				t.Errorf("%s: %v", c.t, err)
			}
		}
		for _, origin := range []Origin{8, 8, 9} { // as attempts that follow each other do
			target.prepare(origin, func(k *Key, change *Change) { err = Transplant(k, change, c.t, items, true) })()
			if got, want := c.read(&target.Key), c.read(&source.Key); err != nil || !reflect.DeepEqual(got, want) || len(items) != c.entries {
				t.Errorf("%s: got %v from %d items, %v; want %v", c.t, got, len(items), err, want)
			}
		}
	}
}

func TestCheckRefusesWhatNoCommandWrites(t *testing.T) {
	for _, c := range []struct {
		t               Type
		member, payload string
	}{
		{0, "", ""}, {GCount, "", "\x01\x00"}, {PNCount, "", "\x01"}, {PNCount, "\x80", "\x01\x00"}, {TReg, "", "short"}, {MVReg, "m", ""},
		{TLog, "\x00", "1"}, {TLog, "\x011234567", ""}, {UJSON, "", ""}, {UJSON, "\x01[]", ""}, {UJSON, "\x01 1", ""},
		{UJSON, "\x02a\x011", ""}, {UJSON, "\x02\xc3\x00\x00\x011", ""}, {UJSON, "\x02a\x00b\x00\x00\x011", ""},
	} {
		if (Item{[]byte(c.member), []byte(c.payload)}).Check(c.t) == nil {
			t.Errorf("%s took %q, %q", c.t, c.member, c.payload)
		}
	}
}
