package crdt

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/internal/codec"
)

// Reading is what one mutation of a Redis key came to, on a replica that applied it.
//
// Two nodes that step a counter at once each see only their own step, and so reach the same number.
// But any one replica applies the steps one after the other. If both answer with that replica's
// readings, their callers get different numbers, and the steps themselves need no agreement.
type Reading struct {
	Dot          Dot
	Effect       Effect
	Size, Growth int    // the elements of a collection after it, and how many more those are than before
	Sum          string // after a step of a counter, a field or a score, as text; otherwise empty
}

// Effect is what a mutation did to its key.
type Effect uint8

// The effects. A mutation can have several, or none.
const (
	Emptied Effect = 1 << iota // the key existed, and no longer does
	Altered                    // it is a mark, and has changed a bit or a register
	Hidden                     // it adds what does not show, since a concurrent write has replaced the string or is of another type
)

// maxRead is the most mutations of one edit that get readings. Each costs a look at the key.
const maxRead = 4096

// WorthReading reports whether a reply can depend on the readings of e: it counts, adds to a collection, marks a string, or removes.
func (e *Edit) WorthReading() bool {
	if e.Key.Space.Type() != Redis || e.Count > maxRead {
		return false
	}
	for r := codec.NewReader(e.body); r.More(); {
		m := readMutation(&r)
		if m.flags&adds == 0 || kindOf(m.member) > String || isRun(m.member) || isMark(m.member) {
			return true
		}
	}
	return false
}

// ApplyAndRead is Apply, and appends a Reading for each mutation. now decides whether the key has expired.
func (k *Key) ApplyAndRead(readings []Reading, e Edit, journal Journal, now Time) []Reading {
	o := Open(k, now)
	kind, size := o.Kind, o.Len()
	one := Edit{Key: e.Key, First: e.First, Count: 1}
	for rest := e.body; len(rest) > 0; one.First.Seq++ {
		r := codec.NewReader(rest)
		m := readMutation(&r)
		one.body, rest = rest[:len(rest)-r.Len()], rest[len(rest)-r.Len():]
		var before [rankChunk]byte
		marks := m.flags == adds && isMark(m.member)
		if marks {
			before, _ = o.markedChunk(m.member)
		}
		k.Apply(one, journal)
		o.Reset(k, now)
		reading := Reading{Dot: one.First, Size: o.Len()}
		reading.Growth = reading.Size - size
		if marks {
			reading.Effect = o.markEffect(m.member, &before)
		} else if added := kindOf(m.member); m.flags&adds != 0 && added != None && added != o.Kind {
			reading.Effect = Hidden
		}
		if kind != None && o.Kind == None {
			reading.Effect |= Emptied
		}
		if m.flags&adds != 0 && isRun(m.member) {
			reading.Sum = o.sum(m.member)
		}
		readings, kind, size = append(readings, reading), o.Kind, reading.Size
	}
	return readings
}

func (o *Object) markEffect(member []byte, before *[rankChunk]byte) Effect {
	switch after, shows := o.markedChunk(member); {
	case !shows:
		return Hidden
	case after != *before:
		return Altered
	}
	return 0
}

// sum returns the value of the slot that a run belongs to, unless a concurrent write has made that something else.
func (o *Object) sum(runMember []byte) string {
	kind := kindOf(runMember)
	if o.Kind != kind || o.layered(kind) {
		return ""
	}
	_, name, _ := splitSlot(runMember)
	s := o.find(kind, name)
	if kind == ZSet {
		return strconv.FormatFloat(s.score(), 'g', -1, 64)
	}
	if n, ok := s.number(); ok {
		return string(n.text())
	}
	return ""
}

// AppendReadings encodes a list of readings.
func AppendReadings(dst []byte, readings []Reading) []byte {
	var previous Dot
	for _, reading := range readings {
		follows := reading.Dot == Dot{previous.Origin, previous.Seq + 1}
		dst = append(dst, byte(reading.Effect)<<1|byte(count(follows)))
		if !follows {
			dst = reading.Dot.append(dst)
		}
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(reading.Size)), uint64(reading.Size-reading.Growth))
		dst = append(binary.AppendUvarint(dst, uint64(len(reading.Sum))), reading.Sum...)
		previous = reading.Dot
	}
	return dst
}

// ReadReadings decodes what AppendReadings wrote, up to the end of the input.
func ReadReadings(r *codec.Reader) (readings []Reading) {
	for dot := (Dot{}); r.More(); {
		head := r.Byte()
		dot.Seq++
		if head&1 == 0 {
			dot = readDot(r)
		}
		size, before := int(r.Uvarint()), int(r.Uvarint())
		readings = append(readings, Reading{dot, Effect(head >> 1), size, size - before, string(r.Bytes())})
	}
	return readings
}

const (
	// ReadingLife is far longer than a writer needs to collect its readings.
	ReadingLife = time.Second
	// maxReadings bounds a Readings, whatever their age.
	maxReadings = 1 << 20
)

// Readings keeps the latest readings. When it is full, the origin that has most loses its older half.
// The zero value is empty and ready.
type Readings struct {
	byOrigin map[Origin][]Reading // in order
	count    int
	aged     Time   // when Age last dropped some
	old      Vector // what it left then
}

// Age drops readings that have been kept for life at least. Called often, it keeps none for more than twice that.
func (all *Readings) Age(now Time, life time.Duration) {
	if passed := now.UnixMilli() - all.aged.UnixMilli(); 0 <= passed && passed < life.Milliseconds() {
		return
	}
	for _, last := range all.old {
		all.Take(last)
	}
	all.aged, all.old = now, nil
	for _, kept := range all.byOrigin {
		all.old.Advance(kept[len(kept)-1].Dot)
	}
}

// Add takes readings that follow those which it has of their origins, and passes over any others.
func (all *Readings) Add(readings []Reading) {
	if all.byOrigin == nil {
		all.byOrigin = map[Origin][]Reading{}
	}
	for _, reading := range readings {
		kept := all.byOrigin[reading.Dot.Origin]
		if len(kept) == 0 || kept[len(kept)-1].Dot.Seq < reading.Dot.Seq {
			all.byOrigin[reading.Dot.Origin] = append(kept, reading)
			all.count++
		}
	}
	for all.count > maxReadings {
		var most []Reading
		for _, kept := range all.byOrigin {
			if len(kept) > len(most) {
				most = kept
			}
		}
		all.Take(most[len(most)/2].Dot)
	}
}

// after returns the place of the first reading that follows a dot.
func after(readings []Reading, seq uint64) int {
	place, _ := slices.BinarySearchFunc(readings, seq+1, func(r Reading, seq uint64) int { return cmp.Compare(r.Dot.Seq, seq) })
	return place
}

// Take removes and returns the readings of one origin, up to a dot.
func (all *Readings) Take(last Dot) []Reading {
	kept := all.byOrigin[last.Origin]
	n := after(kept, last.Seq)
	all.count -= n
	if n == len(kept) {
		delete(all.byOrigin, last.Origin)
	} else {
		all.byOrigin[last.Origin] = kept[n:]
	}
	return kept[:n:n]
}

// Of returns the readings of the n mutations that end at a dot, or nil unless it has them all. They never change.
func (all *Readings) Of(last Dot, n int) []Reading {
	kept := all.byOrigin[last.Origin]
	end := after(kept, last.Seq)
	if n == 0 || end < n || kept[end-n].Dot.Seq != last.Seq-uint64(n)+1 {
		return nil
	}
	return kept[end-n : end : end]
}
