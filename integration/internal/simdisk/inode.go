package simdisk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

// inode is a file, a directory or a store of rows. Bytes and rows are never
// changed in place, so copies share them.
type inode struct {
	data, synced []byte
	rows         []row

	entries, durable map[string]*inode // nil unless it is a directory
	unsynced         []rename
}

// rename is one atomic change to a directory. Either name may be empty.
type rename struct {
	from, to string
	inode    *inode
}

func (r rename) apply(entries map[string]*inode) {
	delete(entries, r.from)
	if r.to != "" {
		entries[r.to] = r.inode
	}
}

func newDir() *inode { return &inode{entries: map[string]*inode{}, durable: map[string]*inode{}} }

func (n *inode) names() []string { return slices.Sorted(maps.Keys(n.entries)) }

func (n *inode) change(r rename) {
	r.apply(n.entries)
	n.unsynced = append(n.unsynced, r)
}

func (n *inode) syncDir() { n.durable, n.unsynced = maps.Clone(n.entries), nil }

// losePower keeps any subset of a directory's unsynced changes, since POSIX
// promises no order among them.
func (n *inode) losePower(random *rand.Rand) {
	if n.entries == nil {
		n.data = slices.Clip(n.survivingBytes(random))
		n.synced = n.data
		return
	}
	for _, r := range n.unsynced {
		if random.IntN(2) == 0 {
			r.apply(n.durable)
		}
	}
	n.entries, n.unsynced = maps.Clone(n.durable), nil
	for _, name := range n.names() {
		n.entries[name].losePower(random)
	}
}

// survivingBytes keeps or loses each unsynced page by itself, and the file's size
// apart from them. A lost page holds what was synced, and zeros past that. Pages
// are far smaller than real ones, because the files are too.
func (n *inode) survivingBytes(random *rand.Rand) []byte {
	if bytes.Equal(n.data, n.synced) || random.IntN(3) == 0 {
		return n.synced
	}
	size := len(n.data)
	if grown := size - len(n.synced); grown > 0 && random.IntN(2) == 0 {
		size -= random.IntN(grown + 1)
	}
	left := make([]byte, size)
	copy(left, n.synced)
	page, lossRate := 1<<random.IntN(10), random.Float64()*random.Float64()
	for start := 0; start < size; start += page {
		if random.Float64() >= lossRate {
			copy(left[start:min(start+page, size)], n.data[start:])
		}
	}
	return left
}

func (n *inode) clone() *inode {
	if n.entries == nil {
		return &inode{data: slices.Clip(n.data), synced: n.data, rows: n.rows}
	}
	dir := newDir()
	for name, child := range n.entries {
		dir.entries[name] = child.clone()
	}
	dir.syncDir()
	return dir
}
