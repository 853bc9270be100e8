package badgerkv

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sort"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/y"
)

// A table is blocks of rows, and then an index. In badger's format a block is
//
//	rows, the start of each row (4), the number of rows (4), checksum, length of the checksum (4)
//
// and a row is
//
//	bytes shared with the block's first key (2), length of the rest (2), that rest, a y.ValueStruct
//
// This package reads and writes blocks itself, since badger's code allocates for each one.
const (
	// blockSize is what a lookup must check, unless a row is longer. Each block also takes about 80 bytes of memory, in the index.
	blockSize       = 4 << 10
	rowHeaderSize   = 4
	maxChecksumSize = 1 + binary.MaxVarintLen32
)

// appendChecksum appends a pb.Checksum of data. Protocol buffers leave out a field that is zero, as the code for CRC-32C is.
func appendChecksum(dst, data []byte) []byte {
	const sumField = 2 << 3
	sum := crc32.Checksum(data, y.CastagnoliCrcTable)
	if sum == 0 {
		return dst
	}
	return binary.AppendUvarint(append(dst, sumField), uint64(sum))
}

// cutLast splits off the field that ends data, and is followed by its length.
func cutLast(data []byte) (before, field []byte) {
	end := len(data) - 4
	start := end - int(binary.BigEndian.Uint32(data[end:]))
	return data[:start], data[start:end]
}

// blockPlace is where a block lies in its table. With the start of the block's first key
// beside it, a search seldom has to follow the pointers of badger's index.
type blockPlace struct {
	rank       uint64
	start, end uint32
}

// rankOf returns the first bytes of a versioned key as a number. If two ranks differ, they are in the order of their keys.
func rankOf(key []byte) uint64 {
	var first [8]byte
	copy(first[:], key[:len(key)-versionSize])
	return binary.BigEndian.Uint64(first[:])
}

// readIndex follows badger's check of the index.
func (t *tableFile) readIndex() {
	rest, _ := cutLast(t.Data)
	_, index := cutLast(rest)
	t.index = fb.GetRootAsTableIndex(index, 0)
	t.filter, t.blocks = t.index.BloomFilterBytes(), make([]blockPlace, t.index.OffsetsLength())
	var entry fb.BlockOffset
	for i := range t.blocks {
		t.index.Offsets(&entry, i)
		t.blocks[i] = blockPlace{rankOf(entry.KeyBytes()), entry.Offset(), entry.Offset() + entry.Len()}
	}
}

// mayHave asks the table's Bloom filter about the y.Hash of a key.
func (t *tableFile) mayHave(hash uint32) bool { return len(t.filter) == 0 || t.filter.MayContain(hash) }

// firstKeyOf returns the key with which a block begins, without reading the block.
func (t *tableFile) firstKeyOf(i int) []byte {
	var entry fb.BlockOffset
	t.index.Offsets(&entry, i)
	return entry.KeyBytes()
}

// blockFor returns the number of the last block that does not begin after a key, or else of the first.
func (t *tableFile) blockFor(key []byte) int {
	rank := rankOf(key)
	after := sort.Search(len(t.blocks), func(i int) bool {
		if t.blocks[i].rank != rank {
			return t.blocks[i].rank > rank
		}
		return y.CompareKeys(t.firstKeyOf(i), key) > 0
	})
	return max(after-1, 0)
}

// block is a block that has passed its check. It lies in the table's mapping, so its user needs a guard.
type block struct {
	rows   []byte
	starts []byte
	first  []byte // its first key
}

// block reads and checks a block. It may panic at a bad one.
func (t *tableFile) block(i int) (block, error) {
	data, checksum := cutLast(t.Data[t.blocks[i].start:t.blocks[i].end])
	var want [maxChecksumSize]byte
	if !bytes.Equal(checksum, appendChecksum(want[:0], data)) {
		return block{}, t.badBlock()
	}
	end := len(data) - 4
	start := end - 4*int(binary.BigEndian.Uint32(data[end:]))
	b := block{rows: data[:start], starts: data[start:end]}
	_, b.first, _ = b.row(0)
	return b, nil
}

func (b *block) count() int { return len(b.starts) / 4 }

// row returns a row's key in two pieces, and its encoded value.
func (b *block) row(i int) (shared, rest, value []byte) {
	row := b.rows
	if i+1 < b.count() {
		row = row[:binary.NativeEndian.Uint32(b.starts[4*i+4:])]
	}
	row = row[binary.NativeEndian.Uint32(b.starts[4*i:]):]
	keyEnd := rowHeaderSize + int(binary.NativeEndian.Uint16(row[2:]))
	return b.first[:binary.NativeEndian.Uint16(row)], row[rowHeaderSize:keyEnd], row[keyEnd:]
}

// search returns the number of the first row at or after a key, or count if there is none.
func (b *block) search(key []byte) int {
	var buffer [usualKeySize]byte
	return sort.Search(b.count(), func(i int) bool {
		shared, rest, _ := b.row(i)
		return y.CompareKeys(append(append(buffer[:0], shared...), rest...), key) >= 0
	})
}

// find returns the newest version of a key that is no newer than the one which target names. If there is none, the version is zero.
func (t *tableFile) find(target []byte) (found y.ValueStruct, err error) {
	number := t.blockFor(target)
	b, err := t.block(number)
	if err != nil {
		return found, err
	}
	i := b.search(target)
	if i == b.count() {
		if number+1 == len(t.blocks) || !y.SameKey(t.firstKeyOf(number+1), target) {
			return found, nil
		}
		i = 0
		b, err = t.block(number + 1)
		if err != nil {
			return found, err
		}
	}
	var buffer [usualKeySize]byte
	shared, rest, value := b.row(i)
	if key := append(append(buffer[:0], shared...), rest...); y.SameKey(key, target) {
		found.Decode(value)
		found.Version = y.ParseTs(key)
	}
	return found, nil
}
