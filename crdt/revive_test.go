package crdt

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestReviveBringsBackWhatHasGoneAndKeepsWhatCameSince(t *testing.T) {
	type write = func(*Key, *Change)
	now := TimeOf(time.Unix(1_700_000_000, 0))
	redis := func(do func(*Object, *Change)) write {
		return func(k *Key, c *Change) { now += 1 << 20; do(new(Open(k, now)), c) }
	}
	set := func(v string) write { return redis(func(o *Object, c *Change) { o.Set(c, []byte(v), 0) }) }
	incr := func(n int64) write { return redis(func(o *Object, c *Change) { _, _ = o.IncrBy(c, String, nil, n) }) }
	hset := func(name, v string) write {
		return redis(func(o *Object, c *Change) { o.SetField(c, []byte(name), []byte(v)) })
	}
	hdel := func(name string) write { return redis(func(o *Object, c *Change) { o.Remove(c, []byte(name)) }) }
	del := redis((*Object).Delete)
	inc := func(n int64) write { return func(k *Key, c *Change) { _ = PNCountInc(k, c, n) } }
	drop := func(t Type) write { return func(k *Key, c *Change) { Delete(k, c, t) } }
	mvSet := func(v string) write { return func(k *Key, c *Change) { MVRegSet(k, c, []byte(v)) } }
	stamp := func(ts uint64) write { return func(k *Key, c *Change) { TRegSet(k, c, Stamped{Time: ts}) } }
	insert := func(ts uint64) write { return func(k *Key, c *Change) { TLogInsert(k, c, Stamped{Time: ts}) } }
	trim := func(k *Key, c *Change) { TLogTrimAt(k, c, 5) }
	store := func(text string) write {
		doc, err := ParseDocument(Path{}, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return func(k *Key, c *Change) { UJSONSet(k, c, doc) }
	}
	read := map[Type]func(*Key) string{
		PNCount: func(k *Key) string { return fmt.Sprint(PNCountGet(k)) },
		MVReg:   func(k *Key) string { return fmt.Sprintf("%s", MVRegGet(k)) },
		TReg:    func(k *Key) string { return fmt.Sprint(TRegGet(k).Time) },
		TLog:    func(k *Key) string { return fmt.Sprint(TLogSize(k), " from ", TLogCutoff(k)) },
		UJSON:   func(k *Key) string { return string(UJSONGet(nil, k, Path{})) },
		Redis: func(k *Key) string {
			o := Open(k, now)
			if o.Kind == String {
				return string(o.Text())
			}
			a, _ := o.Field([]byte("a"))
			b, _ := o.Field([]byte("b"))
			return fmt.Sprintf("a=%s b=%s", a, b)
		},
	}

	for name, c := range map[string]struct {
		t             Type
		before, since []write
		want          string
	}{
		"a deleted string":               {Redis, []write{set("old")}, []write{del}, "old"},
		"a string that was set again":    {Redis, []write{set("old")}, []write{del, set("new")}, "new"},
		"a key of another kind":          {Redis, []write{hset("a", "1")}, []write{del, set("new")}, "new"},
		"a deleted field":                {Redis, []write{hset("a", "1"), hset("b", "1")}, []write{hset("b", "2"), hdel("a")}, "a=1 b=2"},
		"a number that went on":          {Redis, []write{incr(10)}, []write{incr(5)}, "15"},
		"a number that began again":      {Redis, []write{incr(10)}, []write{del, incr(5)}, "15"},
		"a set number that began again":  {Redis, []write{set("10")}, []write{del, incr(5)}, "15"},
		"a counter that went on":         {PNCount, []write{inc(10)}, []write{inc(5)}, "15"},
		"a deleted counter":              {PNCount, []write{inc(10)}, []write{drop(PNCount)}, "10"},
		"a counter that began again":     {PNCount, []write{inc(10)}, []write{drop(PNCount), inc(5)}, "15"},
		"a deleted register":             {MVReg, []write{mvSet("old")}, []write{drop(MVReg)}, "[old]"},
		"a register that was set again":  {MVReg, []write{mvSet("old")}, []write{mvSet("new")}, "[new]"},
		"a later stamp":                  {TReg, []write{stamp(2)}, []write{stamp(3)}, "3"},
		"an earlier stamp":               {TReg, []write{stamp(2)}, []write{drop(TReg), stamp(1)}, "2"},
		"a deleted log":                  {TLog, []write{trim, insert(7)}, []write{drop(TLog)}, "1 from 5"},
		"a log that has been trimmed":    {TLog, []write{insert(1), insert(7)}, []write{drop(TLog), insert(8), trim}, "2 from 5"},
		"a document with a path changed": {UJSON, []write{store(`{"a":1,"b":1}`)}, []write{store(`{"b":2}`)}, `{"a":1,"b":2}`},
	} {
		var g grafted
		for _, w := range c.before {
			g.prepare(7, w)()
		}
		items, moment := slices.Collect(Items(g.Clone(), c.t)), g.vector.Clone()
		for _, w := range c.since {
			g.prepare(7, w)()
		}
		for _, origin := range []Origin{8, 9} { // a restore that is run again changes nothing
			revival := Revival{Moment: moment, Began: g.vector.Clone()}
			g.prepare(origin, func(k *Key, change *Change) { revival.Revive(k, change, c.t, items, true, now) })()
			if got := read[c.t](&g.Key); got != c.want {
				t.Errorf("%s reads as %q after the revival by %d, want %q", name, got, origin, c.want)
			}
		}
	}
}

func TestWhatHasExpiredSinceItsBackupHidesNoLaterCount(t *testing.T) {
	name := []byte("a")
	for _, kind := range []Kind{String, Hash} {
		r := newReplica(2, false) // 1 is revivedOrigin
		r.at(t, milli(1), func(o *Object, c *Change) {
			if kind == String {
				o.Set(c, []byte("10"), 5)
			} else {
				o.SetFieldUntil(c, name, []byte("10"), 5)
			}
		})
		items := slices.Collect(Items(r.key.Clone(), Redis))
		r.at(t, milli(9), func(o *Object, c *Change) { _, _ = o.IncrBy(c, kind, name, 3) })
		r.write(t, func(k *Key, c *Change) { Revival{}.Revive(k, c, Redis, items, true, milli(9)) })
		if got := new(Open(r.key, milli(9))).find(kind, name).text(); string(got) != "3" {
			t.Errorf("the count in a %v reads as %q, want 3", kind, got)
		}
	}
}

func TestAKeyThatIsRevivedInPiecesKeepsItsExpiry(t *testing.T) {
	old, r := newReplica(1, false), newReplica(2, false)
	for _, name := range []string{"a", "b", "c"} {
		old.at(t, milli(1), func(o *Object, c *Change) { o.AddMember(c, []byte(name)) })
	}
	old.at(t, milli(1), func(o *Object, c *Change) { o.Expire(c, 5) })
	for i, piece := range slices.Collect(slices.Chunk(slices.Collect(Items(old.key, Redis)), 2)) {
		r.write(t, func(k *Key, c *Change) { Revival{}.Revive(k, c, Redis, piece, i == 0, milli(9)) })
	}
	if o := Open(r.key, milli(9)); o.Kind != None {
		t.Errorf("a set that has expired is back with %d members and the deadline %d", o.Len(), o.Deadline)
	}
}
