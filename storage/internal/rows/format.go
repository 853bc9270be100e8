// Package rows lays keys out as rows of an ordered store, and proves on the way
// back that they are whole. It may import crdt, chunk, internal/codec and internal/kv.
//
// A lost row would read as a delete and spread to other replicas, so every row
// has a checksum, and one row holds a sum over all the others.
package rows

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// Rows, each with a checksum of its key and value at the end of the value:
//
//	state: 'a'                                            → version, sum, State
//	head:  'k', space, hash (8), name length (2), name    → flags, crdt.Standing if it is large, body
//	part:  head's key, origin (8), seq (8), index (2)     → number of parts (2), bytes
//
// A small key is its head alone, whose body is its packed cells. Keys sort by hash so that
// SCAN's cursor is a number. Parts are written once and never changed.
//
// A large key is paged: its body is its root, and each page is the parts with the origin zero
// and the page's id. In format 1, its body is instead the entries that it had while it was
// small, and each later entry is the parts with that entry's dot.
const (
	version  = 2 // of the state; one without wipes is written as version 1
	statePre = 'a'
	keyPre   = 'k'

	// MaxName is the longest name that a row's key holds. A longer one is
	// replaced by its SHA-256, and stored as the parts of the zero dot.
	MaxName    = 1024
	hashedName = 0xffff

	headFixed = 12
	partFixed = 18
	partSize  = 256 << 10
)

// The flags of a head.
const (
	flagLarge = 1 << iota // parts may follow. It holds the key's standing, so that a scan reads no further
	flagPaged
)

// head is the decoded value of a head.
type head struct {
	large, paged bool
	standing     crdt.Standing // if it is large
	body         []byte
}

func readHead(value []byte) (h head) {
	r := codec.NewReader(value)
	flags := r.Byte()
	h.large, h.paged = flags&flagLarge != 0, flags&flagPaged != 0
	if h.large {
		h.standing = crdt.ReadStanding(&r)
	}
	h.body = r.Rest()
	return h
}

var (
	stateKey    = []byte{statePre}
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a row fails its checksum")
	errNoHead   = errors.New("a key's first row is missing")
	nameDot     = crdt.Dot{}
)

// State is what the rows are a picture of. Rows may be ahead of it, never behind.
type State struct {
	Seed     uint64 // of the hash that orders keys
	Position uint64 // in the log, from which recovery replays
	Reach    uint64 // in the log, past every frame that has shaped a row
	Vector   crdt.Vector
	Clock    crdt.Time
	Unlogged crdt.Vector // covers every dot that came by state transfer, and so is in no log
	Wiped    Wiped
}

// Wiped holds, for each database, the entries that a wipe has removed and that some keys may still hold.
type Wiped [crdt.Databases]crdt.Vector

// In returns what has been wiped from a keyspace.
func (w *Wiped) In(space crdt.Space) crdt.Vector {
	if !space.Type().InDatabase() {
		return nil
	}
	return w[space.DB()]
}

func (s State) encode(sum uint32) []byte {
	written := byte(1)
	if slices.ContainsFunc(s.Wiped[:], func(v crdt.Vector) bool { return v != nil }) {
		written = version
	}
	dst := binary.AppendUvarint([]byte{written}, uint64(sum))
	dst = binary.BigEndian.AppendUint64(dst, s.Seed)
	dst = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(dst, s.Position), s.Reach), uint64(s.Clock))
	dst = s.Unlogged.Append(s.Vector.Append(dst))
	for i := 0; i < len(s.Wiped) && written > 1; i++ {
		dst = s.Wiped[i].Append(dst)
	}
	return dst
}

func readState(value []byte) (s State, sum uint32, err error) {
	r := codec.NewReader(value)
	found := r.Byte()
	if found > version {
		return s, 0, &NewerError{found}
	}
	sum = uint32(r.Uvarint())
	s = State{Seed: r.Uint64(), Position: r.Uvarint(), Reach: r.Uvarint(), Clock: crdt.Time(r.Uvarint())}
	s.Vector, s.Unlogged = crdt.ReadVector(&r), crdt.ReadVector(&r)
	for i := 0; i < len(s.Wiped) && found > 1; i++ {
		s.Wiped[i] = crdt.ReadVector(&r)
	}
	return s, sum, r.End()
}

// NewerError reports rows that a later release wrote.
type NewerError struct{ version byte }

func (e *NewerError) Error() string {
	return fmt.Sprintf("the rows have format version %d, newer than this build's %d: run a newer Sluice", e.version, version)
}

func appendHashPrefix(dst []byte, space crdt.Space, hash uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, keyPre, byte(space)), hash)
}

func appendHeadKey(dst []byte, id crdt.KeyID, hash uint64) []byte {
	dst = appendHashPrefix(dst, id.Space, hash)
	if len(id.Name) > MaxName {
		digest := sha256.Sum256(id.Name)
		return append(binary.BigEndian.AppendUint16(dst, hashedName), digest[:]...)
	}
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(id.Name))), id.Name...)
}

// headKey is the decoded key of a head.
type headKey struct {
	id     crdt.KeyID // with no name if it is hashed
	hash   uint64
	hashed bool
}

func readHeadKey(key []byte) (headKey, error) {
	r := codec.NewReader(key)
	r.Byte()
	h := headKey{id: crdt.KeyID{Space: crdt.Space(r.Byte())}, hash: r.Uint64()}
	if n := r.Uint16(); n == hashedName {
		h.hashed = len(r.Take(sha256.Size)) > 0
	} else {
		h.id.Name = r.Take(uint64(n))
	}
	if r.End() != nil {
		return h, errNoHead
	}
	return h, nil
}

// part names one row of a large key.
type part struct {
	dot   crdt.Dot
	index uint16
}

func (p part) append(headKey []byte) []byte {
	headKey = binary.BigEndian.AppendUint64(headKey, uint64(p.dot.Origin))
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(headKey, p.dot.Seq), p.index)
}

// readPart decodes a part, given what follows the head's key in its own.
func readPart(suffix, value []byte) (p part, count uint16, piece []byte) {
	key, r := codec.NewReader(suffix), codec.NewReader(value)
	return part{crdt.Dot{Origin: crdt.Origin(key.Uint64()), Seq: key.Uint64()}, key.Uint16()}, r.Uint16(), r.Rest()
}

// joinedEntry decodes an entry from its parts, end to end.
func joinedEntry(dot crdt.Dot, joined []byte) crdt.Entry {
	r := codec.NewReader(joined)
	return crdt.Entry{Member: r.Bytes(), Dot: dot, Payload: r.Rest()}
}

func partCount(size int) uint16 { return uint16((size + partSize - 1) / partSize) }

// HeadSum is a head's share of the sum over all rows. It is never zero, which
// stands for no row.
func HeadSum(hash uint64, body []byte) uint32 {
	return crc32.Update(uint32(hash), castagnoli, body) | 1
}

// partSum needs only the key: a part never changes, and its checksum covers the rest.
func partSum(key []byte) uint32 { return crc32.Checksum(key, castagnoli) }

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// unseal checks a row and returns its value without the checksum.
func unseal(key, value []byte) ([]byte, error) {
	n := len(value) - 4
	if n < 1 || binary.BigEndian.Uint32(value[n:]) != checksum(key, value[:n]) {
		return nil, errChecksum
	}
	return value[:n], nil
}
