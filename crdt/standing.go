package crdt

import (
	"encoding/binary"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

// Standing is what storage knows of a key without knowing its type.
type Standing struct {
	Exists bool // it holds data, expired or not
	Litter bool // it holds bookkeeping that a sweep may be able to remove
	Kind   Kind // of a Redis key
	// Deadline is the last Unix millisecond of its life, or zero if that has no end. A hash also ends with its last field.
	Deadline int64
	Lapse    int64 // the first deadline of a hash's fields, or zero
}

// Live reports whether clients see the key at a time.
func (s Standing) Live(now Time) bool {
	return s.Exists && (s.Deadline == 0 || now.UnixMilli() <= s.Deadline)
}

// HasLapsed reports whether the deadline of some field has passed at a time.
func (s Standing) HasLapsed(now Time) bool { return s.Lapse != 0 && now.UnixMilli() > s.Lapse }

// Due returns the Unix millisecond after which a sweep has work in the key, or zero.
func (s Standing) Due() int64 {
	if s.Litter {
		return 1
	}
	return earlier(s.Deadline, s.Lapse)
}

// withLapse is set in the first byte of an encoded Standing if its Lapse follows.
const withLapse = 0x80

// Append encodes s.
func (s Standing) Append(dst []byte) []byte {
	flags := byte(count(s.Exists)|count(s.Litter)<<1|count(s.Lapse != 0)*withLapse) | byte(s.Kind)<<2
	dst = binary.AppendUvarint(append(dst, flags), uint64(s.Deadline))
	if s.Lapse != 0 {
		dst = binary.AppendUvarint(dst, uint64(s.Lapse))
	}
	return dst
}

// ReadStanding decodes what Append wrote.
func ReadStanding(r *codec.Reader) Standing {
	flags := r.Byte()
	s := Standing{Exists: flags&1 != 0, Litter: flags&2 != 0, Kind: min(Kind(flags&^withLapse>>2), kindLimit-1), Deadline: int64(r.Uvarint())}
	if flags&withLapse != 0 {
		s.Lapse = int64(r.Uvarint())
	}
	return s
}

// Standing reads no page.
func (k *Key) Standing() Standing {
	if k.tree != nil {
		return k.index.standing
	}
	return k.findStanding()
}

func (k *Key) findStanding() Standing {
	if k.Empty() {
		return Standing{}
	}
	if deadline, ok := k.loneDeadline(); ok {
		return Standing{Exists: true, Kind: String, Deadline: deadline}
	}
	v := k.view()
	if v.first == None {
		exists := k.at(0).isData()
		return Standing{Exists: exists, Litter: !exists}
	}
	s := Standing{Exists: true, Litter: k.index.spent > 0 || v.hasStrayMarks(), Kind: v.first, Deadline: v.deadline()}
	if v.expiring {
		lives := v.fieldLives()
		s.Litter = s.Litter || lives.stray
		if v.first == Hash {
			s.Lapse = lives.first
		}
		if v.first == Hash && lives.all {
			s.Deadline = earlier(s.Deadline, lives.last)
		}
	}
	for range v.strayExtents {
		s.Litter = true
	}
	for rest := v.books; len(rest) > 0 && !s.Litter; {
		baselines, member, after := cutCell(rest)
		s.Litter, rest = spent(baselines, k.cell(member[1:])), after
	}
	return s
}

// An entry of the expiry cell is what one EXPIRE or PERSIST said:
//
//	the born of the string's value that it saw, or zero; deadline
//
// A SET replaces the cell, so an entry whose born is not that of the current value was
// written at the same time as that SET, on another node. It is ignored, unless marks on that value show.
func appendExpiry(dst []byte, born Time, deadline int64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(born)), uint64(deadline))
}

// life is the longest of some concurrent claims to a deadline.
type life struct {
	deadline int64
	claimed  bool
}

