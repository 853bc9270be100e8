package crdt

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/codec"
)

// A field of a hash that has an expiry has a second cell, whose entries are like those of the key's expiry:
//
//	fieldExpiryTag, the slot's member → the time of the value that its writer saw, or zero; deadline
//
// An HSET replaces the cell, so an entry whose time is not that of the field's value was written at the same
// moment as that HSET, on another node. It is ignored. Of the others, the longest life wins.
//
// A field whose deadline has passed has lapsed. It is hidden until the sweep, or a write, removes it. A large hash
// keeps its expiring fields in its tree of ranks, in the order of their deadlines.
const (
	fieldExpiryTag = 0xe8

	// lastRankedDeadline is below the number of any score, so that the ranks of a sorted set that has lost to
	// the hash can stay in the same tree. It lies a hundred thousand years ahead.
	lastRankedDeadline = 1<<52 - 2

	// sweptFields is the most that one sweep of a key removes.
	sweptFields = 1024
)

// LastFieldDeadline is the latest that Redis allows a field, in the year 4199.
const LastFieldDeadline = 1<<46 - 1

func isFieldExpiry(member []byte) bool {
	return len(member) > 1 && member[0] == fieldExpiryTag && kindOf(member[1:]) == Hash
}

func fieldExpiryMember(slot []byte) []byte { return append([]byte{fieldExpiryTag}, slot...) }

// deadline returns that of a field, given the cell of its expiry. It is zero if there is none.
func (s slot) deadline(expiry cell) int64 {
	if expiry == nil || !s.present() {
		return 0
	}
	var l life
	written := s.latest().time
	for e := range expiry.entries {
		r := codec.NewReader(e.Payload)
		if seen := Time(r.Uvarint()); seen == written || written == 0 {
			l.claim(int64(r.Uvarint()))
		}
	}
	return l.deadline
}

// fieldExpiry returns the cell of a slot's expiry, or nil.
func (v *view) fieldExpiry(slot []byte) cell {
	if !v.expiring {
		return nil
	}
	if v.key.tree != nil {
		return v.key.expiryCell(slot)
	}
	for rest := v.fieldExpiries; len(rest) > 0; {
		c, member, after := cutCell(rest)
		if member[0] == fieldExpiryTag && bytes.Equal(member[1:], slot) {
			return c
		}
		rest = after
	}
	return nil
}

func (k *Key) expiryCell(slot []byte) cell {
	var room [64]byte
	return k.cell(append(append(room[:0], fieldExpiryTag), slot...))
}

// fieldLives sums up the expiries of a hash's fields.
type fieldLives struct {
	first, last int64 // of the deadlines, or zero
	all         bool  // every field has one
	stray       bool  // some cell is of a field that has gone
}

func (v *view) fieldLives() (lives fieldLives) {
	if x := &v.key.index; v.key.tree != nil {
		lives.all, lives.stray = x.expiring == x.slots[Hash], x.strayExpiries > 0
		if x.expiring > 0 {
			lives.first, lives.last = x.rankedDeadline(0), x.rankedDeadline(x.expiring-1)
		}
		return lives
	}
	// The expiries are in the order of their fields, so one walk pairs them.
	lives.all = true
	rest := v.fieldExpiries
	v.slots([]byte{Hash.tag()}, func(s slot) bool {
		var deadline int64
		for len(rest) > 0 {
			expiry, member, after := cutCell(rest)
			order := bytes.Compare(member[1:], s.member)
			if member[0] != fieldExpiryTag || order > 0 {
				break
			}
			if order == 0 {
				deadline = s.deadline(expiry)
			}
			rest, lives.stray = after, lives.stray || order < 0
		}
		lives.first, lives.last = earlier(lives.first, deadline), max(lives.last, deadline)
		lives.all = lives.all && deadline != 0
		return true
	})
	lives.stray = lives.stray || len(rest) > 0 && cell(rest).member()[0] == fieldExpiryTag
	return lives
}

// earlier returns the first of two deadlines, of which zero is none.
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (x *index) rankedDeadline(rank int) (deadline int64) {
	x.ranks.walk(rank, 1, func(number uint64, _ cell) bool {
		deadline = int64(number)
		return false
	})
	return deadline
}

// replaceFieldExpiry is Key.replace for the cell of a field's expiry.
func (k *Key) replaceFieldExpiry(slotMember []byte, old, edited cell) {
	v, grew := view{key: k}, count(edited != nil)-count(old != nil)
	s := v.slot(slotMember)
	k.index.fieldExpiries += grew
	k.index.strayExpiries += grew * count(!s.present())
	k.reschedule(slotMember, s.deadline(old), s.deadline(edited))
	k.put(old, edited)
}

// noteField keeps the index in step with a change of a field, which may have an expiry.
func (k *Key) noteField(before, after slot) {
	if !before.present() && k.index.strayExpiries == 0 {
		return
	}
	if expiry := k.expiryCell(before.member); expiry != nil {
		k.index.strayExpiries += count(before.present()) - count(after.present())
		k.reschedule(before.member, before.deadline(expiry), after.deadline(expiry))
	}
}

