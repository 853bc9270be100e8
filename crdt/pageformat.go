package crdt

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

// Page is one node of a large key, as storage sees it. Encoded, it is
//
//	flags, number of cells, and for each: its number (8) unless the member gives that,
//	the cell with its length, and in an inner page the child's id and size
type Page struct {
	ID      PageID
	node    *node
	ofRanks bool
}

// The flags of a page.
const (
	innerPage = 1 << iota
	ranksPage
)

// probe returns a place in the order that lies within the page.
func (p Page) probe() (number uint64, member []byte) {
	last := p.node.len() - 1
	if last < 0 || len(p.node.cell(last)) == 0 {
		return 0, nil
	}
	return p.node.numbers[last], p.node.cell(last).member()
}

// Packed returns the entries of a page as a packed key. Only the leaves of the first tree have any.
func (p Page) Packed() (packed []byte) {
	for i := 0; i < p.node.len() && p.node.links == nil && !p.ofRanks; i++ {
		packed = append(packed, p.node.cell(i)...)
	}
	return packed
}

// Append encodes p.
func (p Page) Append(dst []byte) []byte {
	n := p.node
	flags := byte(count(n.links != nil)*innerPage | count(p.ofRanks)*ranksPage)
	dst = binary.AppendUvarint(append(slices.Grow(dst, n.footprint()), flags), uint64(n.len()))
	for i, number := range n.numbers {
		if flags != 0 {
			dst = binary.BigEndian.AppendUint64(dst, number)
		}
		dst = codec.AppendBytes(dst, n.cell(i))
		if n.links != nil {
			dst = n.links[i].append(dst)
		}
	}
	return dst
}

// DecodePage decodes what Append wrote. The page may alias b.
func DecodePage(id PageID, b []byte) (Page, error) {
	r := codec.NewReader(b)
	flags, cells := r.Byte(), r.Count(1)
	if flags&^(innerPage|ranksPage) != 0 || cells > 2*fanout {
		return Page{}, codec.ErrMalformed
	}
	n := &node{page: page{numbers: make([]uint64, cells), places: make([]place, 0, cells)}}
	var all [2 * fanout]cell
	inArena := 0
	for i := range cells {
		if flags != 0 {
			n.numbers[i] = r.Uint64()
		}
		all[i] = r.Bytes()
		if flags == 0 {
			member := codec.NewReader(all[i])
			n.numbers[i] = lead(member.Bytes())
		}
		if flags&innerPage != 0 {
			n.links = append(n.links, readLink(&r))
		}
		inArena += len(all[i]) * count(len(all[i]) <= longCell)
	}
	n.arena = make([]byte, 0, inArena)
	for _, c := range all[:cells] {
		n.places = append(n.places, n.share(c))
	}
	return Page{ID: id, node: n, ofRanks: flags&ranksPage != 0}, r.End()
}

func (l *link) append(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(l.id)), uint64(l.size))
}

func readLink(r *codec.Reader) link { return link{id: PageID(r.Uvarint()), size: int(r.Uvarint())} }

// AppendRoot encodes what a large key is beside its pages: the last id, the
// number of trees, the root and the height of each, and the index.
func (k *Key) AppendRoot(dst []byte) []byte {
	trees := k.trees()
	dst = append(binary.AppendUvarint(dst, uint64(k.tree.last)), byte(len(trees)))
	for _, t := range trees {
		dst = append(t.root.append(dst), byte(t.height))
	}
	return k.index.append(dst)
}

// DecodeRoot returns the key that AppendRoot encoded, with none of its pages in memory.
func DecodeRoot(b []byte, pager Pager) (*Key, error) {
	r := codec.NewReader(bytes.Clone(b))
	last, count := PageID(r.Uvarint()), r.Byte()
	if count < 1 || count > 2 {
		return nil, codec.ErrMalformed
	}
	p := &paging{pager: pager, last: last, shared: last, sealed: last, absent: int(count)}
	var trees [2]*tree
	for i := range count {
		trees[i] = &tree{paging: p, root: readLink(&r), height: int(r.Byte())}
	}
	k := &Key{tree: trees[0], index: readIndex(&r)}
	k.index.ranks = trees[1]
	return k, r.End()
}

// append stores the kinds with their number, so that a later release can add one.
func (x *index) append(dst []byte) []byte {
	dst = append(dst, byte(kindLimit))
	for _, n := range slices.Concat(x.cells[:], x.slots[:], []int{x.runs, x.baselines, x.spent, x.longest, count(x.manyWriters)},
		[]int{x.fieldExpiries, x.strayExpiries, x.expiring, x.total, len(x.marks)}) {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	for _, m := range x.marks {
		dst = binary.AppendUvarint(append(append(dst, m.tag), m.base[:]...), uint64(m.cells))
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(x.runWriter))
	dst = codec.AppendBytes(codec.AppendBytes(dst, x.expiry), x.extents)
	return x.standing.Append(x.base.append(codec.AppendBytes(dst, x.dots.append(nil))))
}

func readIndex(r *codec.Reader) (x index) {
	kinds := Kind(r.Byte())
	if kinds > kindLimit {
		r.Fail()
		return x
	}
	for _, counts := range [][]int{x.cells[:kinds], x.slots[:kinds]} {
		for kind := range counts {
			counts[kind] = int(r.Uvarint())
		}
	}
	x.runs, x.baselines, x.spent, x.longest = int(r.Uvarint()), int(r.Uvarint()), int(r.Uvarint()), int(r.Uvarint())
	x.manyWriters = r.Uvarint() == 1
	x.fieldExpiries, x.strayExpiries, x.expiring = int(r.Uvarint()), int(r.Uvarint()), int(r.Uvarint())
	x.total = int(r.Uvarint())
	for range r.Count(1 + len(baseID{})) {
		x.marks = append(x.marks, markCount{markSet{r.Byte(), readBaseID(r)}, int(r.Uvarint())})
	}
	x.runWriter = Origin(r.Uint64())
	x.expiry, x.extents, x.dots = cellOrNil(r.Bytes()), cellOrNil(r.Bytes()), readDotSet(nil, r.Bytes())
	x.base, x.standing = readBase(r), ReadStanding(r)
	return x
}

func cellOrNil(b []byte) cell {
	if len(b) == 0 {
		return nil
	}
	return b
}
