package badgerkv

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/y"
	flatbuffers "github.com/google/flatbuffers/go"
)

// filterBits for each key give a Bloom filter that is wrong about one absent key in thirty.
const filterBits = 7

// encoder turns rows, which come in order, into the bytes of a table. Unlike badger's
// builder it need not hold the whole table, and it keeps its buffers for the next.
type encoder struct {
	data  []byte // finished blocks that have not been taken, and then the open block
	taken int    // bytes of the table that came before data

	// The open block.
	blockStart int // in data
	first      []byte
	starts     []byte

	index   *flatbuffers.Builder
	places  []flatbuffers.UOffsetT // of the finished blocks, in index
	hashes  []uint32               // of all keys
	version uint64                 // the highest
	deletes int                    // their size, by which a compaction is planned
}

// encoders lets the collector have the buffers of a store that is at rest.
var encoders = sync.Pool{New: func() any {
	const usualRows, usualIndex = 1 << 16, 256 << 10 // growing to these would leave several times as much garbage
	return &encoder{data: make([]byte, 0, writeSize+usualIndex), index: flatbuffers.NewBuilder(usualIndex), hashes: make([]uint32, 0, usualRows)}
}}

func newEncoder() *encoder {
	e := encoders.Get().(*encoder)
	e.index.Reset()
	*e = encoder{data: e.data[:0], first: e.first[:0], starts: e.starts[:0], index: e.index, places: e.places[:0], hashes: e.hashes[:0]}
	return e
}

func (e *encoder) release() { encoders.Put(e) }

// add takes a row whose key ends with its version.
func (e *encoder) add(key []byte, value y.ValueStruct) {
	if len(e.data)-e.blockStart+len(e.starts)+len(key)+len(value.Value) > blockSize {
		e.endBlock()
	}
	shared := 0
	if len(e.starts) == 0 {
		e.first = append(e.first[:0], key...)
	} else {
		for limit := min(len(key), len(e.first)); shared < limit && key[shared] == e.first[shared]; {
			shared++
		}
	}
	e.starts = binary.NativeEndian.AppendUint32(e.starts, uint32(len(e.data)-e.blockStart))
	data := binary.NativeEndian.AppendUint16(e.data, uint16(shared))
	data = append(binary.NativeEndian.AppendUint16(data, uint16(len(key)-shared)), key[shared:]...)
	e.data = append(append(data, value.Meta, 0, 0), value.Value...) // a row has no user's meta, and no expiry
	e.hashes, e.version = append(e.hashes, y.Hash(y.ParseKey(key))), max(e.version, y.ParseTs(key))
	if value.Meta&metaDeleted != 0 {
		e.deletes += rowHeaderSize + len(key) + 4
	}
}

func (e *encoder) endBlock() {
	if len(e.starts) == 0 {
		return
	}
	e.data = binary.BigEndian.AppendUint32(append(e.data, e.starts...), uint32(len(e.starts)/4))
	e.addChecksum(e.data[e.blockStart:])
	first := e.index.CreateByteVector(e.first)
	fb.BlockOffsetStart(e.index)
	fb.BlockOffsetAddKey(e.index, first)
	fb.BlockOffsetAddOffset(e.index, uint32(e.taken+e.blockStart))
	fb.BlockOffsetAddLen(e.index, uint32(len(e.data)-e.blockStart))
	e.places = append(e.places, fb.BlockOffsetEnd(e.index))
	e.blockStart, e.starts = len(e.data), e.starts[:0]
}

func (e *encoder) addChecksum(of []byte) {
	start := len(e.data)
	e.data = appendChecksum(e.data, of)
	e.data = binary.BigEndian.AppendUint32(e.data, uint32(len(e.data)-start))
}

// end adds the index, after which all of the table is ready.
func (e *encoder) end() {
	e.endBlock()
	b, size := e.index, uint32(e.taken+len(e.data))
	fb.TableIndexStartOffsetsVector(b, len(e.places))
	for _, place := range slices.Backward(e.places) {
		b.PrependUOffsetT(place)
	}
	places := b.EndVector(len(e.places))
	filter := b.CreateByteVector(y.NewFilter(e.hashes, filterBits))
	fb.TableIndexStart(b)
	fb.TableIndexAddOffsets(b, places)
	fb.TableIndexAddBloomFilter(b, filter)
	fb.TableIndexAddMaxVersion(b, e.version)
	fb.TableIndexAddKeyCount(b, uint32(len(e.hashes)))
	fb.TableIndexAddUncompressedSize(b, size)
	fb.TableIndexAddOnDiskSize(b, size+uint32(b.Offset()))
	fb.TableIndexAddStaleDataSize(b, uint32(e.deletes))
	b.Finish(fb.TableIndexEnd(b))
	index := b.FinishedBytes()
	e.data = binary.BigEndian.AppendUint32(append(e.data, index...), uint32(len(index)))
	e.addChecksum(index)
	e.blockStart = len(e.data)
}

// ready returns the next bytes of the table, which begin at the offset e.taken.
func (e *encoder) ready() []byte { return e.data[:e.blockStart] }

// dropReady follows the writing of what ready returned.
func (e *encoder) dropReady() {
	e.data = e.data[:copy(e.data, e.data[e.blockStart:])]
	e.taken, e.blockStart = e.taken+e.blockStart, 0
}
