package rdb

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// StreamID names an entry of a stream.
type StreamID struct{ Ms, Seq uint64 }

func (id StreamID) compare(o StreamID) int {
	return cmp.Or(cmp.Compare(id.Ms, o.Ms), cmp.Compare(id.Seq, o.Seq))
}

func (id StreamID) appendRaw(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Ms), id.Seq)
}

// History is what a stream knows of all the entries that it has had.
type History struct {
	Last, MaxDeleted StreamID
	Added            uint64
}

// Group is a consumer group.
type Group struct {
	Name []byte
	Last StreamID // that it has delivered
	Read int64    // entries, or -1 if that is unknown
}

// Consumer is one reader of a Group.
type Consumer struct {
	Name     []byte
	SeenMs   int64
	ActiveMs int64     // when it last got an entry, or -1. Before Redis 7.2 it is taken to be SeenMs
	Pending  []Pending // by id
}

// Pending is an entry that has been delivered, and not acknowledged.
type Pending struct {
	ID                      StreamID
	DeliveredMs, Deliveries int64
}

const (
	// The flags of an entry.
	entryDeleted       = 1
	entryHasSameFields = 2 // as its block names at its start

	// maxWords bounds the fields and values of an entry, as a command does.
	maxWords = 999_000
	// maxPending bounds those of one group. They are held until their consumers come, at 33 bytes each.
	maxPending = 4 << 20
)

func (d *decoder) streamID() StreamID    { return StreamID{d.length(), d.length()} }
func (d *decoder) rawStreamID() StreamID { return StreamID{d.bigEndian(8), d.bigEndian(8)} }

// entryCount is the entries of a stream so far.
type entryCount struct {
	n          uint64
	first, top StreamID
}

// readUpTo works out how many entries a group has read, as Redis does for a stream from before Redis 7, which
// kept no such count. It goes by the group's last id and the stream's, and returns -1 if they do not tell.
func (c entryCount) readUpTo(delivered, last StreamID) int64 {
	switch {
	case c.n == 0 || delivered == last:
		return int64(c.n)
	case delivered.compare(c.first) < 0:
		return 0
	case delivered == c.first:
		return 1
	}
	return -1
}

func (d *decoder) stream(encoding byte) {
	var seen entryCount
	for range d.times {
		raw := d.textInto(&d.second)
		if len(raw) != 16 {
			d.damaged("a block of a stream has no id")
			return
		}
		base := StreamID{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])}
		d.unpack(listpack, func(p *pack) { d.block(p, base, &seen) })
	}
	length, h := d.length(), History{Last: d.streamID()}
	if encoding != typeStream {
		d.streamID() // of the first entry
		h.MaxDeleted, h.Added = d.streamID(), d.length()
	}
	h.Added = max(h.Added, length)
	if d.wanted() && (length != seen.n || h.Last.compare(seen.top) < 0 || h.Added > math.MaxInt64) {
		d.damaged("a stream's length or last id does not agree with its entries")
	}
	if d.wanted() {
		d.fail(d.sink.History(h))
	}
	for range d.times {
		d.group(encoding, seen, h.Last)
	}
}

// block reads some entries, whose ids are given as distances from a base.
func (d *decoder) block(p *pack, base StreamID, seen *entryCount) {
	p.number() // the entries that are live
	p.number() // and those that are deleted
	var shared, words [][]byte
	for n := p.number(); n > 0 && p.sound() && len(shared) <= maxWords; n-- {
		shared = append(shared, p.text())
	}
	p.number() // a zero
	for p.more() && d.wanted() {
		flags, id := p.number(), StreamID{base.Ms + uint64(p.number()), base.Seq + uint64(p.number())}
		words = words[:0]
		if flags&entryHasSameFields != 0 {
			for _, field := range shared {
				words = append(words, field, p.text())
			}
		} else {
			for n := p.number(); n > 0 && p.sound() && len(words) <= maxWords; n-- {
				words = append(words, p.text(), p.text())
			}
		}
		p.number() // the elements of this entry, for walking backwards
		switch {
		case max(len(shared), len(words)) > maxWords || slices.ContainsFunc(words, func(word []byte) bool { return len(word) > MaxText }):
			d.tooLarge = true
		case !p.sound() || flags&entryDeleted != 0:
		case len(words) == 0 || id.compare(seen.top) <= 0:
			d.damaged("an entry of a stream is empty or out of order")
		default:
			*seen = entryCount{n: seen.n + 1, first: cmp.Or(seen.first, id), top: id} // no entry has the zero id
			d.fail(d.sink.Entry(id, words))
		}
	}
}

// group reads a group's pending entries, and then its consumers, which name their own by id.
func (d *decoder) group(encoding byte, seen entryCount, last StreamID) {
	g := Group{Name: d.textInto(&d.second), Last: d.streamID()}
	if encoding == typeStream {
		g.Read = seen.readUpTo(g.Last, last)
	} else {
		g.Read = max(int64(d.length()), -1)
	}
	if d.wanted() {
		d.fail(d.sink.Group(g))
	}
	var pending []Pending
	for range d.times {
		p := Pending{d.rawStreamID(), max(d.littleEndian(8), 0), int64(min(d.length(), math.MaxInt64))}
		d.tooLarge = d.tooLarge || len(pending) == maxPending
		if d.wanted() {
			pending = append(pending, p)
		}
	}
	owned := make([]bool, len(pending))
	for range d.times {
		c := Consumer{Name: d.textInto(&d.first), SeenMs: max(d.littleEndian(8), 0)}
		c.ActiveMs = c.SeenMs
		if encoding == typeStream3 {
			c.ActiveMs = max(d.littleEndian(8), -1)
		}
		for range d.times {
			i, found := slices.BinarySearchFunc(pending, d.rawStreamID(), func(p Pending, id StreamID) int { return p.ID.compare(id) })
			if found && !owned[i] {
				c.Pending, owned[i] = append(c.Pending, pending[i]), true
			} else if d.wanted() {
				d.damaged("a consumer has an entry that is not pending in its group")
			}
		}
		if d.wanted() {
			d.fail(d.sink.Consumer(g.Name, c))
		}
	}
	if d.wanted() && slices.Contains(owned, false) {
		d.damaged("a pending entry has no consumer")
	}
}
