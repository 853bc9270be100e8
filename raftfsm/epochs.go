package raftfsm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The actions of a history that begin an epoch or end a kept one, besides ActionFlush and ActionRestore.
const (
	ActionUnflush     = "unflush"
	ActionFixtureLoad = "fixture-load"
	ActionPurge       = "purge"
)

// NoSource refuses an epoch whose source has been purged or deleted.
const NoSource Rejection = "what it was to begin from is gone"

// Flush begins the next epoch, if every member has opted in.
type Flush struct {
	// After is the highest epoch that the proposer saw on any member. It is above the state's only if control
	// files were restored from an older copy, and a flush must not then reuse an epoch that the data is already in.
	After   uint64   `json:"after,omitempty"`
	Live    []Member `json:"live,omitempty"`    // stale records, updated before the opt-in is judged
	Without []string `json:"without,omitempty"` // names of the unreachable members that force passed over

	Source Source `json:"source,omitzero" level:"2"` // zero if the epoch begins empty
	About  string `json:"about,omitempty" level:"2"` // the source in words, for the history
	Purge  bool   `json:"purge,omitempty" level:"2"` // no epoch before this one is kept
}

// SourceKind tells what an epoch begins from.
type SourceKind string

// The kinds of source.
const (
	FromKept    SourceKind = "epoch"   // the ID is the number of a flushed epoch
	FromFixture SourceKind = "fixture" // the ID is that of a Fixture
	FromRestore SourceKind = "restore" // the ID is that of one attempt
)

// Source is data that the members hold beside their live data, and from which an epoch can begin.
type Source struct {
	Kind SourceKind `json:"kind"`
	ID   string     `json:"id"`
	// Merges says that the new epoch also keeps all that is in the one that it replaces.
	Merges bool `json:"merges,omitempty"`
}

// Image is the name under which each member holds the data.
func (s Source) Image() string { return string(s.Kind) + "-" + s.ID }

// NeedsConsent reports whether every member must have opted in to flushes. Only a restore that deletes nothing is exempt.
func (s Source) NeedsConsent() bool { return s.Kind != FromRestore || !s.Merges }

// Action is what the history calls the start of an epoch from s.
func (s Source) Action() string {
	switch s.Kind {
	case FromKept:
		return ActionUnflush
	case FromFixture:
		return ActionFixtureLoad
	case FromRestore:
		return ActionRestore
	}
	return ActionFlush
}

// Beginning describes an epoch that did not begin empty.
type Beginning struct {
	Epoch  uint64 `json:"epoch"`
	Source Source `json:"source"`
	// Since is the first of the epochs whose writes it keeps. That is the epoch itself unless the source merges.
	Since uint64 `json:"since"`
}

// Later returns whichever of two is of the later epoch.
func (b Beginning) Later(other Beginning) Beginning {
	if other.Epoch > b.Epoch {
		return other
	}
	return b
}

// Purge destroys the flushed epochs that the members keep.
type Purge struct {
	Without []string `json:"without,omitempty"` // as in a Flush
}

func (s *State) flush(flush Flush, by Actor) Outcome {
	if _, locked := s.Lock(); locked {
		return Outcome{Rejection: Locked}
	}
	return s.beginEpoch(flush, flush.Source.NeedsConsent(), by)
}

func (s *State) beginEpoch(flush Flush, needsConsent bool, by Actor) Outcome {
	s.update(flush.Live)
	var vetoes []string
	for _, m := range s.Members {
		if needsConsent && !m.AllowFlush {
			vetoes = append(vetoes, m.Name)
		}
	}
	if len(vetoes) > 0 {
		return Outcome{Rejection: Vetoed, Vetoes: vetoes}
	}
	if !s.Offers(flush.Source) {
		return Outcome{Rejection: NoSource}
	}

	ended := max(s.Epoch, flush.After)
	s.Epoch = ended + 1
	outcome := fmt.Sprintf("began epoch %d", s.Epoch)
	if flush.Source != (Source{}) {
		s.Beginning = s.Beginning.Next(ended, flush.Source)
		outcome += " from " + flush.About
	}
	if flush.Source.Merges {
		outcome += ", and kept the writes made since"
	}
	s.record(by, flush.Source.Action(), outcome+forcedWithout(flush.Without))
	event := &s.History[len(s.History)-1]
	event.Began, event.Merged = s.Epoch, flush.Source.Merges
	if flush.Purge {
		s.purge(Purge{Without: flush.Without}, by)
	}
	return Outcome{}
}

// Next returns the Beginning of the epoch after one that has ended. b is the latest so far.
func (b Beginning) Next(ended uint64, source Source) Beginning {
	next := Beginning{Epoch: ended + 1, Source: source, Since: ended + 1}
	switch {
	case source.Merges && b.Epoch == ended:
		next.Since = b.Since
	case source.Merges:
		next.Since = ended
	}
	return next
}

// Offers reports whether an epoch may begin from a source, as far as the control state can tell.
func (s State) Offers(source Source) bool {
	switch source.Kind {
	case FromKept:
		epoch, err := strconv.ParseUint(source.ID, 10, 64)
		return err == nil && epoch >= s.Purged
	case FromFixture:
		return slices.ContainsFunc(s.Fixtures, func(f Fixture) bool { return f.ID == source.ID })
	}
	return source.Kind == FromRestore || source == Source{}
}

func (s *State) purge(purge Purge, by Actor) {
	s.Purged, s.PurgedAt, s.Revision = s.Epoch, s.Index, s.Index
	s.record(by, ActionPurge, fmt.Sprintf("destroyed what was kept of the epochs before %d", s.Epoch)+forcedWithout(purge.Without))
}

func forcedWithout(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return ", forced without " + strings.Join(names, ", ")
}
