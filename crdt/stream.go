package crdt

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
)

// After streamTag, the members of a stream are
//
//	pastPart                                      → see streamPast
//	entryPart + the size of the time, time, seq   → fields and values, each with its length
//	groupPart, group                              → see Group
//	consumerPart, group, consumer                 → see Consumer
//	pendingPart, group, id                        → see Pending
//	ownedPart, group, consumer, id                → nothing
//
// An entry's id is as short as it can be while it keeps its order, since a tree compares first bytes
// fastest. Names are written as UJSON's are, so that all which belongs to a group is a range.
const (
	pastPart     = 0x00
	entryPart    = 0x10
	groupPart    = 0x20
	consumerPart = 0x21
	pendingPart  = 0x22
	ownedPart    = 0x23
)

var (
	streamSpec   = kindSpec{name: "stream", validItem: isStreamItem}
	pastMember   = streamMember(pastPart)
	firstEntry   = streamMember(entryPart)
	endOfEntries = streamMember(groupPart)
)

func streamMember(part byte) []byte { return []byte{Stream.tag(), part} }

func isStreamItem(item Item) bool {
	if len(item.Member) < 2 {
		return false
	}
	r := codec.NewReader(item.Payload)
	switch part := item.Member[1]; {
	case part == pastPart:
		readPast(&r)
	case part >= entryPart && part <= entryPart+8:
		for r.More() {
			r.Bytes()
			r.Bytes()
		}
	default:
		return part >= groupPart && part <= ownedPart
	}
	return r.End() == nil
}

// StreamID names an entry of a stream.
type StreamID struct{ Ms, Seq uint64 }

// LastStreamID is the greatest.
var LastStreamID = StreamID{math.MaxUint64, math.MaxUint64}

// Compare orders ids.
func (id StreamID) Compare(o StreamID) int {
	return cmp.Or(cmp.Compare(id.Ms, o.Ms), cmp.Compare(id.Seq, o.Seq))
}

// Next returns the id that follows, or false after the greatest.
func (id StreamID) Next() (StreamID, bool) {
	seq, carry := bits.Add64(id.Seq, 1, 0)
	return StreamID{id.Ms + carry, seq}, id != LastStreamID
}

// Previous returns the id before, or false before 0-0.
func (id StreamID) Previous() (StreamID, bool) {
	seq, borrow := bits.Sub64(id.Seq, 1, 0)
	return StreamID{id.Ms - borrow, seq}, id != StreamID{}
}

// AppendText writes id as clients do.
func (id StreamID) AppendText(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Ms, 10), '-'), id.Seq, 10)
}

const streamIDSize = 16

func (id StreamID) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Ms), id.Seq)
}

func readStreamID(r *codec.Reader) StreamID { return StreamID{r.Uint64(), r.Uint64()} }

// appendSized writes base plus the size of n, and then that many bytes.
func appendSized(dst []byte, base byte, n uint64) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], n)
	size := (bits.Len64(n) + 7) / 8
	return append(append(dst, base+byte(size)), word[8-size:]...)
}

