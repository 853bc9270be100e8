package rdb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
)

// Format says which servers can load what is written. They differ in how fields expire, and see ErrDisputed.
type Format string

// The formats.
const (
	Common  Format = ""          // Redis from 7.0 on, and every Valkey. No field can expire
	Redis70 Format = "redis-7.0" // no field can expire
	Redis74 Format = "redis-7.4"
	Valkey9 Format = "valkey-9"
)

// Known reports whether f is one of the formats.
func (f Format) Known() bool { return f == Common || f == Redis70 || f.HasFieldExpiry() }

// HasFieldExpiry reports whether the format can say when a field expires.
func (f Format) HasFieldExpiry() bool { return f == Redis74 || f == Valkey9 }

// ErrDisputed refuses a stream that the format Common cannot hold.
var ErrDisputed = errors.New("it has a text of a length that Redis and Valkey write differently")

const (
	flushBytes = 256 << 10
	// A block of a stream ends as Redis's do by default.
	blockEntries, blockBytes = 100, 4 << 10
)

// Writer writes a file, or a payload. After a failure it does nothing, and Err tells why.
type Writer struct {
	format  Format
	to      io.Writer // nil for a payload
	limit   int       // of a payload
	buffer  []byte
	sum     uint64
	version int // the least that a payload needs
	db      int
	name    []byte // of the key that Key has begun
	err     error
}

// NewWriter begins a file. Each key is a call of Key and one that writes its value, and Close ends it.
func NewWriter(to io.Writer, format Format) *Writer {
	header := fmt.Sprintf("REDIS%04d", versionRedis70)
	switch format {
	case Redis74:
		header = fmt.Sprintf("REDIS%04d", versionRedis74)
	case Valkey9:
		header = fmt.Sprintf("VALKEY%03d", versionValkey9)
	case Common, Redis70:
	}
	return &Writer{format: format, to: to, buffer: []byte(header), db: -1}
}

// ErrLongPayload reports a payload that has passed its limit.
var ErrLongPayload = errors.New("the payload is too long")

// Dump returns the payload of the one value that write writes. It claims the earliest
// version that can hold the value, so that as many servers as possible take it.
func Dump(format Format, limit int, write func(*Writer)) ([]byte, error) {
	w := Writer{format: format, limit: limit, version: versionRedis5}
	write(&w)
	if !w.spill() {
		return nil, w.err
	}
	return seal(w.buffer, w.version), nil
}

// Err returns the first failure.
func (w *Writer) Err() error { return w.err }

func (w *Writer) fail(err error) { w.err = cmp.Or(w.err, err) }

// spill keeps the buffer short, and reports whether writing can go on.
func (w *Writer) spill() bool {
	if w.to == nil && len(w.buffer) > w.limit {
		w.fail(ErrLongPayload)
	} else if w.to != nil && len(w.buffer) >= flushBytes {
		w.flush()
	}
	return w.err == nil
}

func (w *Writer) flush() {
	if w.err == nil {
		w.sum = addToSum(w.sum, w.buffer)
		_, w.err = w.to.Write(w.buffer)
	}
	w.buffer = w.buffer[:0]
}

// Close ends a file.
func (w *Writer) Close() error {
	w.buffer = append(w.buffer, tagEnd)
	w.uint64(addToSum(w.sum, w.buffer))
	w.flush()
	return w.err
}

func (w *Writer) length(n uint64) { w.buffer = appendLength(w.buffer, n) }
func (w *Writer) uint64(n uint64) { w.buffer = binary.LittleEndian.AppendUint64(w.buffer, n) }

func (w *Writer) text(text []byte) {
	w.buffer = AppendString(w.buffer, text)
	w.spill()
}

// Library writes the code of one.
func (w *Writer) Library(code []byte) {
	w.buffer = append(w.buffer, FunctionTag)
	w.text(code)
}

// Key comes before a value in a file. A deadline of zero means none.
func (w *Writer) Key(db int, name []byte, deadline int64) {
	if db != w.db {
		w.buffer, w.db = appendLength(append(w.buffer, tagDatabase), uint64(db)), db
	}
	if deadline != 0 {
		w.buffer = append(w.buffer, tagDeadlineMs)
		w.uint64(uint64(deadline))
	}
	w.name = name
}

func (w *Writer) begin(encoding byte, version int) {
	w.buffer, w.version = append(w.buffer, encoding), max(w.version, version)
	if w.to != nil {
		w.text(w.name)
	}
}

// String writes a value of that kind.
func (w *Writer) String(text []byte) {
	w.begin(typeString, versionRedis5)
	w.text(text)
}

// Collection writes a list, a set, a sorted set or a hash of n elements. earliest is the first
// deadline of a hash's fields. If it is zero, or the format has no expiry of fields, no deadline is written.
func (w *Writer) Collection(kind Kind, n int, earliest int64, elements iter.Seq[Element]) {
	expiry := w.format
	if earliest == 0 {
		expiry = Common
	}
	switch {
	case expiry == Redis74:
		w.begin(typeExpiringHash, versionRedis74)
		w.uint64(uint64(earliest))
	case expiry == Valkey9:
		w.begin(typeExpiringHashEarly, versionValkey9)
	case kind == Hash:
		w.begin(typeHash, versionRedis5)
	case kind == ZSet:
		w.begin(typeZSet, versionRedis5)
	case kind == Set:
		w.begin(typeSet, versionRedis5)
	default:
		w.begin(typeList, versionRedis5)
	}
	w.length(uint64(n))
	for e := range elements {
		if expiry == Redis74 {
			w.length(uint64(max(e.Deadline-earliest+1, 0)))
		}
		w.text(e.Text)
		if kind == Hash {
			w.text(e.Value)
		}
		if kind == ZSet {
			w.uint64(math.Float64bits(e.Score))
		}
		if expiry == Valkey9 {
			w.uint64(uint64(cmp.Or(e.Deadline, -1)))
		}
		n--
		if w.err != nil {
			return
		}
	}
	if n != 0 {
		w.fail(fmt.Errorf("a %s does not have as many elements as it counts", kind))
	}
}

