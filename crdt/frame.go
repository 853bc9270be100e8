package crdt

import (
	"encoding/binary"
	"math"

	"github.com/sluicedb/sluice/internal/codec"
)

// Edit is one origin's consecutive mutations of one key.
type Edit struct {
	Key   KeyID
	First Dot
	Count uint64
	// Quiet says that it changes nothing that its writer's clients can see. It is not encoded.
	Quiet bool
	body  []byte
}

// Extend adds the mutations that follow to e, or starts e with them if it has none. e owns its bytes.
func (e *Edit) Extend(next Edit) {
	if e.Count == 0 {
		e.Key, e.First = KeyID{next.Key.Space, append(e.Key.Name[:0], next.Key.Name...)}, next.First
	}
	e.Count, e.body = e.Count+next.Count, codec.AppendLong(e.body, next.body)
}

// Clear undoes Extend, and keeps the buffers unless they are large.
func (e *Edit) Clear() {
	e.Count, e.body = 0, e.body[:0]
	if cap(e.body)+cap(e.Key.Name) > 64<<10 {
		*e = Edit{}
	}
}

// Size is the length of the encoded mutations.
func (e *Edit) Size() int { return len(e.body) }

// Searches reports whether e removes dots without naming their cells.
func (e *Edit) Searches() bool {
	if e.Count == 1 {
		return e.body[0]&^adds != 0
	}
	for r := codec.NewReader(e.body); r.More(); {
		if readMutation(&r).flags&^adds != 0 {
			return true
		}
	}
	return false
}

// AddsData reports whether one of e's mutations adds more than bookkeeping, even if a later one takes that away.
func (e *Edit) AddsData() bool {
	for r := codec.NewReader(e.body); r.More(); {
		if m := readMutation(&r); m.flags&adds != 0 && isData(m.member) {
			return true
		}
	}
	return false
}

// OnlyDropsBaselines reports whether e does no more than the sweep of a key that exists, which clients cannot see.
func (e *Edit) OnlyDropsBaselines() bool {
	for r := codec.NewReader(e.body); r.More(); {
		if m := readMutation(&r); m.flags != 0 || !isBaseline(m.member) {
			return false
		}
	}
	return true
}

// Growth bounds how many bytes e can add to a packed key.
func (e *Edit) Growth() int { return len(e.body) + int(e.Count)*24 }

// Append encodes e as the next part of a frame's body.
func (e *Edit) Append(dst []byte) []byte {
	return codec.AppendLongBytes(binary.AppendUvarint(e.Key.Append(dst), e.Count), e.body)
}

// Frame is one origin's consecutive edits. It applies whole or not at all, and
// only on a replica whose vector covers Deps and the dot before First.
type Frame struct {
	Epoch uint64
	First Dot
	Count uint64 // mutations, over all edits
	Time  Time
	Deps  Vector // what the writer applied since its last frame; all it had, in its first
	Body  []byte // edits, end to end
}

// Last returns the dot of the frame's last mutation.
func (f *Frame) Last() Dot { return Dot{f.First.Origin, f.First.Seq + f.Count - 1} }

// Ready reports whether f is the next frame of its origin for a replica at
// vector v, and all that its writer had seen has been applied there.
func (f *Frame) Ready(v Vector) bool {
	return v.Get(f.First.Origin)+1 == f.First.Seq && v.Covers(f.Deps)
}

// Append encodes f.
func (f *Frame) Append(dst []byte) []byte {
	dst = f.First.append(binary.AppendUvarint(dst, f.Epoch))
	dst = binary.BigEndian.AppendUint64(binary.AppendUvarint(dst, f.Count), uint64(f.Time))
	return append(f.Deps.Append(dst), f.Body...)
}

// InEpoch returns an encoded frame with another epoch. It copies the frame only if that changes it.
func InEpoch(frame []byte, epoch uint64) []byte {
	was, size := binary.Uvarint(frame)
	if was == epoch || size <= 0 {
		return frame
	}
	return append(binary.AppendUvarint(make([]byte, 0, len(frame)+1), epoch), frame[size:]...)
}

// FrameEnd returns the last dot of an encoded frame without decoding the rest.
func FrameEnd(b []byte) (Dot, error) {
	r := codec.NewReader(b)
	f := readFrameStart(&r)
	return f.Last(), r.Err()
}

func readFrameStart(r *codec.Reader) Frame {
	f := Frame{Epoch: r.Uvarint(), First: readDot(r), Count: r.Uvarint()}
	if f.First.Origin == 0 || f.First.Seq == 0 || f.Count == 0 || f.Count > math.MaxUint64-f.First.Seq {
		r.Fail()
	}
	return f
}

// PeekFrame is DecodeFrame for one who only passes the frame on: it does not check the body.
func PeekFrame(b []byte) (Frame, error) {
	r := codec.NewReader(b)
	f := readFrameStart(&r)
	f.Time, f.Deps, f.Body = Time(r.Uint64()), ReadVector(&r), r.Rest()
	return f, r.Err()
}

// DecodeFrame checks and decodes what Append wrote. The frame aliases b.
func DecodeFrame(b []byte) (Frame, error) {
	f, err := PeekFrame(b)
	if err != nil {
		return Frame{}, err
	}
	var total uint64
	r := codec.NewReader(f.Body)
	for r.More() {
		e := readEdit(&r)
		if err := e.check(); err != nil {
			return Frame{}, err
		}
		if e.IsWipe() && f.Count != 1 {
			return Frame{}, codec.ErrMalformed
		}
		total += e.Count
	}
	if r.Err() != nil || total != f.Count {
		return Frame{}, codec.ErrMalformed
	}
	return f, nil
}

// check fails unless e holds as many mutations as it says, and this release knows them all.
func (e *Edit) check() error {
	if err := e.Key.Space.Type().Check(); err != nil {
		return err
	}
	var found uint64
	r := codec.NewReader(e.body)
	for ; r.More(); found++ {
		m := readMutation(&r)
		if err := m.check(); err != nil {
			return err
		}
		if m.flags == everyKey && e.Count != 1 {
			return codec.ErrMalformed
		}
	}
	if found != e.Count || r.Err() != nil {
		return codec.ErrMalformed
	}
	return nil
}

func readEdit(r *codec.Reader) Edit {
	return Edit{Key: ReadKeyID(r), Count: r.Uvarint(), body: r.Bytes()}
}

// Edits yields the frame's edits in order.
func (f *Frame) Edits(yield func(Edit) bool) {
	next := f.First
	for r := codec.NewReader(f.Body); r.More(); {
		e := readEdit(&r)
		e.First = next
		next.Seq += e.Count
		if !yield(e) {
			return
		}
	}
}
