package crdt

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/sluicedb/sluice/internal/codec"
)

// The flags of a mutation.
const (
	adds     = 1 << iota // it adds one entry to its member's cell
	anywhere             // the dots it removes may lie in any cell of the key, not only that one
	inRange              // they lie in the cells from its member up to its payload; level 2 brings this
	everyKey             // they lie in any key of the database; see Wipe
)

// mutation is the one kind of write: in one key, remove some dots, and perhaps
// add an entry.
//
//	flags, member, removed dots, payload (if it adds, or is of a range)
type mutation struct {
	flags   byte
	member  []byte
	removes []byte
	payload []byte
}

func readMutation(r *codec.Reader) mutation {
	m := mutation{flags: r.Byte(), member: r.Bytes(), removes: r.Bytes()}
	if m.flags&(adds|inRange) != 0 {
		m.payload = r.Bytes()
	}
	return m
}

// check fails if this release does not know what the mutation means.
func (m mutation) check() error {
	if m.flags&^(adds|anywhere) != 0 && m.flags != inRange && m.flags != everyKey {
		return fmt.Errorf("a mutation with the flags %#x is %w", m.flags, ErrUnknown)
	}
	if m.flags&^adds != 0 && !readDotSet(nil, m.removes).sorted() || m.flags == inRange && bytes.Compare(m.member, m.payload) >= 0 {
		return codec.ErrMalformed
	}
	return CheckMember(m.member)
}

// Change collects the mutations that one command makes to one key. It keeps
// its buffers from one use to the next.
type Change struct {
	// Level2 allows what cluster level 2 brings: removal of a range, and strings in pieces. It outlasts Reset.
	Level2 bool
	// Secluded says that no other replica has been given any mutation of this origin. It outlasts Reset too.
	Secluded bool
	// Generation says which of its origin's runs a step extends; see Change.runMember. It outlasts Reset too.
	Generation uint64

	first Dot
	count uint64
	body  []byte

	dots    []Dot // to be removed by the next mutation
	scratch []byte
	member  []byte
	quiet   bool
	clock   Time // of the last value; it outlasts Reset
}

// Reset empties c. Its first mutation will take the dot first.
func (c *Change) Reset(first Dot) {
	const keep = 64 << 10
	if cap(c.body) > keep || cap(c.scratch) > keep || cap(c.member) > keep || cap(c.dots) > keep {
		*c = Change{Level2: c.Level2, Secluded: c.Secluded, Generation: c.Generation, clock: c.clock}
	}
	c.first, c.count, c.body, c.quiet = first, 0, c.body[:0], false
}

// Edit returns the collected mutations as an edit of the key id. It lasts
// until the next Reset.
func (c *Change) Edit(id KeyID) Edit {
	return Edit{Key: id, First: c.first, Count: c.count, Quiet: c.quiet, body: c.body}
}

// next returns the dot that the next mutation takes.
func (c *Change) next() Dot { return Dot{c.first.Origin, c.first.Seq + c.count} }

// stamp returns a time no earlier than now, and later than the last unless the clock has been set back.
func (c *Change) stamp(now Time) Time {
	const setBack = 1000 * timeFraction
	if c.clock >= now && c.clock-now < setBack {
		now = c.clock + 1
	}
	c.clock = now
	return now
}

// doom names the entries of a cell for removal by the next mutation.
func (c *Change) doom(seen cell) {
	for e := range seen.entries {
		c.dots = append(c.dots, e.Dot)
	}
}

func (c *Change) mutate(flags byte, member, payload []byte) {
	c.start(flags, member)
	if flags&adds != 0 {
		c.body = codec.AppendLongBytes(c.body, payload)
	}
}

// add is a mutation whose payload comes in two parts, which spares a long one a copy.
func (c *Change) add(member, head, tail []byte) {
	c.start(adds, member)
	c.body = codec.AppendLong(append(binary.AppendUvarint(c.body, uint64(len(head)+len(tail))), head...), tail)
}

func (c *Change) start(flags byte, member []byte) {
	const usual = 256 // bytes beside the member, so that it is as a rule not append that grows a long body
	c.body = append(codec.AppendBytes(append(codec.Grow(c.body, len(member)+usual), flags), member), 0)
	start := len(c.body)
	c.body = fixLength(appendDotSet(c.body, c.dots), start)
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

// removeAll empties a key. For a large one it takes constant time, and makes one short mutation.
func (c *Change) removeAll(k *Key) {
	if k.tree == nil || k.Empty() {
		c.removeEach(k, nil, nil)
		return
	}
	c.removeSeen(k, anywhere, nil)
}

// removeSeen begins a removal by vector from a large key.
//
// That mutation names every dot up to the latest of each origin that the key has held. Most
// of those are of other keys, but a mutation only ever acts on its own. And a replica has all
// of an origin's mutations up to its latest, so the dots are exactly those that it has seen here.
func (c *Change) removeSeen(k *Key, flags byte, member []byte) {
	c.body = codec.AppendBytes(codec.AppendBytes(append(c.body, flags), member), covered(k.index.dots.latest()).append(nil))
	c.count++
}

// Empty reports whether c holds no mutation.
func (c *Change) Empty() bool { return c.count == 0 }

// Quiet reports whether clients will see no change.
func (c *Change) Quiet() bool { return c.quiet || c.count == 0 }

// Origin returns that of the mutations.
func (c *Change) Origin() Origin { return c.first.Origin }

// removeRange empties the cells with members in [from, to). More than a few take one short mutation.
func (c *Change) removeRange(k *Key, from, to []byte) {
	const few = 4
	if !c.Level2 || k.tree == nil || k.countFrom(from)-k.countFrom(to) <= few {
		c.removeEach(k, from, to)
		return
	}
	c.removeSeen(k, inRange, from)
	c.body = codec.AppendBytes(c.body, to)
}

// removeEach is removeRange by naming each dot. A nil to is the end.
func (c *Change) removeEach(k *Key, from, to []byte) {
	var cells []cell
	k.ascend(from, func(seen cell) bool {
		if to != nil && bytes.Compare(seen.member(), to) >= 0 {
			return false
		}
		cells = append(cells, seen)
		return true
	})
	c.removeCells(k, cells)
}

// removeCells takes a few cells one by one, which costs replicas nothing for the
// rest of the key. Many go as one set of dots, which is far shorter but makes each
// replica read the whole key.
func (c *Change) removeCells(k *Key, cells []cell) {
	if len(cells) == 0 {
		return
	}
	memberBytes := 0
	for _, seen := range cells {
		memberBytes += len(seen.member())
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
