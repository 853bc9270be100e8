package raftfsm

import "slices"

// MaxFixtures bounds the fixtures of one cluster.
const MaxFixtures = 32

// ActionFixture is the action of saving or deleting a fixture, in a history.
const ActionFixture = "fixture"

// Fixture is a state of the data that the members have saved, and to which the cluster can be reset.
type Fixture struct {
	Name    string `json:"name"`
	ID      string `json:"id"` // new for each save
	SavedMs int64  `json:"saved_ms"`
}

// Source is the fixture as the start of an epoch.
func (f Fixture) Source() Source { return Source{Kind: FromFixture, ID: f.ID} }

// SetFixture gives a name to data that the members have saved, in place of what had that name. With no ID it deletes the name.
type SetFixture struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// Fixture finds a fixture by name.
func (s State) Fixture(name string) (Fixture, bool) {
	return first(s.Fixtures, func(f Fixture) bool { return f.Name == name })
}

func (s *State) setFixture(set SetFixture, by Actor) Rejection {
	fixtures := slices.DeleteFunc(slices.Clone(s.Fixtures), func(f Fixture) bool { return f.Name == set.Name })
	switch {
	case set.ID == "" && len(fixtures) == len(s.Fixtures):
		return NoSource
	case set.ID == "":
		s.record(by, ActionFixture, "deleted "+set.Name)
	case len(fixtures) >= MaxFixtures:
		return TooMany
	default:
		fixtures = append(fixtures, Fixture{Name: set.Name, ID: set.ID, SavedMs: by.UnixMs})
		s.record(by, ActionFixture, "saved "+set.Name)
	}
	s.Fixtures, s.Revision = fixtures, s.Index
	return ""
}
