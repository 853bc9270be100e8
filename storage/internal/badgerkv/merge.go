package badgerkv

import (
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4/y"
)

// newest reads some sources as one, and gives only the highest version of each key.
type newest struct {
	sources []y.Iterator
	// heads are the sources that have rows left, in the order of their keys. A checkpoint's tables
	// hardly overlap, so as a rule one comparison shows that the first stays first.
	heads []head
	given []byte
}

type head struct {
	source y.Iterator
	key    []byte
}

func merge(sources []y.Iterator) *newest { return &newest{sources: sources} }

func (n *newest) Rewind() { n.Seek(appendVersioned(nil, nil, math.MaxUint64)) }

func (n *newest) Seek(key []byte) {
	n.heads = n.heads[:0]
	for _, source := range n.sources {
		source.Seek(key)
		if source.Valid() {
			n.heads = append(n.heads, head{source, source.Key()})
		}
	}
	slices.SortFunc(n.heads, func(a, b head) int { return y.CompareKeys(a.key, b.key) })
}

func (n *newest) Next() {
	n.given = append(n.given[:0], n.Key()...)
	for older := true; older; older = n.Valid() && y.SameKey(n.Key(), n.given) {
		n.advanceFirst()
	}
}

func (n *newest) advanceFirst() {
	first := &n.heads[0]
	first.source.Next()
	if !first.source.Valid() {
		n.heads = slices.Delete(n.heads, 0, 1)
		return
	}
	first.key = first.source.Key()
	for heads := n.heads; len(heads) > 1 && y.CompareKeys(heads[0].key, heads[1].key) > 0; heads = heads[1:] {
		heads[0], heads[1] = heads[1], heads[0]
	}
}

func (n *newest) Valid() bool          { return len(n.heads) > 0 }
func (n *newest) Key() []byte          { return n.heads[0].key }
func (n *newest) Value() y.ValueStruct { return n.heads[0].source.Value() }
