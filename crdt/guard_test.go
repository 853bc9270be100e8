package crdt

import "testing"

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
