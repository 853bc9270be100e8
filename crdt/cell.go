package crdt

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Entry is one surviving write: where in its key it lies, which mutation made
// it, and what it says.
type Entry struct {
	Member  []byte
	Dot     Dot
	Payload []byte
}

// Append encodes e.
func (e Entry) Append(dst []byte) []byte {
	return codec.AppendBytes(e.Dot.append(codec.AppendBytes(dst, e.Member)), e.Payload)
}

// ReadEntry decodes what Append wrote.
func ReadEntry(r *codec.Reader) Entry { return Entry{r.Bytes(), readDot(r), r.Bytes()} }

// bookkeeping is the lowest first byte of a member that does not make its key
// exist. Such members sort last, so a key's first cell tells whether it does.
const bookkeeping = 0x80

// cell is the encoded entries of one member:
//
//	member, then (dot, payload) in dot order, each of the two length-prefixed
//
// A cell is never changed in place, so copies of a key can share it.
type cell []byte

// cutCell splits the first cell off a run of them.
func cutCell(packed []byte) (first cell, member, rest []byte) {
	if memberEnd := 1 + int(packed[0]); memberEnd <= 0x80 && memberEnd < len(packed) && packed[memberEnd] < 0x80 { // both lengths take one byte
		end := memberEnd + 1 + int(packed[memberEnd])
		return cell(packed[:end:end]), packed[1:memberEnd:memberEnd], packed[end:]
	}
	r := codec.NewReader(packed)
	member = r.Bytes()
	r.Bytes()
	n := len(packed) - r.Len()
	return cell(packed[:n:n]), member, packed[n:]
}

func (c cell) member() []byte {
	if len(c) > 0 && c[0] < 0x80 { // the common case, and the hot path of every search
		return c[1 : 1+c[0]]
	}
	n, size := binary.Uvarint(c)
	return c[size : size+int(n)]
}

func (c cell) isData() bool { return isData(c.member()) }

func isData(member []byte) bool { return len(member) == 0 || member[0] < bookkeeping }

// entries yields the cell's entries. A nil cell has none.
func (c cell) entries(yield func(Entry) bool) {
	outer := codec.NewReader(c)
	member := outer.Bytes()
	for r := codec.NewReader(outer.Bytes()); r.More(); {
		if !yield(Entry{member, readDot(&r), r.Bytes()}) {
			return
		}
	}
}

func (c cell) hasEntryOf(origin Origin) bool {
	for e := range c.entries {
		if e.Dot.Origin == origin {
			return true
		}
	}
	return false
}

// Journal hears of each entry that a key gains or loses by an edit in place, so that the
// edit can be undone. The slices in an Entry last only for the call.
type Journal interface {
	Added(Entry)
	Removed(Entry)
}

// cellEdit is what happens to one cell. Both parts are idempotent, which is
// what lets recovery replay the log over rows that are ahead of it.
type cellEdit struct {
	entry   Entry // names the cell, and is added if adds is set
	adds    bool
	removes dotSet
	doomed  func(Dot) bool // removes more; may be nil
	journal Journal        // may be nil
}

// appendEdited appends c as the edit leaves it, or nothing if that is empty.
func appendEdited(dst []byte, c cell, edit cellEdit) []byte {
	start := len(dst)
	dst = append(codec.AppendBytes(dst, edit.entry.Member), 0)
	body := len(dst)
	add, adding := edit.entry, edit.adds
	for e := range c.entries {
		if adding && add.Dot.Compare(e.Dot) <= 0 {
			if add.Dot != e.Dot {
				dst = appendAdded(dst, add, edit.journal)
			}
			adding = false
		}
		if !edit.removes.has(e.Dot) && (edit.doomed == nil || !edit.doomed(e.Dot)) {
			dst = codec.AppendBytes(e.Dot.append(dst), e.Payload)
		} else if edit.journal != nil {
			edit.journal.Removed(e)
		}
	}
	if adding {
		dst = appendAdded(dst, add, edit.journal)
	}
	if len(dst) == body {
		return dst[:start]
	}
	return fixLength(dst, body)
}

func appendAdded(dst []byte, e Entry, journal Journal) []byte {
	if journal != nil {
		journal.Added(e)
	}
	return codec.AppendBytes(e.Dot.append(dst), e.Payload)
}

// fixLength fills in the length of dst[body:], for which one byte was kept.
func fixLength(dst []byte, body int) []byte {
	size := len(dst) - body
	if size < 0x80 {
		dst[body-1] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(size))
	dst = append(dst, length[:n-1]...)
	copy(dst[body+n-1:], dst[body:body+size])
	copy(dst[body-1:], length[:n])
	return dst
}
