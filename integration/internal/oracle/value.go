package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Item is one element of a reply: a value, a pair, or the text of a document.
type Item struct {
	Value    string
	Time     uint64
	Field    string
	Deadline int64 // of a field
}

// Value is all that clients can learn of a key.
type Value struct {
	Exists bool   // SCAN lists it
	Number uint64 // a GCOUNT, the bits of a PNCOUNT, or a TLOG's cutoff
	Items  []Item

	Kind     Kind // of a Redis key, which exists until it is swept
	Deadline int64
}

// Equal reports whether no client could tell v from o.
func (v Value) Equal(o Value) bool {
	return v.Exists == o.Exists && v.Number == o.Number && v.Kind == o.Kind && v.Deadline == o.Deadline && slices.Equal(v.Items, o.Items)
}

func (v Value) String() string {
	text := fmt.Sprintf("{exists=%t n=%d", v.Exists, int64(v.Number))
	if v.Kind != NoKind {
		text = fmt.Sprintf("{%v until %d", v.Kind, v.Deadline)
	}
	for _, item := range v.Items {
		if v.Kind != NoKind {
			text += fmt.Sprintf(" %s=%s until %d", Abridge(item.Field), Abridge(item.Value), item.Deadline)
			continue
		}
		text += fmt.Sprintf(" %s@%d", Abridge(item.Value), item.Time)
	}
	return text + "}"
}

// Value returns what a replica that has exactly the writes in view must show.
func (h *History) Value(key Key, view Writes) Value {
	facts := h.standing(key, view)
	v := Value{Exists: len(facts) > 0}
	if key.Type != Redis {
		facts = slices.DeleteFunc(facts, func(f *fact) bool { return f.muted })
	}
	switch key.Type {
	case Redis:
		return newObject(facts).value()
	case GCount:
		for _, f := range facts {
			v.Number += min(f.number, math.MaxUint64-v.Number)
		}
	case PNCount:
		for _, f := range facts {
			if f.negative {
				v.Number -= f.number
			} else {
				v.Number += f.number
			}
		}
	case TReg:
		v.Items = items([]*fact{slices.MinFunc(append(facts, new(fact)), newestFirst)})
	case MVReg:
		v.Items = items(distinct(facts))
		slices.Reverse(v.Items)
	case TLog:
		v.Number, facts = readLog(facts)
		v.Items = items(facts)
	case UJSON:
		v.Items = []Item{{Value: document(facts, 0)}}
	}
	return v
}

func newestFirst(a, b *fact) int {
	return cmp.Or(cmp.Compare(b.number, a.number), strings.Compare(b.value, a.value))
}

func distinct(facts []*fact) []*fact {
	slices.SortFunc(facts, newestFirst)
	return slices.CompactFunc(facts, func(a, b *fact) bool { return newestFirst(a, b) == 0 })
}

func items(facts []*fact) (out []Item) {
	for _, f := range facts {
		out = append(out, Item{Value: f.value, Time: f.number})
	}
	return out
}

func readLog(facts []*fact) (cutoff uint64, pairs []*fact) {
	for _, f := range facts {
		if f.cutoff {
			cutoff = max(cutoff, f.number)
		}
	}
	for _, f := range facts {
		if !f.cutoff && f.number >= cutoff {
			pairs = append(pairs, f)
		}
	}
	return cutoff, distinct(pairs)
}

// document prints leaves whose paths agree in their first depth names.
func document(leaves []*fact, depth int) string {
	var parts, fields []string
	children := map[byte][]*fact{}
	for _, f := range leaves {
		if len(f.path) == depth {
			parts = append(parts, f.value)
		} else {
			children[f.path[depth]] = append(children[f.path[depth]], f)
		}
	}
	slices.Sort(parts)
	parts = slices.Compact(parts)
	for _, name := range slices.Sorted(maps.Keys(children)) {
		fields = append(fields, `"`+string(rune(name))+`":`+document(children[name], depth+1))
	}
	if len(fields) > 0 {
		parts = append(parts, "{"+strings.Join(fields, ",")+"}")
	}
	if len(parts) > 1 {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return strings.Join(parts, "")
}