func (k *Key) reschedule(slotMember []byte, was, is int64) {
	if was == is {
		return
	}
	_, name, _ := splitSlot(slotMember)
	k.index.expiring += count(is != 0) - count(was != 0)
	if was != 0 {
		k.unrank(uint64(min(was, lastRankedDeadline)), name)
	}
	if is != 0 {
		var room [64]byte
		k.rank(uint64(min(is, lastRankedDeadline)), appendRankCell(room[:0], name, 0))
	}
}

// lapsed reports whether a slot is a field whose deadline has passed.
func (o *Object) lapsed(s slot) bool {
	if !o.lapsing {
		return false
	}
	deadline := s.deadline(o.fieldExpiry(s.member))
	return deadline != 0 && deadline < o.now.UnixMilli()
}

// lapsedFields counts them.
func (o *Object) lapsedFields() (n int) {
	switch {
	case !o.lapsing:
	case o.key.tree != nil:
		n = o.key.index.ranks.rank(func(number uint64, _ cell) bool { return number >= uint64(o.now.UnixMilli()) })
	default:
		o.slots([]byte{Hash.tag()}, func(s slot) bool {
			n += count(o.lapsed(s))
			return true
		})
	}
	return n
}

// NextChange returns the Unix millisecond after which clients will see less of a key than at a time, or zero.
// It reads no page, unless fields have lapsed.
func (k *Key) NextChange(now Time) int64 {
	s := k.Standing()
	switch {
	case !s.Live(now):
		return 0
	case !s.HasLapsed(now):
		return earlier(s.Deadline, s.Lapse)
	}
	o, next := Open(k, now), s.Deadline
	if k.tree == nil {
		next = earlier(next, o.FirstFieldDeadline())
	} else if lapsed := o.lapsedFields(); lapsed < k.index.expiring {
		next = earlier(next, k.index.rankedDeadline(lapsed))
	}
	return next
}

// liveSlots is view.slots without the fields that have lapsed.
func (o *Object) liveSlots(from []byte, visit func(slot) bool) {
	o.slots(from, func(s slot) bool { return o.lapsed(s) || visit(s) })
}

// removeField removes all that the key holds of a field.
func (c *Change) removeField(v *view, s slot) {
	c.endRuns(v, s)
	c.remove(s.values)
	c.remove(v.fieldExpiry(s.member))
}

// beginField is begin for a write to a slot that find has returned. If that is a field which clients do not
// see, it also removes what is left of it.
func (o *Object) beginField(c *Change, s slot) {
	o.begin(c)
	mayLinger := o.lapsing || o.expiring && (o.key.tree == nil || o.key.index.strayExpiries > 0)
	if o.Kind == Hash && mayLinger && !s.present() {
		c.removeField(&o.view, o.slot(s.member))
	}
}

// FieldDeadline returns the last Unix millisecond of a field's life, which is zero if it has no expiry.
func (o *Object) FieldDeadline(name []byte) (deadline int64, present bool) {
	s := o.find(Hash, name)
	return s.deadline(o.fieldExpiry(s.member)), s.present()
}

// FirstFieldDeadline returns the earliest deadline of the fields that clients see, or zero if none has one.
func (o *Object) FirstFieldDeadline() (first int64) {
	if o.Kind == Hash && o.expiring {
		o.liveSlots([]byte{Hash.tag()}, func(s slot) bool {
			first = earlier(first, s.deadline(o.fieldExpiry(s.member)))
			return true
		})
	}
	return first
}

// ExpireField gives a field that is present a deadline, or with zero takes it away.
func (o *Object) ExpireField(c *Change, name []byte, deadline int64) {
	s := o.find(Hash, name)
	o.begin(c)
	c.doom(o.fieldExpiry(s.member))
	c.expireField(s.member, s.latest().time, deadline)
}

func (c *Change) expireField(slot []byte, written Time, deadline int64) {
	c.member = append(append(c.member[:0], fieldExpiryTag), slot...)
	c.scratch = appendExpiry(c.scratch[:0], written, deadline)
	c.mutate(adds, c.member, c.scratch)
}

// SetFieldUntil is SetField with a deadline, of which zero is none.
func (o *Object) SetFieldUntil(c *Change, name, text []byte, deadline int64) (added bool) {
	s := o.find(Hash, name)
	o.beginField(c, s)
	if s.present() {
		c.remove(o.fieldExpiry(s.member))
	}
	o.write(c, s, value{text: text}, true)
	if deadline != 0 {
		c.expireField(s.member, c.clock, deadline)
	}
	return !s.present()
}

// sweepFields removes some fields that had lapsed at a time, of a hash that has others.
func (c *Change) sweepFields(k *Key, at Time) {
	o := Open(k, at)
	if k.tree == nil {
		o.slots([]byte{Hash.tag()}, func(s slot) bool {
			if o.lapsed(s) {
				c.removeField(&o.view, s)
			}
			return true
		})
		return
	}
	left := min(o.lapsedFields(), sweptFields)
	k.index.ranks.walk(0, 1, func(_ uint64, ranked cell) bool {
		c.removeField(&o.view, o.slot(appendSlot(nil, Hash, ranked.member())))
		left--
		return left > 0
	})
}

// strayFieldExpiry reports whether a cell is the expiry of a field that has gone.
func (v *view) strayFieldExpiry(c cell) bool {
	return isFieldExpiry(c.member()) && !v.slot(c.member()[1:]).present()
}
