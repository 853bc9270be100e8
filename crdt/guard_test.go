package crdt

import (
	"slices"
	"testing"
)

// A guard goes ahead of the frame that called for it. So it may copy only a baseline that the replica had before that frame.
func TestOnlyTheRemovalOfAnEarlierFramesBaselineIsGuarded(t *testing.T) {
	counter, deleter := newReplica(2, true), newReplica(3, true)
	step := func(o *Object, c *Change) { _, _ = o.IncrBy(c, Hash, []byte("f"), 5) }
	counter.at(t, 1, step)
	deleter.pull(t, counter)
	counter.at(t, 2, step)
	deleter.at(t, 3, func(o *Object, c *Change) { o.SetFieldUntil(c, []byte("f"), []byte("v"), 0) })
	counter.pull(t, deleter)

	var c Change
	first := Dot{deleter.origin, deleter.vector.Get(deleter.origin) + 1}
	c.Reset(first)
	new(Open(deleter.key, 4)).Delete(&c)
	removal := c.Edit(KeyID{})
	if guards := counter.key.GuardsFor(&removal, first); len(guards) != 1 {
		t.Errorf("in a frame of its own it needs the guards %v", guards)
	}
	if guards := counter.key.GuardsFor(&removal, Dot{deleter.origin, 1}); guards != nil {
		t.Errorf("in the frame that added the baseline it needs the guards %v", guards)
	}
}

// Every replica writes its own guards, and each may be guarded in turn. Copies of them would multiply.
func TestARunGetsOneGuardAndOneDoubtAtATime(t *testing.T) {
	member := new(Change).runMember(nil, stringMember)
	rough, exact, doubt := run{id: 1, step: 5, rough: true}, run{id: 1, step: 5}, run{id: 1}
	var c Change
	c.Reset(Dot{2, 1})
	c.AddGuards([]Guard{{member, run{id: 1, step: 3}}, {member, doubt}, {member, rough}, {member, exact}, {member, doubt}})
	var k Key
	k.Apply(c.Edit(KeyID{}), nil)
	var got []run
	for e := range k.Entries {
		got = append(got, readBaseline(e.Payload))
	}
	if !slices.Equal(got, []run{exact, doubt}) {
		t.Errorf("the key holds %+v", got)
	}
}

// The delete of a large key takes its baselines too, and writes them again.
func TestConcurrentDeletesOfALargeKeyDoNotMultiplyItsBaselines(t *testing.T) {
	counter, a, b := newReplica(1, true), newReplica(2, true), newReplica(3, true)
	counter.at(t, 1, func(o *Object, c *Change) { _, _ = o.IncrBy(c, Hash, []byte("f"), 5) })
	for range 5 {
		for _, r := range []*replica{a, b} {
			r.pull(t, counter)
			r.at(t, 2, func(o *Object, c *Change) { o.SetField(c, []byte("g"), []byte("v")) })
			r.at(t, 3, (*Object).Delete)
		}
		a.pull(t, b)
		b.pull(t, a)
	}
	baselines := 0
	for range a.key.Entries {
		baselines++
	}
	if baselines != 2 {
		t.Errorf("two replicas have left %d baselines", baselines)
	}
}
