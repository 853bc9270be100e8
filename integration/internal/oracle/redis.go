package oracle

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// Kind is a Redis type. Where a key has several, the lowest shows.
type Kind int

// The kinds.
const (
	NoKind Kind = iota
	String
	Hash
	Members
	Ranked
	Listed
	Entries // a stream
)

func (k Kind) String() string {
	return [...]string{"none", "string", "hash", "set", "zset", "list", "stream"}[k]
}

// Clock is a node's time of day.
type Clock struct {
	Milli int64  // for deadlines
	Ticks uint64 // finer, and never zero; it says which write is later
}

// Live reports whether clients see the key at a time.
func (v Value) Live(at Clock) bool { return v.Exists && (v.End() == 0 || at.Milli <= v.End()) }

// object is the standing facts of a Redis key. Each is a value (Set) or an
// increment (Inc) of the string, a field or a member, or else an expiry (Expire, ExpireField).
type object struct {
	facts []*fact
	kind  Kind
}

func (f *fact) isExpiry() bool { return f.verb == Expire || f.verb == ExpireField }

func newObject(facts []*fact) object {
	o := object{facts: facts}
	for _, f := range facts {
		if !f.isExpiry() && (o.kind == NoKind || f.kind < o.kind) {
			o.kind = f.kind
		}
	}
	return o
}

// slot returns the latest value of a field (in a list or a stream, the greatest), or the zero fact, and its increments.
func (o object) slot(field string) (latest fact, steps []*fact) {
	for _, f := range o.facts {
		switch {
		case f.isExpiry() || f.kind != o.kind || f.path != field:
		case f.verb == Inc:
			steps = append(steps, f)
		case o.kind >= Listed && f.value >= latest.value, o.kind < Listed && f.number > latest.number:
			latest = *f
		}
	}
	return latest, steps
}

// text is the latest value, plus the increments if it is a number. Callers keep to
// numbers that a float64 holds exactly.
func (o object) text(field string) string {
	latest, steps := o.slot(field)
	if verb, levels := o.marks(); verb != "" {
		return marked(latest.value, verb, levels)
	}
	sum, err := strconv.ParseFloat(cmp.Or(latest.value, "0"), 64)
	if err != nil || len(steps) == 0 {
		return latest.value
	}
	for _, step := range steps {
		if !step.muted {
			sum += step.amount
		}
	}
	return strconv.FormatFloat(sum, 'f', -1, 64)
}

// deadline is the longest life that an EXPIRE or PERSIST gave, unless it raced with
// the SET that won. Failing that it is the SET's, or the longest that the last
// increment of any writer saw.
func (o object) deadline() int64 {
	var claims []int64
	var set fact
	var steps []*fact
	if o.kind == String {
		set, steps = o.slot("")
	}
	for _, f := range o.facts {
		if f.verb == Expire && (set.life == 0 || f.life == set.life || slices.Contains(o.markedRivals(), f.life)) {
			claims = append(claims, f.deadline)
		}
	}
	if len(claims) == 0 && set.life != 0 {
		return set.deadline
	}
	if len(claims) == 0 {
		last := map[uint64]int64{}
		for _, step := range steps {
			last[step.writer] = step.deadline
		}
		claims = slices.Collect(maps.Values(last))
	}
	return longest(claims)
}

func (o object) value() Value {
	if o.kind == NoKind {
		return Value{}
	}
	v := Value{Exists: true, Kind: o.kind, Deadline: o.deadline()}
	for _, f := range o.facts {
		if !f.isExpiry() && f.kind == o.kind && v.find(f.path) == nil {
			v.Items = append(v.Items, Item{Field: f.path, Value: o.text(f.path), Deadline: o.fieldDeadline(f.path)})
		}
	}
	if o.kind == Entries {
		v.addLastID()
	}
	slices.SortFunc(v.Items, func(a, b Item) int { return cmp.Compare(a.Field, b.Field) })
	return v
}

func (v Value) find(field string) *Item {
	if i := slices.IndexFunc(v.Items, func(item Item) bool { return item.Field == field }); i >= 0 {
		return &v.Items[i]
	}
	return nil
}