func readSized(r *codec.Reader, base byte) (n uint64) {
	for _, b := range r.Take(uint64(r.Byte() - base)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func entryMember(dst []byte, id StreamID) []byte {
	return appendSized(appendSized(append(dst, Stream.tag()), entryPart, id.Ms), 0, id.Seq)
}

// StreamEntry is an id with its fields.
type StreamEntry struct {
	ID     StreamID
	fields []byte
}

func entryID(c cell) StreamID {
	r := codec.NewReader(c.member()[1:])
	return StreamID{readSized(&r, entryPart), readSized(&r, 0)}
}

// Words yields each field and then its value.
func (e StreamEntry) Words(yield func([]byte) bool) {
	for r := codec.NewReader(e.fields); r.More(); {
		if !yield(r.Bytes()) {
			return
		}
	}
}

// Len returns the number of Words.
func (e StreamEntry) Len() (n int) {
	for range e.Words {
		n++
	}
	return n
}

// streamPast is what a stream knows beyond the entries that it holds. An XADD need not write it.
type streamPast struct {
	last       StreamID // a later entry overrides it
	maxDeleted StreamID
	gone       uint64 // entries that have been added, and are no longer there
}

func (p streamPast) append(dst []byte) []byte {
	return binary.AppendUvarint(p.maxDeleted.append(p.last.append(dst)), p.gone)
}

func readPast(r *codec.Reader) streamPast {
	return streamPast{readStreamID(r), readStreamID(r), r.Uvarint()}
}

// StreamView is an Object that is a stream, or is unset. It lasts as long.
type StreamView struct {
	o       *Object
	entries section
}

// Stream returns the key as a stream.
func (o *Object) Stream() StreamView {
	s := StreamView{o: o}
	s.entries = s.section(firstEntry, endOfEntries)
	return s
}

// An unset key may hold the cells of a stream that has expired, so every read goes through these two.

func (s StreamView) section(from, to []byte) section {
	if s.o.Kind != Stream {
		return section{}
	}
	return s.o.key.section(from, to)
}

func (s StreamView) cell(member []byte) cell {
	if s.o.Kind != Stream {
		return nil
	}
	return s.o.key.cell(member)
}

// Exists reports whether there is a stream, which may have no entries.
func (s StreamView) Exists() bool { return s.o.Kind == Stream }

// Len returns the number of entries.
func (s StreamView) Len() int { return s.entries.n }

func (s StreamView) past() streamPast {
	r := codec.NewReader(greatest(s.cell(pastMember)))
	p := readPast(&r)
	if top := s.TopID(); top.Compare(p.last) > 0 {
		p.last = top
	}
	return p
}

// FirstID returns that of the first entry, or 0-0 if there is none.
func (s StreamView) FirstID() StreamID {
	if s.entries.n == 0 {
		return StreamID{}
	}
	return entryID(s.entries.at(0))
}

// TopID returns that of the last entry, or 0-0 if there is none.
func (s StreamView) TopID() StreamID {
	if s.entries.n == 0 {
		return StreamID{}
	}
	return entryID(s.entries.at(s.entries.n - 1))
}

// StreamHistory is what XSETID sets.
type StreamHistory struct {
	Last       StreamID // the greatest that has been given out
	MaxDeleted StreamID // by XDEL
	Added      uint64   // entries, ever
}

// History returns what the stream knows of all the entries that it has had.
func (s StreamView) History() StreamHistory {
	p := s.past()
	return StreamHistory{p.last, p.maxDeleted, p.gone + uint64(s.Len())}
}

// SetHistory also makes an unset key an empty stream. It may not say less than the entries do.
func (s StreamView) SetHistory(c *Change, h StreamHistory) {
	s.o.begin(c)
	s.write(c, pastMember, streamPast{h.Last, h.MaxDeleted, h.Added - uint64(s.Len())}.append(nil))
}

func (s StreamView) write(c *Change, member, payload []byte) {
	c.doom(s.cell(member))
	c.mutate(adds, member, payload)
}

// Before returns how many entries have lower ids.
func (s StreamView) Before(id StreamID) int {
	if s.entries.n == 0 {
		return 0
	}
	return s.o.key.rankOf(entryMember(nil, id)) - s.entries.first
}

// Through returns how many entries have ids up to one.
func (s StreamView) Through(id StreamID) int {
	if next, ok := id.Next(); ok {
		return s.Before(next)
	}
	return s.Len()
}

// Entries yields those with places in [from, to). If reverse is set, the last comes first.
func (s StreamView) Entries(from, to int, reverse bool) iter.Seq[StreamEntry] {
	return func(yield func(StreamEntry) bool) {
		if from < to {
			s.entries.part(from, to).walk(reverse, func(c cell) bool { return yield(StreamEntry{entryID(c), greatest(c)}) })
		}
	}
}

// Entry finds one by its id.
func (s StreamView) Entry(id StreamID) (StreamEntry, bool) {
	found := s.cell(entryMember(nil, id))
	return StreamEntry{id, greatest(found)}, found != nil
}

// Add adds an entry whose id is beyond History's Last.
func (s StreamView) Add(c *Change, id StreamID, words [][]byte) {
	s.o.begin(c)
	c.scratch = c.scratch[:0]
	for _, word := range words {
		c.scratch = codec.AppendLongBytes(c.scratch, word)
	}
	c.member = entryMember(c.member[:0], id)
	c.mutate(adds, c.member, c.scratch)
}

// Blocks returns how many of the entries with places in [from, to) fill whole blocks of some bytes.
func (s StreamView) Blocks(from, to, size int) (entries int) {
	if from >= to || (to-from)*s.o.key.LongestCell() < size {
		return 0
	}
	seen, filled := 0, 0
	for e := range s.Entries(from, to, false) {
		seen, filled = seen+1, filled+len(e.fields)
		if filled >= size {
			entries, filled = seen, 0
		}
	}
	return entries
}

// Trim removes the first n entries.
func (s StreamView) Trim(c *Change, n int) {
	if n > 0 {
		s.removeEntries(c, s.entries.part(0, n), s.past())
	}
}

// Delete removes an entry, and reports whether it was there.
func (s StreamView) Delete(c *Change, id StreamID) bool {
	doomed, p := s.entries.part(s.Before(id), s.Through(id)), s.past()
	if id.Compare(p.maxDeleted) > 0 {
		p.maxDeleted = id
	}
	if doomed.n > 0 {
		s.removeEntries(c, doomed, p)
	}
	return doomed.n > 0
}

func (s StreamView) removeEntries(c *Change, doomed section, p streamPast) {
	s.o.begin(c)
	c.removeSection(doomed)
	p.gone += uint64(doomed.n)
	s.write(c, pastMember, p.append(nil))
}
