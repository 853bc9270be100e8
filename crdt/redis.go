package crdt

import (
	"bytes"
	"iter"

	"github.com/sluicedb/sluice/internal/codec"
)

var redisSpec = typeSpec{name: "REDIS", hasRuns: true, items: redisItems, valid: Item.isRedis, revive: reviveRedis}

var librarySpec = typeSpec{name: "FUNCTION", items: redisItems, valid: Item.isRedis, put: putLibraries, revive: reviveRedis}

// putLibraries replaces those with the same names, since a restore leaves the others.
func putLibraries(k *Key, c *Change, items []Item) {
	for _, item := range items {
		c.set(k, item.Member, item.Payload)
	}
}

// Libraries is the one key of the type Library. It has a field for each. Its name is empty, so that only a pattern for all keys matches it.
var Libraries = KeyID{Space: NewSpace(0, Library), Name: []byte{}}

// redisItems also yields a key that has expired. It goes with its deadline, and so stays hidden.
func redisItems(k *Key) iter.Seq[Item] {
	o := Open(k, 0)
	return o.items(0)
}

// items yields the key's value, written no earlier than a time. The expiry
// follows the first item, so that no part of a key is ever left without it.
func (o *Object) items(at Time) iter.Seq[Item] {
	all := o.slotItems(at)
	if o.Kind.isSequence() {
		all = o.sequenceItems
	}
	return func(yield func(Item) bool) {
		expiry := o.Deadline != 0 && o.collection()
		for item := range all {
			if !yield(item) || expiry && !yield(Item{expiryMember, appendExpiry(nil, 0, o.Deadline)}) {
				return
			}
			expiry = false
		}
	}
}

// slotItems yields each slot as one value, and after a field its expiry.
func (o *Object) slotItems(at Time) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		merged := kindSpecs[o.Kind].merged
		o.liveSlots([]byte{o.Kind.tag()}, func(s slot) bool {
			if merged == nil {
				return yield(Item{Member: s.member})
			}
			written := max(at, s.latest().time, 1)
			v := merged(o, s, value{time: written, born: written})
			deadline := s.deadline(o.fieldExpiry(s.member))
			return yield(Item{s.member, append(v.appendHead(nil), v.text...)}) &&
				(deadline == 0 || yield(Item{fieldExpiryMember(s.member), appendExpiry(nil, v.time, deadline)}))
		})
	}
}

func (item Item) isRedis() bool {
	kind, v := kindOf(item.Member), readValue(item.Payload)
	if kind == None {
		r := codec.NewReader(item.Payload)
		ofKey, written := item.IsKeyExpiry(), r.Uvarint()
		return (ofKey && written == 0 || isFieldExpiry(item.Member) && isSlot(item.Member[1:])) && int64(r.Uvarint()) > 0 && r.End() == nil
	}
	spec := &kindSpecs[kind]
	switch {
	case kind.isSequence():
		return spec.validItem(item)
	case !isSlot(item.Member):
		return false
	case spec.merged == nil:
		return len(item.Payload) == 0
	case spec.validText != nil && !spec.validText(v.text):
		return false
	}
	return v.born != 0 && v.born <= v.time && v.deadline >= 0 && bytes.HasPrefix(item.Payload, v.appendHead(nil))
}

// isSlot reports whether a member of some kind is well formed, and is that of a slot's values.
func isSlot(member []byte) bool {
	_, name, _ := splitSlot(member)
	return bytes.Equal(member, appendSlot(nil, kindOf(member), name))
}
