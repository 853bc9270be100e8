package crdt

import "math"

// Object is a Redis key as clients see it at one instant. It lasts until the key changes.
//
// A method that takes a Change describes one write, and the Object does not show it.
// So a command that writes twice opens the key again in between. The caller has
// checked that Kind is None or suits the method.
type Object struct {
	Kind     Kind  // None if the key is unset or has expired
	Deadline int64 // the last Unix millisecond that its expiry allows, or zero if it has none

	view
	now     Time
	lapsing bool // some of its fields have lapsed
}

// Open returns a key as it is at a time.
func Open(k *Key, now Time) (o Object) {
	o.Reset(k, now)
	return o
}

// Reset is Open without a copy, for a caller that reuses one Object.
func (o *Object) Reset(k *Key, now Time) {
	*o = Object{}
	o.key, o.first, o.now = k, String, now
	deadline, lone := k.loneDeadline()
	if !lone {
		o.view = k.view()
		if o.expiring && o.first == Hash {
			o.resetExpiring()
			return
		}
		if k.tree != nil {
			deadline = k.index.standing.Deadline
		} else if o.first != None {
			deadline = o.deadline()
		}
	}
	if (Standing{Exists: true, Deadline: deadline}).Live(now) {
		o.Kind, o.Deadline = o.first, deadline
	}
}

// resetExpiring ends Reset for a hash with expiring fields, which is gone once they all are.
func (o *Object) resetExpiring() {
	if s := o.key.Standing(); s.Live(o.now) {
		o.Kind, o.Deadline, o.lapsing = Hash, o.deadline(), s.HasLapsed(o.now)
	}
}

// Lapsed returns the deadline of a key that has expired and is not yet swept, and otherwise zero.
func (o *Object) Lapsed() int64 {
	if o.Kind != None {
		return 0
	}
	return o.key.Standing().Deadline
}

// Size estimates the memory that the key takes.
func (o *Object) Size() int { return o.key.Size() }

// Detach returns a copy that outlasts changes to the key. It takes constant time for a large one.
func (o *Object) Detach() Object { return Open(o.key.Clone(), o.now) }

// find returns a slot of this kind. Its member lasts until the key's next find.
func (o *Object) find(kind Kind, name []byte) slot {
	member := stringMember
	if kind != String {
		member = appendSlot(o.key.sought[:0], kind, name)
		if cap(member) <= keptBuffer {
			o.key.sought = member
		}
	}
	if o.Kind != kind {
		return slot{member: member}
	}
	s := o.slot(member)
	if o.lapsed(s) {
		return slot{member: member}
	}
	return s
}

// begin comes before a write. It removes what the key holds and does not show: an
// expired value, a stray expiry, or the kinds that have lost to this one.
func (o *Object) begin(c *Change) {
	if o.Kind == None && (o.first != None || o.expiry != nil || o.expiring) {
		c.clear(&o.view, String)
	} else if o.mixed {
		c.clear(&o.view, o.Kind+1)
	}
	if o.expiring && o.Kind != None && o.Kind != Hash {
		c.removeRange(o.key, []byte{fieldExpiryTag}, []byte{fieldExpiryTag + 1})
	}
}

// Delete removes what this replica has seen of the key.
func (o *Object) Delete(c *Change) {
	c.clear(&o.view, String)
	c.quiet = o.Kind == None
}

// Expire gives a key that exists a deadline, or with zero takes it away.
func (o *Object) Expire(c *Change, deadline int64) {
	o.begin(c)
	c.scratch = appendExpiry(c.scratch[:0], o.base().born, deadline)
	c.doom(o.expiry)
	c.mutate(adds, expiryMember, c.scratch)
}

// Replace makes the key a copy of another that exists, with its deadline.
func (o *Object) Replace(c *Change, source Object) {
	c.clear(&o.view, String)
	for item := range source.items(c.stamp(o.now)) {
		c.mutate(adds, item.Member, item.Payload)
	}
}

// write replaces what this replica has seen of a slot. If carry is set, the new value
// keeps the deadline of the value that it replaces.
func (o *Object) write(c *Change, s slot, v value, carry bool) {
	old := s.latest()
	v.time = c.stamp(max(o.now, old.time+1))
	v.born = v.time
	if carry && s.values != nil {
		v.born = min(old.born, v.time)
	} else if carry && s.present() {
		v.born = min(o.born(s), v.time)
	}
	c.endRuns(&o.view, s)
	c.doom(s.values)
	c.scratch = v.appendHead(c.scratch[:0])
	c.add(s.member, c.scratch, v.text)
}

// born returns when a slot that is present came to be.
func (o *Object) born(s slot) Time {
	if s.values != nil {
		return s.latest().born
	}
	born := Time(math.MaxUint64)
	o.runs(s, func(c cell) { born = min(born, runIn(c).born) })
	return born
}

// count adds n to a slot's run.
func (o *Object) count(c *Change, s slot, n number) {
	o.beginField(c, s)
	next := run{total: n}
	switch kindOf(s.member) {
	case String:
		next.deadline = o.Deadline
	case Hash:
		next.born = c.stamp(o.now)
	default:
	}
	c.step(o.key, s.member, s.runs.count == 0, next)
}
