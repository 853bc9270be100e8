package crdt

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/sluicedb/sluice/internal/codec"
)

// A write to part of a long string leaves the string's value, its base, as it is, and lays pieces over it:
//
//	extent: extentTag                      → the base's id, time (8), length, Vector, the bytes after the last whole block
//	block:  blockTag, base's id, number (4) → time (8), blockSize bytes
//
// A block that has no entry is the base's, or zeros beyond that. Each write replaces the extent.
// Pieces are bookkeeping, and mean nothing without their base. So a SET or a DEL wins over a
// concurrent write to part of the value, as if it had come second, and leaves nothing partial.
//
// Of concurrent extents the latest wins. Its vector covers the blocks that its writer had, which
// win too, so appends are never torn. The next write makes the result a new base. To remove only
// the pieces that lost would be cheaper, but a third writer may be building on them.
const (
	extentTag = 0xe0
	blockTag  = 0xe1

	blockSize = 1 << 10
	// LongText is the length above which a string is written in pieces.
	LongText = 4 << 10
)

var (
	extentMember = []byte{extentTag}
	firstBlock   = []byte{blockTag}
	endOfBlocks  = []byte{blockTag + 1}
)

// baseID tells a string's values apart: by the time, and a checksum of the text. It
// is not the dot, since a repair may give the value another.
type baseID [12]byte

func idOf(v value) (id baseID) {
	binary.BigEndian.PutUint64(id[:], uint64(v.time))
	binary.BigEndian.PutUint32(id[8:], crc32.Checksum(v.text, castagnoli))
	return id
}

func (id *baseID) time() []byte     { return id[:8] }
func (id *baseID) checksum() []byte { return id[8:] }

func readBaseID(r *codec.Reader) (id baseID) {
	copy(id[:], r.Take(uint64(len(id))))
	return id
}

// base is a string's winning value without its text. It is zero if there is none.
type base struct {
	id       baseID
	born     Time
	deadline int64
	length   int
	rivals   bool // there are concurrent values
}

func baseOf(values cell) base {
	if values == nil {
		return base{}
	}
	v := readValue(greatest(values))
	_, entries := values.tally(func(Dot) bool { return false })
	return base{idOf(v), v.born, v.deadline, len(v.text), entries > 1}
}

func (b base) append(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, b.id[:]...), uint64(b.born)), uint64(b.deadline))
	return append(binary.AppendUvarint(dst, uint64(b.length)), byte(count(b.rivals)))
}

func readBase(r *codec.Reader) base {
	return base{readBaseID(r), Time(r.Uvarint()), int64(r.Uvarint()), int(r.Uvarint()), r.Byte() == 1}
}

func (v *view) base() base {
	if v.key.tree != nil {
		return v.key.index.base
	}
	return baseOf(v.key.cell(stringMember))
}

// extent is how long a string in pieces is, and how it ends.
type extent struct {
	base   baseID
	time   Time
	length int
	blocks Vector // covers those that its writer had
	tail   []byte

	dot    Dot // zero if it has not been written
	rivals bool
}

func (x *extent) appendHead(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, x.base[:]...), uint64(x.time))
	return x.blocks.Append(binary.AppendUvarint(dst, uint64(x.length)))
}

// extent returns the winning extent of the string's value, if that has pieces.
func (v *view) extent() (x extent, found bool) {
	if v.extents == nil {
		return x, false
	}
	id, entries := v.base().id, 0
	var latest Entry
	for e := range v.extents.entries {
		if !bytes.HasPrefix(e.Payload, id[:]) {
			continue
		}
		entries++
		if bytes.Compare(e.Payload, latest.Payload) > 0 {
			latest = e
		}
	}
	r := codec.NewReader(latest.Payload)
	x = extent{readBaseID(&r), Time(r.Uint64()), int(r.Uvarint()), ReadVector(&r), r.Rest(), latest.Dot, entries > 1}
	return x, entries > 0
}

func blockMember(dst []byte, id baseID, number int) []byte {
	return binary.BigEndian.AppendUint32(append(append(dst, blockTag), id[:]...), uint32(number))
}

// blockIn returns the bytes that show in the cell of a block.
func (x *extent) blockIn(c cell) []byte {
	payload := greatest(c)
	for e := range c.entries {
		if x.blocks.Has(e.Dot) {
			payload = e.Payload
		}
	}
	return readStamped(payload).Value
}

// readAt fills dst, which holds zeros, with the string's bytes from an offset on.
func (v *view) readAt(dst []byte, offset int, x *extent) {
	lay := func(text []byte, at int) {
		if skip := offset - at; skip >= 0 {
			copy(dst, text[min(skip, len(text)):])
		} else if -skip < len(dst) {
			copy(dst[-skip:], text)
		}
	}
	tailAt := x.length - len(x.tail)
	end, baseLength := min(offset+len(dst), tailAt), v.base().length
	reached := offset // dst is right up to here
	layBase := func(to int) {
		if to = min(to, baseLength); reached < to {
			lay(readValue(greatest(v.key.cell(stringMember))).text[reached:to], reached)
		}
	}
	if first := blockMember(nil, x.base, offset/blockSize); offset < end {
		prefix := first[:len(first)-4]
		v.key.ascend(first, func(c cell) bool {
			number, inside := bytes.CutPrefix(c.member(), prefix)
			if !inside || len(number) != 4 {
				return false
			}
			at := int(binary.BigEndian.Uint32(number)) * blockSize
			if at < end {
				layBase(at)
				lay(x.blockIn(c), at)
				reached = at + blockSize
			}
			return at+blockSize < end
		})
	}
	layBase(end)
	lay(x.tail, tailAt)
}

