package oracle

import "slices"

// fieldDeadline is the longest life that an HEXPIRE or HPERSIST gave a field, unless it raced with the HSET that won.
func (o object) fieldDeadline(field string) int64 {
	set, _ := o.slot(field)
	var claims []int64
	for _, f := range o.facts {
		if f.verb == ExpireField && o.kind == Hash && f.path == field && (set.number == 0 || f.life == set.number) {
			claims = append(claims, f.deadline)
		}
	}
	return longest(claims)
}

// longest returns the deadline of the longest life, of which zero is one without end.
func longest(deadlines []int64) int64 {
	if len(deadlines) == 0 || slices.Contains(deadlines, 0) {
		return 0
	}
	return slices.Max(deadlines)
}

// End is the last millisecond in which clients see a key, or zero. A hash also ends with its last field.
func (v Value) End() int64 {
	var deadlines []int64
	for _, item := range v.Items {
		deadlines = append(deadlines, item.Deadline)
	}
	if last := longest(deadlines); last != 0 && (v.Deadline == 0 || last < v.Deadline) {
		return last
	}
	return v.Deadline
}

func (item Item) lapsed(at Clock) bool { return item.Deadline != 0 && item.Deadline < at.Milli }

// At returns a live key without the fields whose deadline has passed.
func (v Value) At(at Clock) Value {
	v.Items = slices.DeleteFunc(slices.Clone(v.Items), func(item Item) bool { return item.lapsed(at) })
	return v
}

// lapsedIn returns whether a fact is of a field whose deadline has passed.
func lapsedIn(v Value, at Clock) func(*fact) bool {
	return func(f *fact) bool {
		item := v.find(f.path)
		return f.kind == Hash && item != nil && item.lapsed(at)
	}
}
