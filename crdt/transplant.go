package crdt

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"

	"github.com/sluicedb/sluice/internal/codec"
)

// Item is a piece of a key's value that names no dot, so it can be put into a
// database with another history.
type Item struct{ Member, Payload []byte }

// Items yields the value of a key of type t, without bookkeeping or entries that lost to others.
func Items(k *Key, t Type) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		if !k.Exists() {
			return
		}
		var from []byte
		switch t {
		case Redis:
			o := Open(k, 0) // one that has expired goes with its deadline, and stays hidden
			o.items(0)(yield)
			return
		case GCount, PNCount:
			yield(Item{Payload: counterSum(k).append(nil)})
			return
		case MVReg:
			for _, value := range MVRegGet(k) {
				if !yield(Item{Payload: value}) {
					break
				}
			}
			return
		case TLog:
			if cutoff := k.cell(cutoffMember); cutoff != nil && !yield(Item{cutoffMember, greatest(cutoff)}) {
				return
			}
			from = pairMember(nil, Stamped{Time: TLogCutoff(k)})
		}
		k.ascend(from, func(c cell) bool { return yield(Item{c.member(), greatest(c)}) })
	}
}

// Check fails unless Items could have yielded the item for type t.
func (item Item) Check(t Type) error {
	member, payload := item.Member, item.Payload
	var ok bool
	const timeSize = 8
	switch t {
	case Redis:
		ok = item.isRedis()
	case GCount, PNCount:
		r := codec.NewReader(payload)
		total := readInt128(&r)
		ok = len(member) == 0 && r.End() == nil && (t == PNCount || !total.negative())
	case TReg:
		ok = len(member) == 0 && len(payload) >= timeSize
	case MVReg:
		ok = len(member) == 0
	case TLog:
		ok = bytes.Equal(member, cutoffMember) && len(payload) == timeSize ||
			bytes.HasPrefix(member, firstPair) && len(member) > timeSize && len(payload) == 0
	case UJSON:
		ok = len(payload) == 0 && isJSONMember(member)
	default:
		return fmt.Errorf("data type %d is unknown to this version of sluice", t)
	}
	if !ok {
		return fmt.Errorf("it is not a value of type %s", t)
	}
	return nil
}

// items yields each slot as one value, written no earlier than a time. The expiry
// follows the first, so that no part of a key is ever left without it.
func (o *Object) items(at Time) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		expiry := o.Deadline != 0 && o.collection()
		o.slots([]byte{o.Kind.tag()}, func(s slot) bool {
			v := value{time: max(at, s.latest().time, 1)}
			switch v.born = v.time; o.Kind {
			case String:
				v.deadline, v.text = o.Deadline, s.text()
			case Hash:
				v.born, v.text = o.born(s), s.text()
				v.time = max(v.time, v.born)
			case ZSet:
				v.text = appendScore(nil, s.score())
			default:
			}
			item := Item{Member: s.member}
			if o.Kind != Set {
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
	if _, name, _ := splitSlot(item.Member); !bytes.Equal(item.Member, appendSlot(nil, kind, name)) {
		return false
	}
	switch {
	case kind == Set:
		return len(item.Payload) == 0
	case kind == ZSet && (len(v.text) != 8 || math.IsNaN(readScore(v.text))):
		return false
	}
	return v.born != 0 && v.born <= v.time && v.deadline >= 0 && bytes.HasPrefix(item.Payload, v.appendHead(nil))
}

func isJSONMember(member []byte) bool {
	// A document as deep as the limit can be stored at a path as deep as the limit.
	for depth := 0; depth < 2*maxJSONDepth && len(member) > 0 && member[0] == childTag; depth++ {
		escaped, rest, ended := bytes.Cut(member[1:], []byte{0, 0})
		name := bytes.ReplaceAll(escaped, []byte{0, 0xff}, []byte{0})
		if !ended || !utf8.Valid(name) || !bytes.HasPrefix(member, appendName(nil, name)) {
			return false
		}
		member = rest
	}
	p, err := ParsePrimitive(Path{}, member[min(1, len(member)):])
	return err == nil && bytes.Equal(p.member, member)
}

// Transplant puts checked items into a key of type t. If first is set they replace
// what this replica has seen of it, and otherwise they follow the items before them.
func Transplant(k *Key, c *Change, t Type, items []Item, first bool) error {
	counter := t == GCount || t == PNCount
	if counter && (!first || len(items) > 1) {
		return errors.New("a counter has one value")
	}
	if first {
		Delete(k, c, t)
	}
	for _, item := range items {
		if counter { // a run of its own
			r := codec.NewReader(item.Payload)
			c.step(k, stringMember, true, run{total: number{whole: readInt128(&r)}})
		} else {
			c.mutate(adds, item.Member, item.Payload)
		}
	}
	return nil
}