// TextLen returns the length of a string.
func (o *Object) TextLen() int {
	if o.Kind != String {
		return 0
	}
	if x, found := o.extent(); found {
		return x.length
	}
	if l, marked := o.overlay(); marked && l.own.tag == flipsTag {
		return l.bitsLength()
	}
	if o.key.tree != nil && o.key.index.runs == 0 && !o.marked {
		return o.key.index.base.length
	}
	return len(o.Text())
}

// TextRange returns the bytes of a string in [from, to), which lie within it.
func (o *Object) TextRange(from, to int) []byte {
	x, inPieces := o.extent()
	l, _ := o.overlay()
	if o.Kind != String || !inPieces && l.own.tag != flipsTag {
		return o.Text()[from:to]
	}
	if o.key.tree != nil {
		o.key.tree.spend((to - from) / BytesPerWork)
	}
	text := make([]byte, to-from)
	if inPieces {
		o.readAt(text, from, &x)
	} else {
		l.readBits(text, from)
	}
	return text
}

// WriteAt overwrites part of a string, which it makes or lengthens with zeros if it must.
// It keeps the key's expiry. On a long string it costs what it writes.
func (o *Object) WriteAt(c *Change, offset int, part []byte) {
	length := max(o.TextLen(), offset+len(part))
	if c.Level2 && length > LongText {
		if x, ok := o.openExtent(c); ok {
			o.writePieces(c, x, offset, part)
			return
		}
	}
	text := make([]byte, length)
	copy(text, o.Text())
	copy(text[offset:], part)
	o.Rewrite(c, text)
}

// openExtent returns the extent that a write goes on from. It fails, having written
// nothing, if the value is counted up, has marks or comes of concurrent writes.
func (o *Object) openExtent(c *Change) (extent, bool) {
	if o.Kind != String {
		o.Set(c, nil, 0)
		return extent{base: idOf(value{time: c.clock})}, true
	}
	b := o.base()
	x, found := o.extent()
	if _, marked := o.overlay(); marked || b.rivals || x.rivals || o.hasRuns() {
		return x, false
	}
	o.begin(c)
	if !found {
		x = extent{base: b.id, length: b.length, tail: o.Text()[b.length/blockSize*blockSize:]}
	}
	return x, true
}

// hasRuns reports whether a string has been counted up.
func (o *Object) hasRuns() bool {
	if o.key.tree != nil {
		return o.key.index.cells[String] > count(o.key.index.base.born != 0)
	}
	return o.slot(stringMember).runs.count > 0
}

func (o *Object) writePieces(c *Change, old extent, offset int, part []byte) {
	next := extent{base: old.base, time: c.stamp(max(o.now, old.time+1)), length: max(old.length, offset+len(part)), blocks: old.blocks.Clone()}
	var buffer [blockSize]byte
	// edited returns the bytes of a block, or of the tail, as the write leaves them.
	edited := func(number int) []byte {
		at := number * blockSize
		text := buffer[:min(blockSize, next.length-at)]
		clear(text)
		if whole := offset <= at && at+len(text) <= offset+len(part); !whole && at < old.length {
			o.readAt(text, at, &old)
		}
		if offset < at+len(text) && at < offset+len(part) {
			copy(text[max(offset-at, 0):], part[max(at-offset, 0):])
		}
		return text
	}
	writeBlock := func(number int) {
		text := edited(number)
		c.member = blockMember(c.member[:0], old.base, number)
		c.doom(o.key.cell(c.member))
		next.blocks.Advance(c.next())
		c.scratch = binary.BigEndian.AppendUint64(c.scratch[:0], uint64(next.time))
		c.add(c.member, c.scratch, text)
	}
	oldTail, newTail, first := old.length/blockSize, next.length/blockSize, offset/blockSize
	if oldTail < first && len(old.tail) > 0 {
		writeBlock(oldTail)
	}
	for number := first; number < newTail && number*blockSize < offset+len(part); number++ {
		writeBlock(number)
	}
	tail := edited(newTail)
	if old.dot != (Dot{}) {
		c.dots = append(c.dots, old.dot)
	}
	c.scratch = next.appendHead(c.scratch[:0])
	c.add(extentMember, c.scratch, tail)
}

// removeLayers removes the pieces and the marks of all the string's values.
func (c *Change) removeLayers(v *view) {
	if v.marked {
		c.removeRange(v.key, firstMark, endOfMarks)
	}
	if v.extents != nil {
		c.remove(v.extents)
		c.removeRange(v.key, firstBlock, endOfBlocks)
	}
}

// strayExtents yields the extents whose base has gone. A block comes and goes with an extent, so none is stray without one.
func (v *view) strayExtents(yield func(Entry) bool) {
	if v.extents == nil {
		return
	}
	b := v.base()
	for e := range v.extents.entries {
		stray := !bytes.HasPrefix(e.Payload, b.id[:])
		if stray && b.rivals {
			for rival := range v.key.cell(stringMember).entries {
				id := idOf(readValue(rival.Payload))
				stray = stray && !bytes.HasPrefix(e.Payload, id[:])
			}
		}
		if stray && !yield(e) {
			return
		}
	}
}

// sweepPieces removes the pieces whose base has gone.
func (c *Change) sweepPieces(v *view) {
	swept := map[baseID]bool{}
	for e := range v.strayExtents {
		c.dots = append(c.dots, e.Dot)
		c.mutate(0, extentMember, nil)
		r := codec.NewReader(e.Payload)
		if id := readBaseID(&r); !swept[id] {
			swept[id] = true
			c.removeRange(v.key, blockMember(nil, id, 0), blockMember(nil, id, maxBlocks))
		}
	}
}

// maxBlocks is far more than a string can have.
const maxBlocks = 1 << 30
