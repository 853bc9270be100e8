package crdt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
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
			item.Payload = slices.Concat(binary.AppendUvarint(nil, c.next().Seq), item.Payload)
		}
		c.mutate(adds, item.Member, item.Payload)
	}
	return nil
}
