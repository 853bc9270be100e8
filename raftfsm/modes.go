package raftfsm

import "fmt"

// Mode is what the commands of one database wait for.
type Mode string

// The modes. docs/reference/consistency.md gives the promise of each.
const (
	Ordered Mode = "ordered" // a write waits for its site, and what must have one winner is decided on one node
	Strict  Mode = "strict"  // every command is decided on one node
	Local   Mode = "local"   // nothing waits for another node
)

// Databases is how many numbered databases there are.
const Databases = 16

// ActionMode is the action of a change of mode in a history.
const ActionMode = "consistency"

// Known reports whether m is one of the modes.
func (m Mode) Known() bool { return m == Ordered || m == Strict || m == Local }

// SetMode changes the mode of one database.
type SetMode struct {
	DB   int  `json:"db"`
	Mode Mode `json:"mode"`
}

// Modes returns the mode of each database. Below level 2 they are all Local,
// since a member may run a release that has no other.
func (s State) Modes() (modes [Databases]Mode) {
	for db := range modes {
		switch {
		case s.Level() < Level2:
			modes[db] = Local
		case db < len(s.ChosenModes):
			modes[db] = s.ChosenModes[db]
		default:
			modes[db] = Ordered
		}
	}
	return modes
}

func (s *State) setMode(set SetMode, by Actor) Rejection {
	if set.DB < 0 || set.DB >= Databases || !set.Mode.Known() {
		return Malformed
	}
	modes := s.Modes()
	if modes[set.DB] == set.Mode {
		return ""
	}
	s.record(by, ActionMode, fmt.Sprintf("database %d went from %s to %s", set.DB, modes[set.DB], set.Mode))
	modes[set.DB] = set.Mode
	s.ChosenModes, s.Revision = modes[:], s.Index
	return ""
}
