package storage

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// Use is what a node knows of the use of one key.
type Use = cache.Use

const (
	// maxSharedUses bounds the bytes that wait for TakeUses. Peers do not hear of the keys that come later.
	maxSharedUses = 1 << 20
	// usesPerLock is how many keys of a peer's are noted before other clients are let in.
	usesPerLock = 512
)

// sharedUses lists the keys that this node's clients have used, for its peers. It is under DB.mu.
type sharedUses struct {
	wanted  bool
	encoded []byte          // for each key: its KeyID, and how often it was used (2)
	counts  map[keyHash]int // where each key's count lies in encoded
}

func (u *sharedUses) add(id crdt.KeyID, key keyHash) {
	if at, listed := u.counts[key]; listed {
		times := binary.LittleEndian.Uint16(u.encoded[at:])
		binary.LittleEndian.PutUint16(u.encoded[at:], max(times, times+1))
		return
	}
	if len(u.encoded)+len(id.Name) <= maxSharedUses {
		u.encoded = id.Append(u.encoded)
		u.counts[key] = len(u.encoded)
		u.encoded = binary.LittleEndian.AppendUint16(u.encoded, 1)
	}
}

// Policy returns that of the Store.
func (s *Session) Policy() Policy { return s.store.opts.Policy }

// TracksUses reports whether NoteUse and MakeWay do anything, which is so only under a policy that evicts.
func (s *Session) TracksUses() bool { return s.store != nil && s.store.eviction.on }

// NoteUse says that a client uses a key.
func (s *Session) NoteUse(id crdt.KeyID) {
	s.underLock(func(db *DB) {
		if db.cache.NoteUses(id, 1) && db.sharedUses.wanted {
			db.sharedUses.add(id, db.hashOf(id))
		}
	})
}

// UseOf returns what is known of a key's use, here and on the peers.
func (s *Session) UseOf(id crdt.KeyID) (use Use) {
	s.underLock(func(db *DB) { use = db.cache.UseOf(id) })
	return use
}

// underLock runs a brief function under DB.mu, which a step that is on a draft does not hold.
func (s *Session) underLock(run func(*DB)) {
	if s.drafting != nil {
		s.db.mu.Lock()
		defer s.db.mu.Unlock()
	} else {
		s.lock()
	}
	run(s.db)
}

// TakeUses returns the uses since the last call, for the AddUses of other nodes. more says whether to go on listing them.
func (db *DB) TakeUses(more bool) []byte {
	db.mu.Lock()
	defer db.mu.Unlock()
	taken := db.sharedUses.encoded
	db.sharedUses = sharedUses{wanted: more, counts: map[keyHash]int{}}
	return taken
}

// AddUses counts the uses that a peer's TakeUses has returned, as if they were made now.
func (db *DB) AddUses(encoded []byte) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	r := codec.NewReader(encoded)
	for keys := 1; r.More() && db.stopped == nil; keys++ {
		id, times := crdt.ReadKeyID(&r), r.Take(2)
		if r.Err() != nil {
			break
		}
		db.cache.NoteUses(id, int(binary.LittleEndian.Uint16(times)))
		if keys%usesPerLock == 0 {
			db.letOthersIn()
		}
	}
	return r.Err()
}
