// Package admin holds the JSON reports and the error codes that a node gives
// its clients. It imports the standard library only.
package admin

import (
	"slices"
	"time"
)

// Status is one node's view of its cluster.
type Status struct {
	ClusterID string    `json:"cluster_id"` // empty until the node has joined
	Epoch     uint64    `json:"epoch"`
	Leader    string    `json:"leader"` // a member's name; empty when there is none
	ReadOnly  bool      `json:"read_only"`
	Name      string    `json:"name"`    // the node that answered
	Settled   bool      `json:"settled"` // the leader has no voter left to add or drop
	Members   []Member  `json:"members"`
	Problems  []Problem `json:"problems"`  // the critical ones first
	Dismissed []Problem `json:"dismissed"` // they still stand, but an admin has accepted them

	Level      int         `json:"level"`       // of the cluster; 0 before the node has joined, and from release 0.1
	LevelHolds []LevelHold `json:"level_holds"` // the members that keep the level from rising

	Modes   []string `json:"modes"`   // by database; empty before the node has joined, and from release 0.1
	Decider string   `json:"decider"` // the member that decides what must have one winner; empty when there is none

	Streams      []Stream   `json:"streams"` // without their readers' addresses
	Tags         []TagState `json:"tags"`
	RecentResets []Event    `json:"recent_resets"` // newest first, without the callers' addresses

	KeptEpochs []KeptEpoch `json:"kept_epochs"` // newest first
	Fixtures   []Fixture   `json:"fixtures"`    // by name
	// FlushRetentionSeconds is the longest that a member would keep the epoch if it were flushed now.
	FlushRetentionSeconds float64 `json:"flush_retention_seconds"`
}

// PoliciesDiffer reports whether the members have several values of --maxmemory-policy. None of them then evicts.
func PoliciesDiffer(members []Member) bool {
	return slices.ContainsFunc(members, func(m Member) bool { return m.Policy != members[0].Policy })
}

// TagState is where one backup, restore or DR job stands.
type TagState struct {
	Kind  string `json:"kind"`
	Tag   string `json:"tag"`
	State string `json:"state"`
	// LagSeconds is how old the newest writes are that a backup or a DR copy is known to hold.
	LagSeconds float64 `json:"lag_seconds"`
	Error      string  `json:"error,omitempty"` // why it is held up, or has ended
}

// Member is one row of a Status.
type Member struct {
	ID           string  `json:"id"`
	Name         string  `json:"name"`
	Addr         string  `json:"addr"` // host:port
	Version      string  `json:"version"`
	Voter        bool    `json:"voter"`
	Reachable    bool    `json:"reachable"`
	LagSeconds   float64 `json:"lag_seconds"` // age of the oldest write that the answering node has and this member lacks
	AllowFlush   bool    `json:"allow_flush"`
	AllowFlushDB bool    `json:"allow_flushdb"`
	Policy       string  `json:"maxmemory_policy,omitempty"` // empty if it evicts nothing
	Disk         bool    `json:"disk"`
	Fenced       bool    `json:"fenced"`
	Keys         int64   `json:"keys"` // 0 when unreachable

	Site string `json:"site"` // its --site, as it last said
	// SkippedBy names the members whose writes do not wait for this one, because it was late.
	SkippedBy []string `json:"skipped_by"`
	// BehindSeconds is the same lag behind each member that answered, by name.
	BehindSeconds map[string]float64 `json:"behind_seconds"`
}

// Flush is the outcome of a flush that took effect.
type Flush struct {
	Epoch       uint64   `json:"epoch"`
	Confirmed   []string `json:"confirmed"`
	Unconfirmed []string `json:"unconfirmed"` // empty unless forced
}

// Recovery is the outcome of starting a new cluster from one node.
type Recovery struct {
	ClusterID string   `json:"cluster_id"`
	Epoch     uint64   `json:"epoch"`
	Dropped   []string `json:"dropped"` // members of the old cluster that must rejoin
}

// History lists the most recent resets and removals, oldest first.
type History struct {
	Events []Event `json:"events"`
}

// Event is one entry of a History.
type Event struct {
	Time    time.Time `json:"time"`
	Action  string    `json:"action"` // such as flush, flushdb, reset-streams, overflow, remove or recover
	User    string    `json:"user"`
	Client  string    `json:"client"` // the caller's address
	Node    string    `json:"node"`   // the member it called
	Outcome string    `json:"outcome"`
}

// Verification is the outcome of comparing all replicas at one vector.
type Verification struct {
	Identical bool         `json:"identical"`
	Replicas  []Replica    `json:"replicas"`
	Differing []Difference `json:"differing"`
	Truncated bool         `json:"truncated"` // more keys differ than are listed
}

// Replica sums up the data of one member.
type Replica struct {
	Name   string `json:"name"`
	Keys   int64  `json:"keys"`
	Digest string `json:"digest"`
}

// Difference names a key on which replicas disagree.
type Difference struct {
	DB     int        `json:"db"`
	Type   string     `json:"type"`
	Key    string     `json:"key"`    // Go-quoted unless it is printable text
	Groups [][]string `json:"groups"` // members, grouped by the version they hold
}

// Caller says who asked for an admin action.
type Caller struct {
	User      string
	Client    string // network address
	RequestID string // a retry with the same id applies once; empty means a new request
	Stream    string // if it logged in with a DR token, the one stream that it may use
}

// LogLine is one line of the system log.
type LogLine struct {
	Text   string `json:"text"`
	UnixMs int64  `json:"unix_ms"`
}
