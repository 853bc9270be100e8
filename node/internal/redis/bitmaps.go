package redis

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// bitBatch is how many bytes of a string BITCOUNT and BITPOS read at a time.
const bitBatch = 16 << 10

var (
	errBitOffset = engine.Failf("bit offset is not an integer or out of range")
	errBitValue  = engine.Failf("bit is not an integer or out of range")
)

func bitmapGroup() engine.Group {
	const fieldReads = "[GET encoding offset ...]"
	return engine.Group{Name: "bitmap", Summary: "The bits of a string. Concurrent changes of different bits all hold.",
		Route: engine.ToKeys, Events: pubsub.Strings, Level: raftfsm.Level2, Rows: []engine.Row{
			{Name: "SETBIT", Form: "key offset value", Keys: engine.OneKey, Traits: adds, Agreement: engine.Altered, Options: setBitAgreement, Run: setBit,
				Summary: "Sets or clears a bit, and returns what it was."},
			{Name: "GETBIT", Form: "key offset", Keys: engine.OneKey, Traits: reads, Run: getBit, Summary: "Returns a bit."},
			{Name: "BITCOUNT", Form: "key [start end [BYTE|BIT]]", Keys: engine.OneKey, Traits: reads, Run: bitCount,
				Summary: "Counts the bits that are set."},
			{Name: "BITPOS", Form: "key bit [start [end [BYTE|BIT]]]", Keys: engine.OneKey, Traits: reads, Run: bitPos,
				Summary: "Returns the place of the first bit that is set, or clear."},
			{Name: "BITOP", Form: "AND|OR|XOR|NOT destination key [key ...]", Keys: engine.AllButFirst, Traits: adds | compound, Agreement: engine.InTurn, Event: "set", Run: bitOp,
				Summary: "Stores a combination of strings, as SET would, and returns its length."},
			{Name: "BITFIELD", Form: "key " + fieldReads + " [OVERFLOW WRAP|SAT|FAIL] [SET encoding offset value ...] [INCRBY encoding offset increment ...]",
				Keys: engine.OneKey, Traits: adds | compound, Agreement: engine.OneWinner, Options: bitFieldAgreement, Event: "setbit", Run: bitField(true),
				Summary: "Reads, sets and counts up integers of any width."},
			{Name: "BITFIELD_RO", Form: "key " + fieldReads, Keys: engine.OneKey, Traits: reads, Run: bitField(false), Summary: "Is BITFIELD, for reading."},
		}}
}

// bitOffset reads the place of a bit. If width is not zero, #n stands for n times that.
func bitOffset(arg []byte, width int64) (int64, error) {
	digits, scaled := bytes.CutPrefix(arg, []byte("#"))
	offset, ok := crdt.ParseInt(digits)
	if scaled {
		offset *= width // one that overflows wraps, as in Redis
	}
	if !ok || scaled && width == 0 || offset < 0 || offset/8 >= redisMaxString {
		return 0, errBitOffset
	}
	return offset, nil
}

// bitMask picks a bit out of its byte. The first is the highest.
func bitMask(offset int64) byte { return 0x80 >> (offset % 8) }

func setBitAgreement(args [][]byte) engine.Agreement {
	return either(string(args[2]) == "1", engine.Unaltered, engine.Altered)
}

func setBit(c *engine.Context, args [][]byte) error {
	offset, err := bitOffset(args[1], 0)
	if err != nil {
		return err
	}
	if string(args[2]) != "0" && string(args[2]) != "1" {
		return errBitValue
	}
	return c.Change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		if offset/8 >= maxString {
			return errLongString
		}
		one, mask := c.Scratch[:1], bitMask(offset)
		o.ReadPadded(one, int(offset/8))
		was := one[0]&mask != 0
		one[0] = either(args[2][0] == '1', one[0]|mask, one[0]&^mask)
		o.WriteBits(change, int(offset/8), one)
		return replyCount(c, btoi(was), nil)
	})
}

func getBit(c *engine.Context, args [][]byte) error {
	offset, err := bitOffset(args[1], 0)
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.String)
	if err != nil {
		return err
	}
	one := c.Scratch[:1]
	o.ReadPadded(one, int(offset/8))
	return replyCount(c, btoi(one[0]&bitMask(offset) != 0), nil)
}

// bitRange is the arguments `[start [end [BYTE|BIT]]]`.
type bitRange struct {
	start, end int64
	inBits     bool
}

func (r *bitRange) parseUnit(args [][]byte) error {
	if len(args) == 0 {
		return nil
	}
	r.inBits = engine.Is(args[0], "BIT")
	if !r.inBits && !engine.Is(args[0], "BYTE") {
		return engine.ErrSyntax
	}
	return nil
}

// within returns the places of the first and the last bit, in a string of some length. The range may be empty.
func (r *bitRange) within(length int) (first, last int64) {
	size := int64(length) * either[int64](r.inBits, 8, 1)
	first = max(either(r.start < 0, size+r.start, r.start), 0)
	last = min(max(either(r.end < 0, size+r.end, r.end), 0), size-1)
	if r.inBits || first > last {
		return first, last
	}
	return first * 8, last*8 + 7
}

