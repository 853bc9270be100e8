package storage

import "strings"

// Policy says which keys are deleted when the data has reached its bound. The names are those of Redis.
type Policy string

// The policies. A volatile one deletes only keys that have a deadline.
const (
	NoEviction     Policy = "noeviction" // as does the empty Policy
	AllKeysLRU     Policy = "allkeys-lru"
	AllKeysLFU     Policy = "allkeys-lfu"
	AllKeysRandom  Policy = "allkeys-random"
	VolatileLRU    Policy = "volatile-lru"
	VolatileLFU    Policy = "volatile-lfu"
	VolatileRandom Policy = "volatile-random"
	VolatileTTL    Policy = "volatile-ttl"
)

// Policies lists them all.
func Policies() []Policy {
	return []Policy{NoEviction, AllKeysLRU, AllKeysLFU, AllKeysRandom, VolatileLRU, VolatileLFU, VolatileRandom, VolatileTTL}
}

// Evicts reports whether the policy ever deletes a key.
func (p Policy) Evicts() bool { return p != "" && p != NoEviction }

// ByFrequency reports whether the policy goes by how often keys are used.
func (p Policy) ByFrequency() bool { return p == AllKeysLFU || p == VolatileLFU }

func (p Policy) volatile() bool { return strings.HasPrefix(string(p), "volatile-") }

// worth ranks a live key at a Unix millisecond. The key with the least goes first.
func (p Policy) worth(v *victim, now int64, random func() uint64) int64 {
	switch p {
	case AllKeysLRU, VolatileLRU:
		return v.use.Last
	case AllKeysLFU, VolatileLFU:
		return int64(v.use.FrequencyAt(now))<<48 | v.use.Last
	case VolatileTTL:
		return v.deadline
	default:
		return int64(random() >> 1)
	}
}
