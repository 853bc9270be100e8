package oracle

import (
	"math"
	"slices"
	"strconv"
)

// effect is what a command does to the facts that it has seen.
type effect struct {
	undoes func(*fact) bool
	states []fact

	patch   *patch
	mark    *mark
	patched *fact // nil if it is the one that the command states
}

func everything(*fact) bool { return true }

func nothing(*fact) bool { return false }

// effectOf says what a command does to a Redis key.
func effectOf(c Command, seen []*fact) effect {
	o := newObject(seen)
	v := o.value()
	if c.Verb == Sweep {
		return effect{undoes: swept(c, v, seen)}
	}
	live := v.Live(c.Clock)
	if !live {
		o, v = object{}, Value{}
	}
	o.facts = slices.DeleteFunc(slices.Clone(o.facts), lapsedIn(v, c.Clock))
	v = v.At(c.Clock)
	// Any write first removes what the key holds and does not show.
	hidden := func(f *fact) bool { return !live || f.verb != Expire && f.kind != o.kind }
	replaced := func(f *fact) bool { return hidden(f) || f.verb != Expire && f.path == c.Path }
	var old fact
	if o.kind == c.Kind || c.Verb == Expire && o.kind == String {
		old, _ = o.slot(c.Path)
	}
	at := max(c.Clock.Ticks, old.number+1)
	written := fact{verb: Set, kind: c.Kind, path: c.Path, value: c.Value, number: at, life: at, deadline: c.Deadline}
	rewrite := func(text string) effect {
		written.value, written.deadline = text, v.Deadline
		if old.life == 0 {
			return effect{undoes: everything, states: []fact{written}}
		}
		written.life = old.life
		rivals := len(o.markedRivals()) > 0
		return effect{undoes: func(f *fact) bool { return replaced(f) || rivals && f.verb == Expire }, states: []fact{written}}
	}
	marks, _ := o.marks()

	switch {
	case c.Verb == Del:
		return effect{undoes: everything}
	case c.Verb == Copy:
		return effect{undoes: everything, states: copied(c)}
	case c.Verb == Set && c.Kind == String:
		return effect{undoes: everything, states: []fact{written}}
	case c.Verb == Expire && live:
		return effect{undoes: func(f *fact) bool { return hidden(f) || f.verb == Expire }, states: []fact{{verb: Expire, life: old.life, deadline: c.Deadline}}}
	case live && o.kind != c.Kind:
	case c.Kind == Listed:
		return listEffect(c, v, hidden)
	case c.Kind == Entries:
		return streamEffect(c, v, hidden)
	case c.Verb == SetBit || c.Verb == PFAdd:
		return markEffect(c, o, hidden, rewrite)
	case c.Verb == ExpireField && v.find(c.Path) != nil:
		return effect{undoes: func(f *fact) bool { return hidden(f) || f.verb == ExpireField && f.path == c.Path },
			states: []fact{{verb: ExpireField, kind: Hash, path: c.Path, life: old.number, deadline: c.Deadline}}}
	case c.Verb == Set && c.Kind == Hash && c.Deadline != 0:
		return effect{undoes: replaced, states: []fact{written, {verb: ExpireField, kind: Hash, path: c.Path, life: at, deadline: c.Deadline}}}
	case c.Verb == Set:
		return effect{undoes: replaced, states: []fact{written}}
	case c.Verb == Append || c.Verb == SetRange:
		text, offset := o.text(""), int(c.Number)
		if c.Verb == Append {
			offset = len(text)
		}
		written.value, written.deadline = overwrite(text, offset, c.Value), v.Deadline
		inPieces := c.Level2 && len(written.value) > longText
		if inPieces && !live {
			written.value = ""
			return effect{undoes: everything, states: []fact{written}, patch: newPatch("", offset, c.Value, at+1)}
		}
		if f := o.patchable(); inPieces && f != nil {
			at = c.Clock.Ticks
			for _, head := range f.heads {
				at = max(at, head.time+1)
			}
			return effect{undoes: hidden, patch: newPatch(text, offset, c.Value, at), patched: f}
		}
		return rewrite(written.value)
	case c.Verb == Inc && marks != "" && countable(v.find(""), c.Amount):
		sum, _ := strconv.ParseFloat(o.text(""), 64)
		return rewrite(strconv.FormatFloat(sum+c.Amount, 'f', -1, 64))
	case c.Verb == Inc && countable(v.find(c.Path), c.Amount):
		if v.find(c.Path) != nil { // or it begins anew, without the expiry that a field of that name had
			replaced = hidden
		}
		return effect{undoes: replaced, states: []fact{{verb: Inc, kind: c.Kind, path: c.Path, amount: c.Amount, deadline: v.Deadline, writer: c.Writer, number: c.Clock.Ticks}}}
	case c.Verb == Rm && v.find(c.Path) != nil && len(v.Items) == 1:
		return effect{undoes: everything}
	case c.Verb == Rm && v.find(c.Path) != nil:
		return effect{undoes: replaced}
	}
	return effect{undoes: nothing}
}