// bitBatches yields the bytes that hold the bits from first to last, a batch at a time, each with the place of its
// own first bit. If invert is set, every bit is turned over. The bits outside the range are then cleared.
func bitBatches(o *crdt.Object, first, last int64, invert bool) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		if first > last {
			return
		}
		end := last/8 + 1
		buffer := make([]byte, min(end-first/8, bitBatch))
		for at := first / 8; at < end; at += bitBatch {
			batch := buffer[:min(end-at, bitBatch)]
			o.ReadPadded(batch, int(at))
			if invert {
				invertBytes(batch)
			}
			if at == first/8 {
				batch[0] &= 0xff >> (first % 8)
			}
			if at+bitBatch >= end {
				batch[len(batch)-1] &= 0xff << (7 - last%8)
			}
			if !yield(at*8, batch) {
				return
			}
		}
	}
}

func invertBytes(text []byte) {
	for i := range text {
		text[i] = ^text[i]
	}
}

func bitCount(c *engine.Context, args [][]byte) (err error) {
	r := bitRange{end: -1}
	switch len(args) {
	case 1:
	case 3, 4:
		r.start, r.end, err = integerPair(args[1], args[2])
		if err == nil {
			err = r.parseUnit(args[3:])
		}
	default:
		err = engine.ErrSyntax
	}
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.String)
	if err != nil || r.start < 0 && r.end < 0 && r.start > r.end {
		return replyCount(c, 0, err)
	}
	first, last := r.within(o.TextLen())
	c.Session.Spend(int(max(last-first, 0) / 8 / crdt.BytesPerWork))
	set := 0
	for _, batch := range bitBatches(o, first, last, false) {
		for ; len(batch) >= 8; batch = batch[8:] {
			set += bits.OnesCount64(binary.LittleEndian.Uint64(batch))
		}
		for _, b := range batch {
			set += bits.OnesCount8(b)
		}
	}
	return replyCount(c, set, nil)
}

func parseBitPos(args [][]byte) (wanted int64, r bitRange, err error) {
	r.end = -1
	wanted, err = integer(args[0])
	switch {
	case err != nil:
	case wanted != 0 && wanted != 1:
		err = engine.Failf("The bit argument must be 1 or 0.")
	case len(args) > 4:
		err = engine.ErrSyntax
	case len(args) > 1:
		r.start, err = integer(args[1])
	}
	if err == nil && len(args) > 2 {
		err = r.parseUnit(args[3:])
	}
	if err == nil && len(args) > 2 {
		r.end, err = integer(args[2])
	}
	return wanted, r, err
}

func bitPos(c *engine.Context, args [][]byte) error {
	wanted, r, err := parseBitPos(args[1:])
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.String)
	if err != nil || o.Kind == crdt.None {
		return replyCount(c, either(wanted == 1, -1, 0), err)
	}
	first, last := r.within(o.TextLen())
	for at, batch := range bitBatches(o, first, last, wanted == 0) {
		if rest := bytes.TrimLeft(batch, "\x00"); len(rest) > 0 {
			return replyCount(c, int(at)+8*(len(batch)-len(rest))+bits.LeadingZeros8(rest[0]), nil)
		}
		c.Session.Spend(len(batch) / crdt.BytesPerWork)
	}
	// With no end given, zeros follow the string.
	endless := wanted == 0 && len(args) < 4 && first <= last
	return replyCount(c, either(endless, int(last+1), -1), nil)
}

// bitOperation returns what lays a string over the result so far, which is as long.
func bitOperation(word []byte, sources int) (func(result, next []byte), error) {
	switch {
	case engine.Is(word, "AND"):
		return func(result, next []byte) {
			for i, b := range next {
				result[i] &= b
			}
		}, nil
	case engine.Is(word, "OR"):
		return func(result, next []byte) {
			for i, b := range next {
				result[i] |= b
			}
		}, nil
	case engine.Is(word, "XOR"):
		return func(result, next []byte) { subtle.XORBytes(result, result, next) }, nil
	case !engine.Is(word, "NOT"):
		return nil, engine.ErrSyntax
	case sources > 1:
		return nil, engine.Failf("BITOP NOT must be called with a single source key.")
	}
	return nil, nil
}

func bitOp(c *engine.Context, args [][]byte) error {
	sources := args[2:]
	combine, err := bitOperation(args[0], len(sources))
	if err != nil {
		return err
	}
	length := 0
	for _, name := range sources {
		o, err := c.Lookup(name, crdt.String)
		if err != nil {
			return err
		}
		length = max(length, o.TextLen())
	}
	c.Session.Spend(length / crdt.BytesPerWork * len(sources))
	result, next := make([]byte, length), make([]byte, length*btoi(len(sources) > 1))
	for i, name := range sources {
		o, err := c.Open(name, crdt.String)
		if err != nil {
			return err
		}
		o.ReadPadded(either(i == 0, result, next), 0)
		if i > 0 {
			combine(result, next)
		}
	}
	if engine.Is(args[0], "NOT") {
		invertBytes(result)
	}
	if length == 0 {
		c.As(engine.Deleted)
		_, err = deleteObject(c, args[1])
	} else {
		err = storePlain(c, args[1], result)
	}
	return replyCount(c, length, err)
}
