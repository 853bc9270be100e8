package rdb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
)

// Kind is the type of a value, as TYPE names it.
type Kind string

// The kinds.
const (
	String Kind = "string"
	List   Kind = "list"
	Set    Kind = "set"
	ZSet   Kind = "zset"
	Hash   Kind = "hash"
	Stream Kind = "stream"
	Module Kind = "module" // it has no parts that can be read
)

var kindOfType = [256]Kind{
	typeString: String, typeModule: Module,
	typeList: List, typeListZiplist: List, typeQuicklist: List, typeQuicklist2: List,
	typeSet: Set, typeSetIntset: Set, typeSetListpack: Set,
	typeZSetOfTexts: ZSet, typeZSet: ZSet, typeZSetZiplist: ZSet, typeZSetListpack: ZSet,
	typeHash: Hash, typeHashZipmap: Hash, typeHashZiplist: Hash, typeHashListpack: Hash,
	typeExpiringHashEarly: Hash, typeExpiringListpackEarly: Hash, typeExpiringHash: Hash, typeExpiringListpack: Hash,
	typeStream: Stream, typeStream2: Stream, typeStream3: Stream,
}

// MaxText is the longest string that is read. It is the longest that a command to Sluice can carry.
const MaxText = 64 << 20

// ErrTooLarge reports a value with a part that is too large to hold. The reader has passed over the
// rest of that value, so the next one can be read.
var ErrTooLarge = errors.New("a value is longer than 64 MiB, or a part of a stream is too large")

// Element is the text of a string, or one element of a list, a set, a sorted set or a hash.
type Element struct {
	Text     []byte // the name, for a field
	Value    []byte // of a field
	Score    float64
	Deadline int64 // of a field, in Unix milliseconds; zero means none
}

// Sink receives the parts of one value, in order. Its arguments last for the call. A stream comes as
// its entries, its history, and then each group followed by its consumers.
type Sink interface {
	Element(Element) error
	Entry(id StreamID, words [][]byte) error
	History(History) error
	Group(Group) error
	Consumer(group []byte, c Consumer) error
}

// Discard is the Sink that wants nothing.
type Discard struct{}

// Element implements Sink.
func (Discard) Element(Element) error { return nil }

// Entry implements Sink.
func (Discard) Entry(StreamID, [][]byte) error { return nil }

// History implements Sink.
func (Discard) History(History) error { return nil }

// Group implements Sink.
func (Discard) Group(Group) error { return nil }

// Consumer implements Sink.
func (Discard) Consumer([]byte, Consumer) error { return nil }

// decoder reads values.
type decoder struct {
	input
	version       int
	sink          Sink
	tooLarge      bool   // some part of the current value was
	first, second []byte // room for two strings
}

// wanted reports whether the sink may have the part that has just been read.
func (d *decoder) wanted() bool { return d.err == nil && !d.tooLarge }

// textInto reads a string, which lasts until the buffer's next use.
func (d *decoder) textInto(buffer *[]byte) []byte {
	text, fits := d.text(*buffer, MaxText)
	*buffer, d.tooLarge = text, d.tooLarge || !fits
	return text
}

// unpack reads a packed string, and has visit take one or more elements until it is used up.
func (d *decoder) unpack(how packing, visit func(*pack)) {
	const overhead = 64 << 10 // of a pack around one text of the greatest length
	packed, fits := d.text(d.first, MaxText+overhead)
	d.first, d.tooLarge = packed, d.tooLarge || !fits
	if !d.wanted() {
		return
	}
	p := openPack(how, packed)
	for p.more() && d.wanted() {
		visit(&p)
	}
	if d.wanted() && !p.whole() {
		d.damaged("a %s is malformed", how)
	}
}

func (d *decoder) emit(e Element) {
	d.tooLarge = d.tooLarge || max(len(e.Text), len(e.Value)) > MaxText
	switch {
	case !d.wanted():
	case math.IsNaN(e.Score):
		d.damaged("a score is not a number")
	case e.Deadline < 0:
		d.damaged("a field's deadline is negative")
	default:
		d.fail(d.sink.Element(e))
	}
}

// emitEach unpacks a string whose elements read turns into those of the value.
func (d *decoder) emitEach(how packing, read func(*pack) Element) {
	d.unpack(how, func(p *pack) {
		if e := read(p); p.sound() {
			d.emit(e)
		}
	})
}

func packedText(p *pack) Element   { return Element{Text: p.text()} }
func packedField(p *pack) Element  { return Element{Text: p.text(), Value: p.text()} }
func packedScored(p *pack) Element { return Element{Text: p.text(), Score: parseScore(p.text())} }
func packedExpiringField(p *pack) Element {
	return Element{Text: p.text(), Value: p.text(), Deadline: p.number()}
}

// parseScore returns NaN for a text that is no number.
func parseScore(text []byte) float64 {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return math.NaN()
	}
	return score
}

// kind fails the decoder if it does not know an encoding.
func (d *decoder) kind(encoding byte) Kind {
	kind := kindOfType[encoding]
	if kind == "" || d.version == versionValkey9 && encoding > typeExpiringHashEarly {
		d.damaged("type %d is none that Redis up to 7.4 or Valkey up to 9.1 writes", encoding)
	}
	return kind
}

