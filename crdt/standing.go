package crdt

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Standing is what storage knows of a key without knowing its type.
type Standing struct {
	Exists   bool  // it holds data, expired or not
	Litter   bool  // it holds bookkeeping that a sweep may be able to remove
	Kind     Kind  // of a Redis key
	Deadline int64 // the last Unix millisecond of its life, or zero if it has no expiry
}

// Live reports whether clients see the key at a time.
func (s Standing) Live(now Time) bool {
	return s.Exists && (s.Deadline == 0 || now.UnixMilli() <= s.Deadline)
}

// Due returns the Unix millisecond after which a sweep has work in the key, or zero.
func (s Standing) Due() int64 {
	if s.Litter {
		return 1
	}
	return s.Deadline
}

// Append encodes s.
func (s Standing) Append(dst []byte) []byte {
	return binary.AppendUvarint(append(dst, byte(count(s.Exists)|count(s.Litter)<<1)|byte(s.Kind)<<2), uint64(s.Deadline))
}

// ReadStanding decodes what Append wrote.
func ReadStanding(r *codec.Reader) Standing {
	b := r.Byte()
	return Standing{b&1 != 0, b&2 != 0, min(Kind(b>>2), kindLimit-1), int64(r.Uvarint())}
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
	s := Standing{Exists: true, Litter: k.index.spent > 0, Kind: v.first, Deadline: v.deadline()}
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
// written at the same time as that SET, on another node. It is ignored.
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
		if r := codec.NewReader(e.Payload); Time(r.Uvarint()) == base.born || base.born == 0 {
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

// Sweep removes a key that had expired at a time, or else its spent bookkeeping
// that stable covers. The members must have applied stable, and this replica all
// that they had written by then and by that time. So none of them can still send a write
// that would have kept the key alive, or that the bookkeeping guards against. To a
// write from any other node, the sweep is a concurrent delete; see Guard.
func Sweep(k *Key, c *Change, stable Vector, at Time) {
	v, standing := k.view(), k.Standing()
	if standing.Exists && !standing.Live(at) {
		c.clear(&v, String)
		return
	}
	first := []byte{bookkeeping}
	if standing.Exists {
		c.sweepPieces(&v)
		first = []byte{baselineTag}
	}
	var cells []cell
	k.ascend(first, func(seen cell) bool {
		member := seen.member()
		done := !standing.Exists || spent(seen, k.cell(member[1:]))
		for e := range seen.entries {
			done = done && stable.Has(e.Dot)
		}
		if done {
			cells = append(cells, seen)
		}
		return true
	})
	c.removeCells(k, cells)
	c.quiet = true
}
