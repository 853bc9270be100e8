package crdt

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/codec"
)

// The flags of a mutation.
const (
	adds     = 1 << iota // it adds one entry to its member's cell
	anywhere             // the dots it removes may lie in any cell of the key, not only that one
)

// mutation is the one kind of write: in one key, remove some dots, and perhaps
// add an entry.
//
//	flags, member, removed dots, payload (if it adds)
type mutation struct {
	flags   byte
	member  []byte
	removes []byte
	payload []byte
}

func readMutation(r *codec.Reader) mutation {
	m := mutation{flags: r.Byte(), member: r.Bytes(), removes: r.Bytes()}
	if m.flags&^(adds|anywhere) != 0 {
		r.Fail()
	}
	if m.flags&adds != 0 {
		m.payload = r.Bytes()
	}
	return m
}

// Change collects the mutations that one command makes to one key. It keeps
// its buffers from one use to the next.
type Change struct {
	first Dot
	count uint64
	body  []byte

	dots    []Dot // to be removed by the next mutation
	scratch []byte
}

// Reset empties c. Its first mutation will take the dot first.
func (c *Change) Reset(first Dot) {
	const keep = 64 << 10
	if cap(c.body) > keep || cap(c.scratch) > keep || cap(c.dots) > keep {
		*c = Change{}
	}
	c.first, c.count, c.body = first, 0, c.body[:0]
}

// Edit returns the collected mutations as an edit of the key id. It lasts
// until the next Reset.
func (c *Change) Edit(id KeyID) Edit {
	return Edit{Key: id, First: c.first, Count: c.count, body: c.body}
}

// next returns the dot that the next mutation takes.
func (c *Change) next() Dot { return Dot{c.first.Origin, c.first.Seq + c.count} }

// doom names the entries of a cell for removal by the next mutation.
func (c *Change) doom(seen cell) {
	for e := range seen.entries {
		c.dots = append(c.dots, e.Dot)
	}
}

func (c *Change) mutate(flags byte, member, payload []byte) {
	c.body = append(codec.AppendBytes(append(c.body, flags), member), 0)
	start := len(c.body)
	c.body = fixLength(appendDotSet(c.body, c.dots), start)
	if flags&adds != 0 {
		c.body = codec.AppendBytes(c.body, payload)
	}
	c.dots = c.dots[:0]
	c.count++
}

// set replaces what k has in the cell of member.
func (c *Change) set(k *Key, member, payload []byte) {
	c.doom(k.cell(member))
	c.mutate(adds, member, payload)
}

// remove empties a cell.
func (c *Change) remove(seen cell) {
	if seen != nil {
		c.doom(seen)
		c.mutate(0, seen.member(), nil)
	}
}

// removeRange empties the cells with members in [from, to); a nil to is the
// end. A few cells go one by one, which costs replicas nothing for the rest of
// the key. Many go as one set of dots, which is far shorter but makes each
// replica read the whole key.
func (c *Change) removeRange(k *Key, from, to []byte) {
	var cells []cell
	memberBytes := 0
	k.ascend(from, func(seen cell) bool {
		if to != nil && bytes.Compare(seen.member(), to) >= 0 {
			return false
		}
		cells, memberBytes = append(cells, seen), memberBytes+len(seen.member())
		return true
	})
	if len(cells) == 0 {
		return
	}
	if len(cells)*8 < k.countFrom(nil) && memberBytes < 16<<20 {
		for _, seen := range cells {
			c.remove(seen)
		}
		return
	}
	for _, seen := range cells {
		c.doom(seen)
	}
	c.mutate(anywhere, nil, nil)
}
