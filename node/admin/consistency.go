package admin

import "slices"

// The modes of a database, as status and `sluice node admin consistency` name them.
const (
	ModeOrdered = "ordered"
	ModeStrict  = "strict"
	ModeLocal   = "local"
)

// SetMode is the request of SYSTEM CONSISTENCY SET, whose reply is a ModeChange.
type SetMode struct {
	DB   int    `json:"db"`
	Mode string `json:"mode"`
}

// ModeChange is a change of mode that has been committed.
type ModeChange struct {
	DB   int    `json:"db"`
	From string `json:"from"`
	Mode string `json:"mode"`
	// Unconfirmed names the members that go on in the old mode until they hear of the change.
	Unconfirmed []string `json:"unconfirmed"`
}

// InStep reports whether writes wait for every member of their site that answers.
func (s Status) InStep() bool {
	return !slices.ContainsFunc(s.Members, func(m Member) bool { return len(m.SkippedBy) > 0 })
}

// HasSites reports whether some member has been given a site.
func (s Status) HasSites() bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Site != "" })
}
