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

func (set KeySet) has(sum uint32) bool {
	_, found := slices.BinarySearch(set, sum)
	return found
}

// Union returns the keys of both sets.
func (set KeySet) Union(other KeySet) KeySet {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, other))))
}

// Reservation asks a replica to make no write to the keys of a Trial, which as a rule is another
// replica's, until it has applied that Trial's frame. Then none of its writes is concurrent with the frame.
type Reservation struct {
	ID    uint64   `json:"id"` // asking again with the same one changes the keys
	Epoch uint64   `json:"epoch"`
	Until crdt.Dot `json:"until"` // the frame's first
	Keys  KeySet   `json:"keys"`
}

// reservation is the latest that a DB has granted. It is under DB.mu.
type reservation struct {
	Reservation
	active  bool
	waiters int           // the Sessions that it has held up, and that have yet to have their go
	ended   chan struct{} // closed once it is not active
	served  chan struct{} // closed once it has no waiters either
}

// Reserve grants a Reservation, and returns the writes that this replica has made until then. Call Unreserve
// after a while, since the frame may never come. A DB of another epoch reserves nothing.
//
// A DB grants one at a time, and between two it lets in the writers that have waited. Until then Reserve
// returns only busy, which is closed when it is worth calling again.
func (db *DB) Reserve(r Reservation) (made crdt.Frontier, busy <-chan struct{}) {
	db.mu.Lock()
	defer db.mu.Unlock()
	switch last := db.reservation; {
	case r.Epoch != db.epoch:
		return crdt.Frontier{}, nil
	case last != nil && last.active && last.ID == r.ID:
		last.Keys = r.Keys
	case last != nil:
		return crdt.Frontier{}, last.served
	default:
		db.reservation = &reservation{Reservation: r, active: true, ended: make(chan struct{}), served: make(chan struct{})}
	}
	db.seq.Seal()
	db.reviewReservation()
	own := slices.DeleteFunc(db.seq.Vector().Clone(), func(d crdt.Dot) bool { return !db.Owns(d.Origin) })
	return crdt.Frontier{Epoch: db.epoch, Vector: own}, nil
}

// Unreserve ends a Reservation, and reports whether it had lasted until now.
func (db *DB) Unreserve(id uint64) (lasted bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	r := db.reservation
	if r == nil || !r.active || r.ID != id {
		return false
	}
	db.endReservation()
	return true
}

// reviewReservation ends the reservation if its frame has been applied.
func (db *DB) reviewReservation() {
	if r := db.reservation; r != nil && r.active && db.seq.Vector().Has(r.Until) {
		db.endReservation()
	}
}

func (db *DB) endReservation() {
	db.reservation.active = false
	close(db.reservation.ended)
	db.dropServedReservation()
}

func (db *DB) dropServedReservation() {
	if r := db.reservation; !r.active && r.waiters == 0 {
		close(r.served)
		db.reservation = nil
	}
}

// reserved returns a blocked error if the Session must wait for a reservation before it writes a key.
// It is then in line until it next unlocks.
func (s *Session) reserved(id crdt.KeyID) error {
	r := s.db.reservation
	if r == nil || !r.active || !r.Keys.has(keySum(id)) {
		return nil
	}
	if !s.inLine {
		s.inLine = true
		r.waiters++
	}
	return blocked(r.ended)
}

// reservedFor is reserved for the keys of a step.
func (s *Session) reservedFor(intent *Intent) error {
	for i := 0; i < len(intent.Keys) && s.db.reservation != nil; i++ {
		if _, pushed := slices.BinarySearch(intent.Pushed, i); pushed {
			continue
		}
		if err := s.reserved(intent.Keys[i]); err != nil {
			return err
		}
	}
	return nil
}

// leaveLine needs DB.mu.
func (s *Session) leaveLine() {
	s.inLine = false
	s.db.reservation.waiters--
	s.db.dropServedReservation()
}
