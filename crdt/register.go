package crdt

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

var (
	tRegSpec = typeSpec{
		name: "TREG", items: everyCell, revive: reviveTReg,
		valid: func(item Item) bool { return len(item.Member) == 0 && len(item.Payload) >= stampSize },
	}
	mvRegSpec = typeSpec{
		name: "MVREG", items: mvRegItems,
		valid: func(item Item) bool { return len(item.Member) == 0 },
	}
)

// stampSize is the length of the time at the start of an encoded Stamped.
const stampSize = 8

// Stamped is a value with the timestamp that a client gave it.
type Stamped struct {
	Value []byte
	Time  uint64
}

// append puts the time first, so that encoded pairs sort by time, then value.
func (s Stamped) append(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, s.Time), s.Value...)
}

func readStamped(b []byte) Stamped {
	r := codec.NewReader(b)
	return Stamped{Time: r.Uint64(), Value: r.Rest()}
}

// greatest returns the greatest payload in a cell, or nil.
func greatest(c cell) (payload []byte) {
	for e := range c.entries {
		if payload == nil || bytes.Compare(e.Payload, payload) > 0 {
			payload = e.Payload
		}
	}
	return payload
}

// TRegSet stores s, unless the register holds that pair or a greater one.
func TRegSet(k *Key, c *Change, s Stamped) {
	c.scratch = s.append(c.scratch[:0])
	if bytes.Compare(c.scratch, greatest(k.cell(nil))) > 0 {
		c.set(k, nil, c.scratch)
	}
}

// TRegGet returns the pair with the highest time, ties going to the greater value.
func TRegGet(k *Key) Stamped { return readStamped(greatest(k.cell(nil))) }

// MVRegSet replaces the values that this replica has seen.
func MVRegSet(k *Key, c *Change, value []byte) { c.set(k, nil, value) }

// MVRegGet returns the distinct values in byte order.
func MVRegGet(k *Key) [][]byte {
	var values [][]byte
	for e := range k.cell(nil).entries {
		values = append(values, e.Payload)
	}
	slices.SortFunc(values, bytes.Compare)
	return slices.CompactFunc(values, bytes.Equal)
}

func mvRegItems(k *Key) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, value := range MVRegGet(k) {
			if !yield(Item{Payload: value}) {
				return
			}
		}
	}
}
