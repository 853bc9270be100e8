package crdt

import (
	"bytes"
	"iter"

	"github.com/sluicedb/sluice/internal/codec"
)

var redisSpec = typeSpec{name: "REDIS", hasRuns: true, items: redisItems, valid: Item.isRedis}

// redisItems also yields a key that has expired. It goes with its deadline, and so stays hidden.
func redisItems(k *Key) iter.Seq[Item] {
	o := Open(k, 0)
	return o.items(0)
}

// items yields each slot as one value, written no earlier than a time. The expiry
// follows the first, so that no part of a key is ever left without it.
func (o *Object) items(at Time) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		expiry := o.Deadline != 0 && o.collection()
		merged := kindSpecs[o.Kind].merged
		o.slots([]byte{o.Kind.tag()}, func(s slot) bool {
			item := Item{Member: s.member}
			if merged != nil {
				written := max(at, s.latest().time, 1)
				v := merged(o, s, value{time: written, born: written})
				item.Payload = append(v.appendHead(nil), v.text...)
			}
			going := yield(item) && (!expiry || yield(Item{expiryMember, appendExpiry(nil, 0, o.Deadline)}))
			expiry = false
			return going
		})
	}
}

func (item Item) isRedis() bool {
	kind, v := kindOf(item.Member), readValue(item.Payload)
	if kind == None {
		r := codec.NewReader(item.Payload)
		return bytes.Equal(item.Member, expiryMember) && r.Uvarint() == 0 && int64(r.Uvarint()) > 0 && r.End() == nil
	}
	_, name, _ := splitSlot(item.Member)
	spec := &kindSpecs[kind]
	switch {
	case !bytes.Equal(item.Member, appendSlot(nil, kind, name)):
		return false
	case spec.merged == nil:
		return len(item.Payload) == 0
	case spec.validText != nil && !spec.validText(v.text):
		return false
	}
	return v.born != 0 && v.born <= v.time && v.deadline >= 0 && bytes.HasPrefix(item.Payload, v.appendHead(nil))
}