// Entries yields those of a stream, each with its fields and values. It can be run twice.
type Entries = iter.Seq2[StreamID, [][]byte]

// hasActiveTimes reports whether a consumer's ActiveMs is written. A payload for Redis does without it, so that Redis 7.0 takes it.
func (w *Writer) hasActiveTimes() bool {
	return w.format == Valkey9 || w.format == Redis74 && w.to != nil
}

// Stream writes one, up to its groups. So many calls of Group follow.
func (w *Writer) Stream(entries Entries, h History, groups int) {
	if w.hasActiveTimes() {
		w.begin(typeStream3, versionRedis72)
	} else {
		w.begin(typeStream2, versionRedis70)
	}
	var blocks, length uint64
	var first StreamID
	var fill blockFill
	for id, words := range entries {
		if length == 0 {
			first = id
		}
		if fill.begins(words) {
			blocks++
		}
		length++
	}
	w.length(blocks)
	w.blocks(entries)
	for _, n := range []uint64{length, h.Last.Ms, h.Last.Seq, first.Ms, first.Seq, h.MaxDeleted.Ms, h.MaxDeleted.Seq, h.Added, uint64(groups)} {
		w.length(n)
	}
}

// blockFill cuts a stream's entries into blocks.
type blockFill struct{ entries, bytes int }

// begins counts an entry, and reports whether it is the first of a block.
func (f *blockFill) begins(words [][]byte) bool {
	size := 0
	for _, word := range words {
		size += len(word)
	}
	if f.entries == blockEntries || f.bytes+size > blockBytes {
		*f = blockFill{}
	}
	f.entries, f.bytes = f.entries+1, f.bytes+size
	return f.entries == 1
}

func (w *Writer) blocks(entries Entries) {
	var fill blockFill
	var b block
	for id, words := range entries {
		if fill.begins(words) {
			b.writeTo(w)
			b = block{base: id, entries: listpackWriter{valkey: w.format == Valkey9}}
			for i := 0; i < len(words); i += 2 {
				b.fields = append(b.fields, bytes.Clone(words[i]))
			}
		}
		if w.err != nil {
			return
		}
		b.add(id, words)
	}
	b.writeTo(w)
}

// block is some entries of a stream. Those with the same fields as the first leave them out.
type block struct {
	base    StreamID
	fields  [][]byte
	count   int64
	entries listpackWriter
}

func (b *block) add(id StreamID, words [][]byte) {
	same := len(words) == 2*len(b.fields)
	for i := 0; same && i < len(b.fields); i++ {
		same = bytes.Equal(words[2*i], b.fields[i])
	}
	p, start := &b.entries, b.entries.count
	if same {
		p.number(entryHasSameFields)
	} else {
		p.number(0)
	}
	p.number(int64(id.Ms - b.base.Ms))
	p.number(int64(id.Seq - b.base.Seq))
	if !same {
		p.number(int64(len(words) / 2))
	}
	for i, word := range words {
		if !same || i%2 == 1 {
			p.text(word)
		}
	}
	p.number(int64(p.count - start))
	b.count++
}

func (b *block) writeTo(w *Writer) {
	if b.count == 0 {
		return
	}
	head := listpackWriter{valkey: b.entries.valkey}
	head.number(b.count)
	head.number(0) // none is deleted
	head.number(int64(len(b.fields)))
	for _, field := range b.fields {
		head.text(field)
	}
	head.number(0)
	if w.format == Common && (head.disputed || b.entries.disputed) {
		w.fail(ErrDisputed)
	}
	w.text(b.base.appendRaw(nil))
	w.text(joinListpack(&head, &b.entries))
}

// Group writes one of a stream's groups.
func (w *Writer) Group(g Group, consumers []Consumer) {
	var pending []Pending
	for _, c := range consumers {
		pending = append(pending, c.Pending...)
	}
	slices.SortFunc(pending, func(a, b Pending) int { return a.ID.compare(b.ID) })
	w.text(g.Name)
	for _, n := range []uint64{g.Last.Ms, g.Last.Seq, uint64(g.Read), uint64(len(pending))} {
		w.length(n)
	}
	for i := 0; i < len(pending) && w.spill(); i++ {
		w.buffer = pending[i].ID.appendRaw(w.buffer)
		w.uint64(uint64(pending[i].DeliveredMs))
		w.length(uint64(pending[i].Deliveries))
	}
	w.length(uint64(len(consumers)))
	for _, c := range consumers {
		w.text(c.Name)
		w.uint64(uint64(c.SeenMs))
		if w.hasActiveTimes() {
			w.uint64(uint64(c.ActiveMs))
		}
		w.length(uint64(len(c.Pending)))
		for i := 0; i < len(c.Pending) && w.spill(); i++ {
			w.buffer = c.Pending[i].ID.appendRaw(w.buffer)
		}
	}
}