// value reads one into a sink.
func (d *decoder) value(encoding byte, sink Sink) error {
	d.sink = sink
	switch encoding {
	case typeString:
		d.emit(Element{Text: d.textInto(&d.first)})
	case typeList, typeSet:
		for range d.times {
			d.emit(Element{Text: d.textInto(&d.first)})
		}
	case typeZSet, typeZSetOfTexts:
		for range d.times {
			d.emit(Element{Text: d.textInto(&d.first), Score: d.score(encoding)})
		}
	case typeHash, typeExpiringHash, typeExpiringHashEarly:
		d.fields(encoding)
	case typeQuicklist, typeQuicklist2:
		for range d.times {
			d.listNode(encoding)
		}
	case typeListZiplist:
		d.emitEach(ziplist, packedText)
	case typeSetIntset:
		d.emitEach(intset, packedText)
	case typeSetListpack:
		d.emitEach(listpack, packedText)
	case typeZSetZiplist:
		d.emitEach(ziplist, packedScored)
	case typeZSetListpack:
		d.emitEach(listpack, packedScored)
	case typeHashZipmap:
		d.emitEach(zipmap, packedField)
	case typeHashZiplist:
		d.emitEach(ziplist, packedField)
	case typeHashListpack:
		d.emitEach(listpack, packedField)
	case typeExpiringListpack:
		d.skip(8) // the earliest deadline
		d.emitEach(listpack, packedExpiringField)
	case typeExpiringListpackEarly:
		d.emitEach(listpack, packedExpiringField)
	case typeStream, typeStream2, typeStream3:
		d.stream(encoding)
	case typeModule:
		d.skipModule()
	}
	if d.err == nil && d.tooLarge {
		return ErrTooLarge
	}
	return d.err
}

func (d *decoder) score(encoding byte) float64 {
	if encoding == typeZSet {
		return math.Float64frombits(uint64(d.littleEndian(8)))
	}
	switch size := d.byte(); size {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		d.second = d.take(d.second[:0], uint64(size))
		return parseScore(d.second)
	}
}

// fields reads a hash that is not packed. Redis writes a deadline before its field, as one more than
// its distance from the earliest, or zero. Valkey writes it after the value, or -1.
func (d *decoder) fields(encoding byte) {
	earliest := int64(1)
	if encoding == typeExpiringHash {
		earliest = d.littleEndian(8)
	}
	valkey := encoding != typeHash && d.version == versionValkey9
	for range d.times {
		var e Element
		if encoding != typeHash && !valkey {
			if distance := int64(d.length()); distance != 0 {
				e.Deadline = earliest + distance - 1
			}
		}
		e.Text, e.Value = d.textInto(&d.first), d.textInto(&d.second)
		if valkey {
			if deadline := d.littleEndian(8); deadline != -1 {
				e.Deadline = cmp.Or(deadline, 1)
			}
		}
		d.emit(e)
	}
}

func (d *decoder) listNode(encoding byte) {
	const plain, packed = 1, 2
	if encoding == typeQuicklist {
		d.emitEach(ziplist, packedText)
		return
	}
	switch container := d.length(); container {
	case plain:
		d.emit(Element{Text: d.textInto(&d.first)})
	case packed:
		d.emitEach(listpack, packedText)
	default:
		d.damaged("a part of a list has the unknown form %d", container)
	}
}

// skipModule passes over a module's id and its data, in which each item says what it is.
func (d *decoder) skipModule() {
	const end, signedItem, unsignedItem, floatItem, doubleItem, textItem = 0, 1, 2, 3, 4, 5
	d.length()
	for item := d.length(); item != end; item = d.length() {
		switch item {
		case signedItem, unsignedItem:
			d.length()
		case floatItem:
			d.skip(4)
		case doubleItem:
			d.skip(8)
		case textItem:
			d.text(nil, 0)
		default:
			d.damaged("a module's data has an item of the unknown form %d", item)
		}
	}
}

// Payload is what DUMP has made of one value.
type Payload struct {
	Kind    Kind
	body    []byte
	version int
}

// KindOfPayload returns what one claims to hold, without checking it.
func KindOfPayload(dump []byte) Kind {
	if len(dump) == 0 {
		return ""
	}
	return kindOfType[dump[0]]
}

// OpenPayload checks the end of one, and fails with ErrChecksum if that is wrong.
func OpenPayload(dump []byte) (Payload, error) {
	body, err := Unseal(dump)
	if err != nil {
		return Payload{}, err
	}
	version := int(binary.LittleEndian.Uint16(dump[len(body):]))
	if version > versionRedis74 && version != versionValkey9 {
		return Payload{}, ErrChecksum
	}
	d := decoder{input: input{window: body}, version: version}
	return Payload{d.kind(d.byte()), body, version}, d.err
}

// Read gives the value to a sink. It may be called again.
func (p Payload) Read(sink Sink) error {
	d := decoder{input: input{window: p.body}, version: p.version}
	return d.value(d.byte(), sink)
}
