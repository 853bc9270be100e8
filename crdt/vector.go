package crdt

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/sluicedb/sluice/internal/codec"
)

// Origin is the random id of one writer. Zero is never used.
type Origin uint64

// Dot names one mutation: the Seq-th of its origin, counted from 1.
type Dot struct {
	Origin Origin `json:"o"`
	Seq    uint64 `json:"s"`
}

// Compare orders dots by origin, then sequence.
func (d Dot) Compare(o Dot) int {
	if d.Origin != o.Origin {
		return cmp.Compare(d.Origin, o.Origin)
	}
	return cmp.Compare(d.Seq, o.Seq)
}

func (d Dot) append(dst []byte) []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, uint64(d.Origin)), d.Seq)
}

func readDot(r *codec.Reader) Dot { return Dot{Origin(r.Uint64()), r.Uvarint()} }

// Vector holds the highest applied dot of each origin, sorted by origin. It is
// a slice rather than a map so that it is cheap to copy and has one order.
type Vector []Dot

func (v Vector) find(o Origin) (int, bool) {
	lo, hi := 0, len(v)
	for lo < hi {
		if mid := int(uint(lo+hi) >> 1); v[mid].Origin < o {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo, lo < len(v) && v[lo].Origin == o
}

// Get returns the highest sequence of o, or 0.
func (v Vector) Get(o Origin) uint64 {
	if i, ok := v.find(o); ok {
		return v[i].Seq
	}
	return 0
}

// Has reports whether d has been applied.
func (v Vector) Has(d Dot) bool { return v.Get(d.Origin) >= d.Seq }

// Covers reports whether v has every dot that o has.
func (v Vector) Covers(o Vector) bool {
	for _, d := range o {
		if !v.Has(d) {
			return false
		}
	}
	return true
}

// Advance raises v, in place, to include d.
func (v *Vector) Advance(d Dot) {
	if i, ok := v.find(d.Origin); ok {
		(*v)[i].Seq = max((*v)[i].Seq, d.Seq)
	} else if d.Seq > 0 {
		*v = slices.Insert(*v, i, d)
	}
}

// Join raises v, in place, to cover o.
func (v *Vector) Join(o Vector) {
	for _, d := range o {
		v.Advance(d)
	}
}

// Meet returns the dots that both v and o have.
func (v Vector) Meet(o Vector) Vector {
	var out Vector
	for _, d := range v {
		out.Advance(Dot{d.Origin, min(d.Seq, o.Get(d.Origin))})
	}
	return out
}

// Beyond returns the part of v that old lacks.
func (v Vector) Beyond(old Vector) Vector {
	var out Vector
	for _, d := range v {
		if !old.Has(d) {
			out = append(out, d)
		}
	}
	return out
}

// Clone returns a copy that shares nothing with v.
func (v Vector) Clone() Vector { return slices.Clone(v) }

// Append encodes v.
func (v Vector) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(v)))
	for _, d := range v {
		dst = d.append(dst)
	}
	return dst
}

// ReadVector decodes what Append wrote.
func ReadVector(r *codec.Reader) Vector {
	n := r.Count(9)
	if n == 0 {
		return nil
	}
	v := make(Vector, n)
	for i := range v {
		v[i] = readDot(r)
		if v[i].Seq == 0 || i > 0 && v[i].Origin <= v[i-1].Origin {
			r.Fail()
			return nil
		}
	}
	return v
}

// Time is a hybrid logical time: Unix milliseconds above a 16-bit fraction, which
// also counts events while the wall clock is behind.
type Time uint64

const (
	timeFraction = 1 << 16
	millisecond  = uint64(time.Millisecond)
)

// TimeOf returns the latest Time that is not after t.
func TimeOf(t time.Time) Time {
	if t.Unix() < 0 {
		return 0
	}
	return Time(uint64(t.UnixMilli())*timeFraction + uint64(t.Nanosecond())%millisecond*timeFraction/millisecond)
}

// UnixMilli returns the millisecond that t lies in.
func (t Time) UnixMilli() int64 { return int64(t / timeFraction) }

// Wall returns t in UTC. TimeOf turns it back exactly.
func (t Time) Wall() time.Time {
	nanoseconds := (uint64(t)%timeFraction*millisecond + timeFraction - 1) / timeFraction
	return time.UnixMilli(t.UnixMilli()).Add(time.Duration(nanoseconds)).UTC()
}

// Next returns a time later than t and no earlier than the wall clock.
func (t Time) Next(now time.Time) Time { return max(t+1, TimeOf(now)) }
