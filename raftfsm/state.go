// Package raftfsm owns the control state of a cluster and its transitions:
// members, voters, the flush epoch, modes, the decider, streams, tags and the admin history. It is
// deterministic, reads no clock, does no I/O and imports the standard library only.
package raftfsm

import (
	"fmt"
	"slices"
)

// Member is the record of one node.
type Member struct {
	ID           string `json:"id"` // belongs to a data directory or a memory-only process
	Name         string `json:"name"`
	Addr         string `json:"addr"` // host:port
	Version      string `json:"version"`
	Disk         bool   `json:"disk"`
	AllowFlush   bool   `json:"allow_flush"`
	AllowFlushDB bool   `json:"allow_flushdb"`
	// Policy is its --maxmemory-policy, or empty if that evicts nothing.
	Policy string `json:"maxmemory_policy,omitempty" level:"2"`
}

// State is the control state after one log entry. The zero State precedes the
// founding entry. Transitions return a new State and never change what the old
// one shows, so a State may be shared without a lock. Only one goroutine at a
// time may apply entries to it, since a successor may take its slices' spare room.
type State struct {
	ClusterID string   `json:"cluster_id"`
	Ancestors []string `json:"ancestors,omitempty"` // clusters this one was recovered from, oldest first
	Index     uint64   `json:"index"`               // of the last entry applied
	Revision  uint64   `json:"revision"`            // index of the last change that every member must save at once
	Epoch     uint64   `json:"epoch"`
	RaisedTo  Level    `json:"level,omitempty" level:"2"` // zero at level 1; use Level to read it

	Members []Member `json:"members"` // sorted by name
	Voters  []string `json:"voters"`  // ids, sorted

	Streams []Stream `json:"streams,omitempty"` // oldest first
	Endings []Ending `json:"endings,omitempty"` // oldest first
	Tags    []Tag    `json:"tags,omitempty"`
	Grants  []Grant  `json:"grants,omitempty" level:"2"` // oldest first

	Dismissed []string `json:"dismissed,omitempty" level:"2"` // ids of problems, oldest first

	ChosenModes []Mode    `json:"modes,omitempty" level:"2"`  // by database; use Modes to read it
	Events      uint16    `json:"events,omitempty" level:"2"` // the keyspace notifications that are wanted, as bits
	Decisions   Decisions `json:"decisions,omitzero" level:"2"`

	Beginning Beginning `json:"beginning,omitzero" level:"2"`  // of the latest epoch that did not begin empty
	Purged    uint64    `json:"purged,omitempty" level:"2"`    // no epoch before this one may be kept
	PurgedAt  uint64    `json:"purged_at,omitempty" level:"2"` // the index of the last purge
	Fixtures  []Fixture `json:"fixtures,omitempty" level:"2"`  // oldest first

	History  []Event   `json:"history,omitempty"`  // oldest first
	Receipts []Receipt `json:"receipts,omitempty"` // oldest first
	Horizon  uint64    `json:"horizon,omitempty"`  // index of the newest receipt that was dropped
}

const maxAncestors = 16

// Founded returns the state that a new cluster of one begins with, at the top level.
func Founded(clusterID string, founder Member, epoch uint64) State {
	return State{ClusterID: clusterID, Epoch: epoch, RaisedTo: TopLevel, Members: []Member{founder}, Voters: []string{founder.ID}}
}

// Recovered returns the founding state of a cluster that survivor starts alone
// from s. It keeps the level, history, modes, notifications, fixtures, streams, tags and dismissals, and its epoch is never below that of the data.
func (s State) Recovered(clusterID string, survivor Member, dataEpoch uint64, by Actor) State {
	next := Founded(clusterID, survivor, max(s.Epoch, dataEpoch)).AtLevel(s.Level())
	next.Ancestors = append(slices.Clone(s.Ancestors[max(0, len(s.Ancestors)-maxAncestors+1):]), s.ClusterID)
	next.History, next.Streams, next.Endings, next.Tags = slices.Clone(s.History), s.Streams, s.Endings, s.Tags
	next.Dismissed, next.Grants, next.ChosenModes, next.Events = s.Dismissed, s.Grants, s.ChosenModes, s.Events
	next.Beginning, next.Purged, next.Fixtures = s.Beginning, s.Purged, s.Fixtures
	if dataEpoch > s.Epoch {
		// The data hears of a flush a moment before the state does.
		next.record(Actor{UnixMs: by.UnixMs}, ActionFlush,
			fmt.Sprintf("reached epoch %d; who asked, and when, was lost with the quorum", dataEpoch))
	}
	next.record(by, ActionRecover, "cluster "+s.ClusterID+" became "+clusterID)
	return next
}

// WithVoters applies a change of Raft configuration committed at index.
func (s State) WithVoters(index uint64, voters []string) State {
	if index <= s.Index {
		return s
	}
	s.Index, s.Revision = index, index
	s.Voters = slices.Sorted(slices.Values(voters))
	return s
}

// Member finds a member by id.
func (s State) Member(id string) (Member, bool) {
	return first(s.Members, func(m Member) bool { return m.ID == id })
}

// Named finds a member by name.
func (s State) Named(name string) (Member, bool) {
	return first(s.Members, func(m Member) bool { return m.Name == name })
}

// Has reports whether id is a member.
func (s State) Has(id string) bool {
	_, ok := s.Member(id)
	return ok
}

// Others returns every member except id.
func (s State) Others(id string) []Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.ID == id })
}

// IsVoter reports whether id has a vote.
func (s State) IsVoter(id string) bool { return slices.Contains(s.Voters, id) }

// Stale reports whether an Update with live would change its member's record.
func (s State) Stale(live Member) bool {
	record, ok := s.Member(live.ID)
	return ok && record != s.refreshed(record, live)
}

// refreshed is live, except that a member cannot take the name of another.
func (s State) refreshed(record, live Member) Member {
	if _, taken := s.Named(live.Name); taken {
		live.Name = record.Name
	}
	return s.Recordable(live)
}

// Recordable is a member's record without what the cluster's level cannot hold.
func (s State) Recordable(m Member) Member {
	if s.Level() < Level2 {
		m.Policy = ""
	}
	return m
}