func (l *life) claim(deadline int64) {
	if !l.claimed || l.deadline != 0 && (deadline == 0 || deadline > l.deadline) {
		l.deadline, l.claimed = deadline, true
	}
}

// deadline returns the key's deadline. The expiry cell decides if it has a valid entry. Otherwise
// it is the deadline that was written with the string's value, or the latest that any of its runs holds.
func (v *view) deadline() int64 {
	var base value
	if k := v.key; k.tree != nil {
		base.born, base.deadline = k.index.base.born, k.index.base.deadline
	} else if v.first == String {
		base = readValue(greatest(k.cell(stringMember)))
	}
	var l life
	for e := range v.expiry.entries {
		r := codec.NewReader(e.Payload)
		if born := Time(r.Uvarint()); born == base.born || base.born == 0 || v.showsMarksOf(born) {
			l.claim(int64(r.Uvarint()))
		}
	}
	switch {
	case l.claimed:
		return l.deadline
	case v.first != String || base.born != 0:
		return base.deadline
	case v.key.index.counter.endless > 0:
		return 0
	}
	v.key.ascend(stringMember, func(c cell) bool {
		if kindOf(c.member()) != String {
			return false
		}
		_, deadline, plain := plainRun(c)
		if !plain {
			deadline = uint64(runIn(c).deadline)
		}
		l.claim(int64(deadline))
		return l.deadline != 0
	})
	return l.deadline
}

// Swept is what a sweep of a key has taken from clients' sight.
type Swept uint8

// The results of a sweep.
const (
	SweptNothing    Swept = iota
	SweptKey              // it had expired
	SweptFields           // some had lapsed
	SweptLastFields       // all had, so the hash is gone
)

// Settled is what the members of a cluster have reported to a sweep.
type Settled struct {
	Stable Vector // all of them have applied this
	Time   Time   // when their clocks had all passed this
	// Writers is nil if every member has reported. Otherwise it is the origins that those which did are
	// writing with. Of any other origin, an absent member may have steps that nobody else has seen.
	Writers []Origin
}

// frees reports whether no write that a cell of bookkeeping guards against can still come from a member.
func (s Settled) frees(books cell) bool {
	if member := books.member(); isBaseline(member) && s.Writers != nil && !slices.Contains(s.Writers, runOrigin(member)) {
		return false
	}
	_, unstable := books.tally(s.Stable.Has)
	return unstable == 0
}

// Sweep removes a key that had expired at the settled time, or else fields that had, or else its spent
// bookkeeping. This replica must have all that the members had written when they reported. So none of them
// can still send a write that would have kept the key alive, or that the bookkeeping guards against. To a
// write from any other node, the sweep is a concurrent delete; see Guard.
func Sweep(k *Key, c *Change, settled Settled) Swept {
	v, standing, at := k.view(), k.Standing(), settled.Time
	switch {
	case standing.Exists && !standing.Live(at):
		c.clear(&v, String)
		if standing.Lapse != 0 && standing.Deadline != v.deadline() {
			return SweptLastFields
		}
		return SweptKey
	case standing.HasLapsed(at):
		c.sweepFields(k, at)
		return SweptFields
	}
	first := []byte{bookkeeping}
	if standing.Exists {
		c.sweepPieces(&v)
		c.sweepMarks(&v)
		first = []byte{baselineTag}
		if v.expiring && v.fieldLives().stray {
			first = []byte{fieldExpiryTag}
		}
	}
	var cells []cell
	k.ascend(first, func(seen cell) bool {
		member := seen.member()
		done := !standing.Exists || v.strayFieldExpiry(seen) || isBaseline(member) && spent(seen, k.cell(member[1:]))
		if done && settled.frees(seen) {
			cells = append(cells, seen)
		}
		return true
	})
	if standing.Exists && len(cells) <= sweptFields { // by name, so that a WATCH can tell that nothing has changed
		for _, seen := range cells {
			c.remove(seen)
		}
	} else {
		c.removeCells(k, cells)
	}
	c.quiet = true
	return SweptNothing
}
