// Package feed is the vocabulary of a mutation stream, which backups and DR both
// read. It may import crdt.
package feed

import "github.com/sluicedb/sluice/crdt"

// Kind tells what an Event is.
type Kind byte

// The kinds of event.
const (
	// Frames holds frames that the reader lacks, in causal order, with none left out.
	Frames Kind = iota + 1
	// Mark says that the reader now has every write made up to Time, on every
	// member but those in Missing. One comes about four times a second.
	Mark
	// Flush says that the reader has all of Epoch, but for what only the members in
	// Missing hold, and that a flush ended it at Time. The next epoch starts empty.
	Flush
	// Gap says that no member's log holds what the reader needs next. It is the
	// last event: the reader goes on from a snapshot.
	Gap
)

// Event is one step of a stream.
type Event struct {
	Kind  Kind
	Epoch uint64
	// Time is the latest in Frames, or as the kind says. A later frame can have an
	// earlier time, unless a Mark that missed nobody came between.
	Time    crdt.Time
	Frames  []byte   // each with its length before it; valid until the next event
	Missing []string // names of the members that did not answer
}