// countable takes a whole amount for INCRBY, which refuses a fraction, and any other for INCRBYFLOAT.
func countable(item *Item, amount float64) bool {
	if item == nil {
		return true
	}
	old, err := strconv.ParseFloat(item.Value, 64)
	return err == nil && (old == math.Trunc(old) || amount != math.Trunc(amount))
}

// swept is an expired key, or else its expired fields, or else the expiries of what has been deleted, once every member has them.
func swept(c Command, v Value, seen []*fact) func(*fact) bool {
	switch {
	case v.Exists && !v.Live(c.Clock):
		return everything
	case len(v.At(c.Clock).Items) < len(v.Items):
		return lapsedIn(v, c.Clock)
	}
	return func(f *fact) bool {
		return f.isExpiry() && !slices.ContainsFunc(seen, func(other *fact) bool {
			if other.isExpiry() {
				return other.verb == f.verb && other.path == f.path && !c.Stable.Has(other.write)
			}
			return f.verb == Expire || other.kind == Hash && other.path == f.path
		})
	}
}

func copied(c Command) (facts []fact) {
	at := c.Clock.Ticks
	for _, item := range c.Source.At(c.Clock).Items {
		if item.Deadline != 0 {
			facts = append(facts, fact{verb: ExpireField, kind: Hash, path: item.Field, life: at, deadline: item.Deadline})
		}
		facts = append(facts, fact{verb: Set, kind: c.Source.Kind, path: item.Field, value: item.Value, number: at, life: at, deadline: c.Source.Deadline})
	}
	if c.Source.Kind != String && c.Source.Deadline != 0 {
		facts = append(facts, fact{verb: Expire, deadline: c.Source.Deadline})
	}
	return facts
}

// Ties reports whether a command would write a value at the same time as another
// has. The docs do not say which of the two is later.
func (h *History) Ties(key Key, c Command, seen Writes) bool {
	e := effectOf(c, h.standing(key, seen))
	if e.patched != nil && e.patch != nil {
		return slices.ContainsFunc(e.patched.patches, func(p *patch) bool { return p.time == e.patch.time })
	}
	return slices.ContainsFunc(e.states, func(f fact) bool {
		return f.verb == Set && f.kind != Members && f.kind < Listed && slices.ContainsFunc(h.facts[key], func(o *fact) bool {
			return o.verb == Set && o.kind == f.kind && o.path == f.path && o.number == f.number
		})
	})
}

// Ahead reports whether a Redis key has been written later than a clock says it is.
// Nor do the docs say how late a copy of it then counts as.
func (h *History) Ahead(key Key, of Clock) bool {
	return slices.ContainsFunc(h.facts[key], func(f *fact) bool { return f.number > of.Ticks })
}
