package raftfsm

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// MaxStreams bounds the streams of one cluster.
	MaxStreams = 32
	// maxEndings is how many ended streams are remembered, to tell their readers why.
	maxEndings = 128
)

// Kind tells what a stream or a tag is for.
type Kind string

// The kinds. A restore is a tag with no stream.
const (
	Backup  Kind = "backup"
	DR      Kind = "dr"
	Restore Kind = "restore"
)

// Cursor is how far a reader has durably come.
type Cursor struct {
	Epoch  uint64 `json:"epoch"`
	Vector []byte `json:"vector"` // an encoded crdt.Vector
}

// Stream makes every member keep its log from Cursor on.
type Stream struct {
	ID          string `json:"id"` // never used twice
	Kind        Kind   `json:"kind"`
	Tag         string `json:"tag"`
	MaxRetained int64  `json:"max_retained"`
	// Holder is a token that the one reader who may move or release the stream presents.
	Holder     string `json:"holder,omitempty"`
	ReaderAddr string `json:"reader_addr,omitempty"`

	Cursor  Cursor `json:"cursor"`
	Moves   uint64 `json:"moves"`    // counts changes of Cursor and MaxRetained
	MovedMs int64  `json:"moved_ms"` // when it was opened, claimed or moved
}

// Cause says why a stream ended.
type Cause string

// The causes.
const (
	Released   Cause = "released" // by its reader, or with its backup tag
	Overflowed Cause = "overflowed"
	WasReset   Cause = "reset"
)

// Ending records a stream that is gone.
type Ending struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind,omitempty"`
	Tag   string `json:"tag,omitempty"`
	Cause Cause  `json:"cause"`
	By    Actor  `json:"by"`
	Index uint64 `json:"index"`
}

// ClaimStream hands a stream from one holder to the next. With From equal to
// Holder it only changes the rest.
type ClaimStream struct {
	ID          string `json:"id"`
	From        string `json:"from"`
	Holder      string `json:"holder"`
	ReaderAddr  string `json:"reader_addr,omitempty"`  // empty keeps it
	MaxRetained int64  `json:"max_retained,omitempty"` // zero keeps it
}

// MoveStream lets go of the log before Cursor.
type MoveStream struct {
	ID     string `json:"id"`
	Holder string `json:"holder,omitempty"`
	Cursor Cursor `json:"cursor"`
}

// ReleaseStream ends a stream for its holder. An id that is not in use is
// recorded too, so that a late attempt to open it leaves nothing behind.
type ReleaseStream struct {
	ID     string `json:"id"`
	Holder string `json:"holder,omitempty"`
}

// OverflowStream ends a stream that passed its cap on the proposer. A member that
// was cut off judges by an old cursor, so Moves must still be the stream's.
type OverflowStream struct {
	ID    string `json:"id"`
	Moves uint64 `json:"moves"`
}

// ResetStreams ends every stream, or the one with ID.
type ResetStreams struct {
	ID string `json:"id,omitempty"`
}

// Stream finds a stream by id.
func (s State) Stream(id string) (Stream, bool) {
	return first(s.Streams, func(stream Stream) bool { return stream.ID == id })
}

// Ending finds why a stream ended, if that was recent.
func (s State) Ending(id string) (Ending, bool) {
	return first(s.Endings, func(e Ending) bool { return e.ID == id })
}

func (s *State) openStream(stream Stream, by Actor) Rejection {
	if _, ended := s.Ending(stream.ID); ended {
		return NoStream
	}
	_, open := s.Stream(stream.ID)
	switch {
	case open:
		return ""
	case stream.ID == "" || stream.MaxRetained <= 0:
		return Malformed
	case len(s.Streams) >= MaxStreams:
		return TooMany
	}
	stream.Moves, stream.MovedMs = 0, by.UnixMs
	s.Streams, s.Revision = slices.Concat(s.Streams, []Stream{stream}), s.Index
	return ""
}

