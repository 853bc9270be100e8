package storage

import (
	"hash/crc32"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// KeySet is the checksums of some keys, in order. Another key may share one, which only costs its writers a wait.
type KeySet []uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func keySum(id crdt.KeyID) uint32 { return crc32.Update(uint32(id.Space), castagnoli, id.Name) }

// RedisKeys returns those of some keys that are of Redis's types, and in certain databases.
func RedisKeys(ids []crdt.KeyID, in func(database int) bool) (keys KeySet) {
	for _, id := range ids {
		if id.Space.Type() == crdt.Redis && in(id.Space.DB()) {
			keys = append(keys, keySum(id))
		}
	}
	return keys.Union(nil)
}

func (set KeySet) has(sum uint32) bool {
	_, found := slices.BinarySearch(set, sum)
	return found
}

// Covers reports whether the set has all the keys of another.
func (set KeySet) Covers(other KeySet) bool {
	return !slices.ContainsFunc(other, func(sum uint32) bool { return !set.has(sum) })
}

// Union returns the keys of both sets.
func (set KeySet) Union(other KeySet) KeySet {
	all := slices.Concat(set, other)
	slices.Sort(all)
	return slices.Compact(all)
}
