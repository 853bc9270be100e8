package crdt

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/sluicedb/sluice/internal/codec"
)

// revivedOrigin names the run in which a counter's old total comes back. It is no writer's, and
// always the same, so a restore that is run twice does not count that total twice.
const revivedOrigin Origin = 1

// Revival is a moment of a backup that is being brought back among the writes that have been made since.
type Revival struct {
	Moment Vector // all that had been written by then
	Began  Vector // all that had been written when the revival began
}

// Revive puts checked items of the moment into a key of type t, where they do not take the place of a later write.
// So what has been deleted since comes back, and a counter that was deleted and counted up again has both totals.
// Unless first is set, the items follow others of the same key.
func (r Revival) Revive(k *Key, c *Change, t Type, items []Item, first bool, now Time) {
	if !first && k.Exists() && !k.Standing().Live(now) { // the earlier items have expired, and these share their expiry
		for _, item := range items {
			c.addMissing(k, item)
		}
	} else if revive := typeSpecs[t].revive; revive != nil {
		revive(r, k, c, items, now)
	} else if !k.Exists() || r.madeAll(k.Entries) {
		for _, item := range items {
			c.addMissing(k, item)
		}
	}
}

// madeAll reports whether some entries are all newer than the revival, and so as a rule are its own work.
func (r Revival) madeAll(entries iter.Seq[Entry]) bool {
	for e := range entries {
		if r.Began.Has(e.Dot) {
			return false
		}
	}
	return true
}

func (c *Change) addMissing(k *Key, item Item) {
	if k.cell(item.Member) == nil {
		c.mutate(adds, item.Member, item.Payload)
	}
}

// survives reports whether a slot still counts what it did at the moment.
func (r Revival) survives(v *view, s slot) (survives bool) {
	v.runs(s, func(c cell) {
		origin := runOrigin(c.member())
		survives = survives || origin == revivedOrigin || r.Moment.Has(Dot{origin, runIn(c).id})
	})
	return survives
}

func reviveRedis(r Revival, k *Key, c *Change, items []Item, now Time) {
	o := Open(k, now)
	if o.Kind == None {
		o.begin(c)
	}
	for i, item := range items {
		switch kind := kindOf(item.Member); {
		case o.Kind == None:
			c.mutate(adds, item.Member, item.Payload)
		case o.wouldHideCount(items[i:]):
		case o.Kind == Hash && isFieldExpiry(item.Member): // it counts only if the value that it names does
			if !r.survives(&o.view, o.slot(item.Member[1:])) {
				c.addMissing(k, item)
			}
		case kind != o.Kind: // the expiry, or a key that has since become something else
		case kind.isSequence() || !r.survives(&o.view, o.slot(item.Member)):
			c.addMissing(k, item)
		}
	}
}

// wouldHideCount reports whether the first of some items is of a string or a field whose deadline has passed, and
// that has been counted up since. The new count would expire with it. The expiry of a field follows its value.
func (o *Object) wouldHideCount(items []Item) bool {
	item, deadline := items[0], int64(0)
	if len(items) > 1 && kindOf(item.Member) == Hash && isFieldExpiry(items[1].Member) {
		item = items[1]
	}
	slot := item.Member
	switch {
	case kindOf(slot) == String:
		deadline = readValue(item.Payload).deadline
	case isFieldExpiry(slot):
		r := codec.NewReader(item.Payload)
		r.Uvarint() // the time of the value
		slot, deadline = slot[1:], int64(r.Uvarint())
	}
	return deadline != 0 && deadline < o.now.UnixMilli() && o.slot(slot).runs.count > 0
}

func reviveCounter(r Revival, k *Key, c *Change, items []Item, _ Time) {
	v := k.view()
	if len(items) == 0 || r.survives(&v, v.slot(stringMember)) {
		return
	}
	member, total := binary.BigEndian.AppendUint64(bytes.Clone(stringMember), uint64(revivedOrigin)), codec.NewReader(items[0].Payload)
	c.remove(v.baselines(member)) // of an earlier revival, which was deleted
	c.mutate(adds, member, run{id: c.next().Seq, total: number{whole: readInt128(&total)}}.append(nil))
}

func reviveTReg(_ Revival, k *Key, c *Change, items []Item, _ Time) {
	for _, item := range items {
		if bytes.Compare(item.Payload, greatest(k.cell(nil))) > 0 && c.Empty() {
			c.set(k, nil, item.Payload)
		}
	}
}

// reviveTLog leaves a cutoff that has been raised since as it is.
func reviveTLog(_ Revival, k *Key, c *Change, items []Item, _ Time) {
	lowest := pairMember(nil, Stamped{Time: TLogCutoff(k)})
	for _, item := range items {
		if bytes.Equal(item.Member, cutoffMember) && !k.Exists() || bytes.Compare(item.Member, lowest) >= 0 {
			c.addMissing(k, item)
		}
	}
}

// reviveUJSON fills the paths that hold no value.
func reviveUJSON(r Revival, k *Key, c *Change, items []Item, _ Time) {
	for _, item := range items {
		primitive := item.Member
		for primitive[0] == childTag {
			_, primitive, _ = bytes.Cut(primitive[1:], []byte{0, 0})
		}
		values, vacant := item.Member[:len(item.Member)-len(primitive)+1], true
		k.ascend(values, func(first cell) bool {
			vacant = !bytes.HasPrefix(first.member(), values) || r.madeAll(first.entries)
			return false
		})
		if vacant {
			c.addMissing(k, item)
		}
	}
}
