package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// Every element that is pushed has a name of its own, so a Value says which elements a list has. The
// docs leave the order of concurrent pushes open, so that is for an Order to judge.

// changing replaces the seen facts of some fields, and states others.
func changing(kind Kind, hidden func(*fact) bool, removed func(field string) bool, put ...Item) effect {
	e := effect{undoes: func(f *fact) bool {
		return hidden(f) || f.verb != Expire && (removed(f.path) || slices.ContainsFunc(put, func(item Item) bool { return item.Field == f.path }))
	}}
	for _, item := range put {
		e.states = append(e.states, fact{verb: Set, kind: kind, path: item.Field, value: item.Value})
	}
	return e
}

func noField(string) bool { return false }

func listEffect(c Command, v Value, hidden func(*fact) bool) effect {
	switch {
	case len(c.Elements) == 0:
		return effect{undoes: nothing}
	case c.Verb == Ins || c.Verb == Set:
		return changing(Listed, hidden, noField, c.Elements...)
	case len(c.Elements) == len(v.Items):
		return effect{undoes: everything}
	}
	return changing(Listed, hidden, func(field string) bool { return Value{Items: c.Elements}.find(field) != nil })
}

// Order is what has been seen of the order of elements. Two that have once stood in one order
// must do so for ever, on every replica. The zero value has seen nothing.
type Order struct{ before map[[2]string]bool }

// See takes a list as a replica shows it, or as a writer means it to be.
func (o *Order) See(names []string) error {
	if o.before == nil {
		o.before = map[[2]string]bool{}
	}
	for i, first := range names {
		for _, second := range names[i+1:] {
			if o.before[[2]string{second, first}] || first == second {
				return fmt.Errorf("%s comes before %s in %v, and has come after it", first, second, names)
			}
			o.before[[2]string{first, second}] = true
		}
	}
	return nil
}

// The fields of a stream that has one group. Its ids are numbers.
const (
	LastField     = "last"
	GroupField    = "group" // the last id that it has delivered
	entryPrefix   = "entry "
	pendingPrefix = "pending "
)

// ID writes one so that text sorts as ids do.
func ID(id uint64) string { return fmt.Sprintf("%06d", id) }

// EntryField holds an entry's value.
func EntryField(id uint64) string { return entryPrefix + ID(id) }

// PendingField holds the consumer that an entry is pending with.
func PendingField(id uint64) string { return pendingPrefix + ID(id) }

// addLastID gives a stream the greatest id that it holds, or has been known to.
func (v *Value) addLastID() {
	if v.find(LastField) == nil {
		v.Items = append(v.Items, Item{Field: LastField, Value: ID(0)})
	}
	for _, item := range v.Items {
		if id, isEntry := strings.CutPrefix(item.Field, entryPrefix); isEntry {
			v.find(LastField).Value = max(v.find(LastField).Value, id)
		}
	}
}

// streamEffect takes Ins for XADD, Rm for XDEL, TrimAt for XTRIM, and Set and Clr for the group's start and end.
func streamEffect(c Command, v Value, hidden func(*fact) bool) effect {
	last := Item{Field: LastField, Value: ID(0)}
	if v.Exists {
		last = *v.find(LastField)
	}
	is := func(field string) func(string) bool { return func(other string) bool { return other == field } }
	trimmed := func(field string) bool { return strings.HasPrefix(field, entryPrefix) && field < EntryField(c.Number) }
	ofGroup := func(field string) bool { return field == GroupField || strings.HasPrefix(field, pendingPrefix) }
	group, hasGroup := Item{Field: GroupField, Value: ID(c.Number)}, v.find(GroupField) != nil
	switch {
	case c.Verb == Ins && ID(c.Number) > last.Value:
		return changing(Entries, hidden, noField, Item{Field: EntryField(c.Number), Value: c.Value})
	case c.Verb == Rm && v.find(EntryField(c.Number)) != nil:
		return changing(Entries, hidden, is(EntryField(c.Number)), last)
	case c.Verb == TrimAt && slices.ContainsFunc(v.Items, func(item Item) bool { return trimmed(item.Field) }):
		return changing(Entries, hidden, trimmed, last)
	case c.Verb == Set && !hasGroup:
		return changing(Entries, hidden, ofGroup, group, last)
	case c.Verb == Clr && hasGroup:
		return changing(Entries, hidden, ofGroup, last)
	case c.Verb == Deliver && hasGroup:
		return changing(Entries, hidden, noField, group, Item{Field: PendingField(c.Number), Value: c.Value})
	case c.Verb == Ack && hasGroup && v.find(PendingField(c.Number)) != nil:
		return changing(Entries, hidden, is(PendingField(c.Number)))
	}
	return effect{undoes: nothing}
}
