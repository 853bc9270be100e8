package replication

import "github.com/sluicedb/sluice/crdt"

// FeedKind tells what a FeedEvent is.
type FeedKind byte

// The kinds of event.
const (
	// FeedFrames holds frames that the reader lacks, in causal order, with none left out.
	FeedFrames FeedKind = iota + 1
	// FeedMark says that the reader now has every write made up to Time, on every
	// member but those in Missing. One comes about four times a second.
	FeedMark
	// FeedFlush says that the reader has all of Epoch, but for what only the members in
	// Missing hold, and that a flush ended it at Time. Next says how the next epoch starts.
	FeedFlush
	// FeedGap says that no member's log holds what the reader needs next. It is the
	// last event: the reader goes on from a snapshot.
	FeedGap
)

// Succession tells how an epoch follows the one before it. The numbers are on the wire and in backups.
type Succession byte

// The successions. After any but the first, the reader goes on from a snapshot.
const (
	StartsEmpty    Succession = iota
	StartsWithData            // a kept epoch, a fixture or a restore takes the old data's place
	KeepsData                 // such data joins the old
)

// FeedEvent is one step of the feed of writes that a backup or a DR copy reads.
type FeedEvent struct {
	Kind  FeedKind
	Epoch uint64
	// Time is the latest in Frames, or as the kind says. A later frame can have an
	// earlier time, unless a FeedMark that missed nobody came between.
	Time    crdt.Time
	Frames  []byte     // each with its length before it; valid until the next event
	Missing []string   // names of the members that did not answer
	Next    Succession // of a FeedFlush
}
