package storage

import "github.com/sluicedb/sluice/crdt"

// Guard has Sessions refuse every write with the error that refusal returns. It
// comes before the first Session. A Session asks under the database's lock,
// so once refusal has begun to fail, Vector covers every write there will be.
func (s *Store) Guard(refusal func() error) { s.guard = refusal }

// FollowLevel has Sessions write what cluster level 2 brings only once reached reports true. It comes
// before the first Session. Without it, they write all that the Store's own format allows.
func (s *Store) FollowLevel(reached func() bool) { s.level2 = reached }

func (s *Store) atLevel2() bool { return s.Format() >= Format2 && (s.level2 == nil || s.level2()) }

func (s *Store) guarded() error {
	if s.guard == nil {
		return nil
	}
	return s.guard()
}

// Mirror is Apply for a frame from another cluster. No peer has it from anyone
// else, so until EndMirror all frames are pushed to them as local ones are.
func (db *DB) Mirror(f *crdt.Frame, encoded []byte) (Outcome, error) {
	db.mirroring.Store(true)
	return db.apply(arrival{f, encoded, true})
}

// EndMirror says that no more frames will come through Mirror.
func (db *DB) EndMirror() { db.mirroring.Store(false) }

// Pushes reports whether peers count on this node to send them the frames of an origin.
func (db *DB) Pushes(origin crdt.Origin) bool {
	return db.Owns(origin) || db.triedBy(origin) || db.mirroring.Load()
}

// LastWrite is the time of the latest frame, or of the state that a transfer or a
// checkpoint gave. Unlike the clock, it does not move when a stream takes a stamp.
func (db *DB) LastWrite() crdt.Time {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.seq.LastWrite()
}
