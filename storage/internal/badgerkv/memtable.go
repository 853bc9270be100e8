package badgerkv

import (
	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/kv"
)

// memtable holds the rows that are in no table yet. Badger ends the process if one overflows, so a writer asks first.
type memtable struct {
	*skl.Skiplist
	capacity int64
}

// newMemtable returns a memtable that can take size bytes, as memtableSpace counts them.
func newMemtable(size int64) *memtable {
	capacity := size + memtableSpace(kv.Op{}) // it begins with a node that holds no row
	// The last node may be a short one, but is read as if it had the full size.
	return &memtable{skl.NewSkiplist(capacity + int64(skl.MaxNodeSize)), capacity}
}

func (m *memtable) fits(size int64) bool { return m.MemSize()+size <= m.capacity }

// memtableSpace is the most that op can take: a node with its alignment, a key with its version, and a value with its header.
func memtableSpace(op kv.Op) int64 {
	return int64(skl.MaxNodeSize + 8 + len(op.Key) + versionSize + len(op.Value) + 3)
}

func valueOf(op kv.Op) y.ValueStruct {
	if op.Value == nil {
		return y.ValueStruct{Meta: metaDeleted}
	}
	return y.ValueStruct{Value: op.Value}
}
