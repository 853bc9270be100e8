package storage

import (
	"container/heap"
	"encoding/binary"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

const (
	// Longer runs would be slower to sort, since they outgrow the processor's caches.
	maxRunBytes = 32 << 20
	// runReaderBytes is the memory that it takes to read one run back.
	runReaderBytes = 256 << 10
	// minRuns are allowed however little memory there is.
	minRuns = 16
)

// keySorter puts more small keys than fit in memory in the order of their rows. It is a merge sort:
// keys are gathered in runs, each run is sorted and written to a scratch spool, and all are read back together.
// Call add for each key, then endInput, then next. After an error it is of no more use.
type keySorter struct {
	scratch    *spool
	batch      wal.Batch
	room       func(size int) error // says whether the disk can take so many bytes
	blockBytes int                  // of one record of the scratch
	runBytes   int
	maxRuns    int

	gathered []byte // the keys of the next run, as appendSortedKey leaves them
	places   []gatheredKey
	runs     runHeap
	given    bool // next has returned the key at the top of runs
}

// gatheredKey is where a key lies in keySorter.gathered, with enough of it to sort nearly all.
type gatheredKey struct {
	rank       uint64 // the space, and the top of the hash
	start, end uint32
}

// newKeySorter returns a keySorter that takes about a quarter of some memory.
func newKeySorter(db *DB, memory int64) *keySorter {
	return &keySorter{
		scratch: db.spools.create(db.opts.World.Random()), room: db.room.onDisk,
		blockBytes: min(db.opts.World.StepBytes, runReaderBytes/8),
		runBytes:   int(min(memory/4, maxRunBytes)),
		maxRuns:    int(max(memory/4/runReaderBytes, minRuns)),
	}
}

func appendSortedKey(dst []byte, r *rows.Record) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, byte(r.ID.Space)), r.Hash)
	return codec.AppendBytes(codec.AppendBytes(dst, r.ID.Name), r.Packed)
}

func readSortedKey(from *codec.Reader, r *rows.Record) {
	r.ID.Space, r.Hash, r.ID.Name, r.Packed = crdt.Space(from.Byte()), from.Uint64(), from.Bytes(), from.Bytes()
}

// full reports whether more keys would make more runs than there is memory to read back.
func (s *keySorter) full() bool { return len(s.runs) >= s.maxRuns }

// add copies a key.
func (s *keySorter) add(r *rows.Record) error {
	start := len(s.gathered)
	s.gathered = appendSortedKey(s.gathered, r)
	s.places = append(s.places, gatheredKey{uint64(r.ID.Space)<<56 | r.Hash>>8, uint32(start), uint32(len(s.gathered))})
	if len(s.gathered) < s.runBytes {
		return nil
	}
	return s.writeRun()
}

func (s *keySorter) compare(a, b gatheredKey) int {
	switch {
	case a.rank < b.rank:
		return -1
	case a.rank > b.rank:
		return 1
	}
	return rows.Compare(s.keyAt(a), s.keyAt(b))
}

func (s *keySorter) keyAt(place gatheredKey) *rows.Record {
	from, key := codec.NewReader(s.gathered[place.start:place.end]), new(rows.Record)
	readSortedKey(&from, key)
	return key
}

// writeRun sorts the gathered keys, and moves them to the scratch.
func (s *keySorter) writeRun() error {
	if len(s.places) == 0 {
		return nil
	}
	if err := s.room(len(s.gathered)); err != nil {
		return err
	}
	slices.SortFunc(s.places, s.compare)
	log := s.scratch.log
	start, left := log.Next(), s.places
	for len(left) > 0 {
		s.batch.Add(chunkRecord, func(block []byte) []byte {
			for limit := len(block) + s.blockBytes; len(left) > 0 && len(block) < limit; left = left[1:] {
				block = append(block, s.gathered[left[0].start:left[0].end]...)
			}
			return block
		})
		if s.batch.Len() < runReaderBytes && len(left) > 0 {
			continue
		}
		if err := log.Write(&s.batch); err != nil {
			return err
		}
	}
	s.runs = append(s.runs, &sortedRun{blocks: log.Reader(start), left: len(s.places)})
	s.gathered, s.places = s.gathered[:0], s.places[:0]
	return nil
}

// endInput follows the last add.
func (s *keySorter) endInput() error {
	if err := s.writeRun(); err != nil {
		return err
	}
	s.gathered, s.places = nil, nil
	for _, run := range s.runs {
		if err := run.advance(); err != nil {
			return err
		}
	}
	heap.Init(&s.runs)
	return nil
}

// next returns the lowest key that is left, which lasts until the next call, or nil after the last.
func (s *keySorter) next() (*rows.Record, error) {
	switch {
	case !s.given:
	case s.runs[0].left == 0:
		heap.Pop(&s.runs)
	default:
		if err := s.runs[0].advance(); err != nil {
			return nil, err
		}
		heap.Fix(&s.runs, 0)
	}
	s.given = len(s.runs) > 0
	if !s.given {
		return nil, nil
	}
	return &s.runs[0].key, nil
}

// sortedRun reads one run back.
type sortedRun struct {
	key    rows.Record
	left   int // the keys that follow it
	block  codec.Reader
	blocks *wal.Reader
}

// advance moves to the next key, of which there is one.
func (r *sortedRun) advance() error {
	if !r.block.More() {
		record, _, err := r.blocks.Next()
		if err != nil {
			return err
		}
		r.block = codec.NewReader(record.Body)
	}
	readSortedKey(&r.block, &r.key)
	r.left--
	return r.block.Err()
}

// runHeap is a heap.Interface that has the run with the lowest key on top.
type runHeap []*sortedRun

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return rows.Compare(&(*h)[i].key, &(*h)[j].key) < 0 }
func (h *runHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(run any)       { *h = append(*h, run.(*sortedRun)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