// editStream changes a stream that one of the holders has.
func (s *State) editStream(id string, by Actor, edit func(*Stream), holders ...string) Rejection {
	i := slices.IndexFunc(s.Streams, func(stream Stream) bool { return stream.ID == id })
	if i < 0 {
		return NoStream
	}
	if !slices.Contains(holders, s.Streams[i].Holder) {
		return NotHolder
	}
	s.Streams = slices.Clone(s.Streams)
	s.Streams[i].MovedMs = by.UnixMs
	edit(&s.Streams[i])
	return ""
}

func (s *State) claimStream(claim ClaimStream, by Actor) Rejection {
	return s.editStream(claim.ID, by, func(stream *Stream) {
		stream.Holder, s.Revision = claim.Holder, s.Index
		if claim.ReaderAddr != "" {
			stream.ReaderAddr = claim.ReaderAddr
		}
		if claim.MaxRetained > 0 {
			stream.MaxRetained = claim.MaxRetained
			stream.Moves++
		}
	}, claim.From, claim.Holder)
}

func (s *State) moveStream(move MoveStream, by Actor) Rejection {
	return s.editStream(move.ID, by, func(stream *Stream) {
		stream.Cursor = move.Cursor
		stream.Moves++
	}, move.Holder)
}

func (s *State) releaseStream(release ReleaseStream, by Actor) Rejection {
	stream, open := s.Stream(release.ID)
	if open && stream.Holder != release.Holder {
		return NotHolder
	}
	if _, ended := s.Ending(release.ID); !ended {
		stream.ID = release.ID
		s.endStream(stream, Released, by)
	}
	if open {
		s.record(by, ActionRelease, "released "+stream.String())
	}
	return ""
}

func (s *State) overflowStream(overflow OverflowStream, by Actor) Rejection {
	stream, open := s.Stream(overflow.ID)
	if !open {
		return NoStream
	}
	if stream.Moves != overflow.Moves {
		return Changed
	}
	s.endStream(stream, Overflowed, by)
	s.record(by, ActionOverflow, fmt.Sprintf("%s passed its cap of %d bytes", stream, stream.MaxRetained))
	return ""
}

func (s *State) resetStreams(reset ResetStreams, by Actor) Rejection {
	var ended []string
	for _, stream := range s.Streams {
		if reset.ID == "" || reset.ID == stream.ID {
			s.endStream(stream, WasReset, by)
			ended = append(ended, stream.String())
		}
	}
	switch {
	case len(ended) > 0:
		s.record(by, ActionResetStreams, "ended "+strings.Join(ended, ", "))
	case reset.ID != "":
		return NoStream
	default:
		s.record(by, ActionResetStreams, "there was no stream to end")
	}
	return ""
}

// endStream also ends the backup tag that reads it, so that neither is ever left without the other.
func (s *State) endStream(stream Stream, cause Cause, by Actor) {
	s.Streams = slices.DeleteFunc(slices.Clone(s.Streams), func(other Stream) bool { return other.ID == stream.ID })
	ending := Ending{ID: stream.ID, Kind: stream.Kind, Tag: stream.Tag, Cause: cause, By: by, Index: s.Index}
	if len(s.Endings) >= maxEndings {
		s.revokeGrants(s.Endings[0].ID)
	}
	s.Endings = slices.Concat(s.Endings[max(0, len(s.Endings)-maxEndings+1):], []Ending{ending})
	s.Revision = s.Index
	if tag, ok := s.Tag(Backup, stream.Tag); ok && tag.Run == stream.ID && tag.State.Active() {
		tag.State = map[Cause]TagState{Released: Aborted, Overflowed: AbortedOverflow, WasReset: AbortedByReset}[cause]
		tag.EndedMs = by.UnixMs
		s.putTag(tag)
	}
}

func (s Stream) String() string { return fmt.Sprintf("%s stream %s of tag %q", s.Kind, s.ID, s.Tag) }

func first[T any](all []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true
	}
	return found, false
}
