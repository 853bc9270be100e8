package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// Reservation asks a replica to make no write to some keys while another replica reads and writes them.
// Then none of its writes is concurrent with those.
type Reservation struct {
	ID    uint64 `json:"id"` // asking again with the same one changes the keys
	Epoch uint64 `json:"epoch"`
	Keys  KeySet `json:"keys"`
	// One that is ForTurn lasts until Unreserve. Any other is for a Trial, and ends once the first dot of its frame, Until, is applied.
	ForTurn bool     `json:"forTurn"`
	Until   crdt.Dot `json:"until"`
}

// reservation is one that a DB has granted. It is under DB.mu.
type reservation struct {
	Reservation
	active  bool
	waiters int           // the Sessions that it has held up, and that have yet to have their go
	ended   chan struct{} // closed once it is not active
	served  chan struct{} // closed once it has no waiters either
}

// reservations is at most one of each kind. A DB keeps its latest until they have been served. The two kinds do not wait for
// each other: a turn's writes wait for a Trial's reservation, so a Trial that waited for a turn's would deadlock.
type reservations struct{ forTrial, forTurn *reservation }

func (all *reservations) placeOf(r *Reservation) **reservation {
	if r.ForTurn {
		return &all.forTurn
	}
	return &all.forTrial
}

// find returns an active reservation that matches, or nil.
func (all *reservations) find(match func(*reservation) bool) *reservation {
	for _, r := range [...]*reservation{all.forTrial, all.forTurn} {
		if r != nil && r.active && match(r) {
			return r
		}
	}
	return nil
}

func (all *reservations) end(r *reservation) {
	r.active = false
	close(r.ended)
	all.dropIfServed(r)
}

func (all *reservations) dropIfServed(r *reservation) {
	if !r.active && r.waiters == 0 {
		close(r.served)
		*all.placeOf(&r.Reservation) = nil
	}
}

// Reserve grants a Reservation, and returns the writes that this replica has made until then. Call Unreserve
// after a while, since the replica that has asked may be gone. A DB of another epoch reserves nothing.
//
// A DB grants one of a kind at a time, and between two it lets in the writers that have waited. Until then Reserve
// returns only busy, which is closed when it is worth calling again.
func (db *DB) Reserve(r Reservation) (made crdt.Frontier, busy <-chan struct{}) {
	db.mu.Lock()
	defer db.mu.Unlock()
	place := db.reservations.placeOf(&r)
	switch last := *place; {
	case r.Epoch != db.epoch:
		return crdt.Frontier{}, nil
	case last != nil && last.active && last.ID == r.ID:
		last.Keys = r.Keys
	case last != nil:
		return crdt.Frontier{}, last.served
	default:
		*place = &reservation{Reservation: r, active: true, ended: make(chan struct{}), served: make(chan struct{})}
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
	r := db.reservations.find(func(r *reservation) bool { return r.ID == id })
	if r != nil {
		db.reservations.end(r)
	}
	return r != nil
}

// reviewReservation ends that of a Trial, if its frame has been applied.
func (db *DB) reviewReservation() {
	if r := db.reservations.forTrial; r != nil && r.active && db.seq.Vector().Has(r.Until) {
		db.reservations.end(r)
	}
}

// reserved returns a blocked error if one of the keys may not be written until a reservation ends.
func (db *DB) reserved(ids ...crdt.KeyID) error {
	if db.reservations == (reservations{}) {
		return nil
	}
	for _, id := range ids {
		sum := keySum(id)
		if r := db.reservations.find(func(r *reservation) bool { return r.Keys.has(sum) }); r != nil {
			return blocked(r.ended)
		}
	}
	return nil
}

// lineUp comes before the Session waits for an obstacle, under DB.mu. If that is a reservation, the next of its kind is not
// granted until the Session has had its go. It gives up that place if it is to wait for anything else, which may take long.
//
// Only a place behind a turn's is kept while it waits for a Trial's, or the two kinds could hand it back and forth for ever.
func (s *Session) lineUp(obstacle blocked) {
	r := s.db.reservations.find(func(r *reservation) bool { return obstacle == r.ended })
	s.leaveLine(&s.behind.forTrial)
	if r == nil || r.ForTurn {
		s.leaveLine(&s.behind.forTurn)
	}
	if r != nil {
		*s.behind.placeOf(&r.Reservation) = r
		r.waiters++
	}
}

// leaveLines needs DB.mu.
func (s *Session) leaveLines() {
	s.leaveLine(&s.behind.forTrial)
	s.leaveLine(&s.behind.forTurn)
}

func (s *Session) leaveLine(place **reservation) {
	if r := *place; r != nil {
		*place = nil
		r.waiters--
		s.db.reservations.dropIfServed(r)
	}
}
