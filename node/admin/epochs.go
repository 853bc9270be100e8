package admin

import "time"

// Held is data that members hold beside their live data.
type Held struct {
	Keys    int64    `json:"keys"`
	Bytes   int64    `json:"bytes"`   // on the member where it takes the most
	Members []string `json:"members"` // those that have it, of the members that answered
}

// KeptEpoch is a flushed epoch that an unflush can bring back.
type KeptEpoch struct {
	Epoch uint64 `json:"epoch"`
	Held
	Flushed time.Time `json:"flushed"`
	Expires time.Time `json:"expires"` // when the last member drops it
}

// Fixture is a saved state to which the cluster can be reset.
type Fixture struct {
	Name string `json:"name"`
	Held
	Saved time.Time `json:"saved"`
}

// Fixtures is the reply of SYSTEM FIXTURE LIST.
type Fixtures struct {
	Fixtures []Fixture `json:"fixtures"` // by name
}

// UnflushRequest is what SYSTEM UNFLUSH was asked for.
type UnflushRequest struct {
	Epoch     *uint64 // nil means the last that is kept
	DropNewer bool
	DryRun    bool
	Force     bool
}

// Unflush is the outcome of an unflush, or of a dry run, which has no epoch and confirms nobody.
type Unflush struct {
	Flush
	From      KeptEpoch `json:"from"`
	DropNewer bool      `json:"drop_newer"`
	DryRun    bool      `json:"dry_run"`
}

// Purge is the outcome of destroying the kept epochs. Its epoch is the one that the cluster is in afterwards.
type Purge struct {
	Flush
	Destroyed []uint64 `json:"destroyed"` // the epochs that were kept
	// Elsewhere lists the fixtures, backups and DR copies that may still hold some of the data.
	Elsewhere []string `json:"elsewhere"`
}
