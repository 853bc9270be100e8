package admin

import "time"

// RestoreRequest asks whether a restore may begin, or begins it.
type RestoreRequest struct {
	Command string `json:"command"` // the flags that say what to restore, in one fixed spelling
	Flush   bool   `json:"flush"`
	Match   bool   `json:"match"` // only some keys are replaced
	Merge   bool   `json:"merge,omitempty"`
	Moment  Moment `json:"moment,omitzero"` // needed to begin
	// NeedsLevel2 says that the keys include a list, a stream or a function.
	NeedsLevel2 bool `json:"needs_level_2,omitempty"`
	// Vector is an encoded crdt.Vector: of the moment if it is merged key by key, and of its snapshot if it is staged.
	Vector []byte `json:"vector,omitempty"`
	Clock  uint64 `json:"clock,omitempty"` // of that snapshot
}

// Moment is a point in one cluster's history.
type Moment struct {
	ClusterID string    `json:"cluster_id"`
	Time      time.Time `json:"time"`
}

// RestorePlan is what a restore would meet.
type RestorePlan struct {
	ClusterID   string   `json:"cluster_id"`
	Ancestors   []string `json:"ancestors,omitempty"`   // the ids that it had before each recovery, oldest first
	BacksUpTo   []string `json:"backs_up_to,omitempty"` // the destinations of its backup tags
	Keys        int64    `json:"keys"`
	Unreachable []string `json:"unreachable"`
	Resumes     *Moment  `json:"resumes"` // of an unfinished restore with the same command

	Stages bool   `json:"stages,omitempty"` // the members can build the data beside their own
	Vector []byte `json:"vector,omitempty"` // all that they have, as an encoded crdt.Vector
}

// RestoreAttempt lets its holder write through the member that gave it out.
type RestoreAttempt struct {
	ID   string `json:"id"`
	Keys int64  `json:"keys,omitempty"` // written, when it finishes
	// Vector is all that a staged restore has sent, when it switches, as an encoded crdt.Vector.
	Vector []byte `json:"vector,omitempty"`
}

// RestoreProgress is how far the members have come with the snapshot of a staged restore.
type RestoreProgress struct {
	Keys int64 `json:"keys"`
	Done bool  `json:"done"`
}

// PastFlushes is the events in a cluster's history that deleted data, oldest first.
type PastFlushes struct {
	Lineage []string    `json:"lineage"` // the cluster's id, and those that it had before
	Flushes []PastFlush `json:"flushes"`
}

// PastFlush is one of them.
type PastFlush struct {
	Epoch uint64 `json:"epoch"` // that a flush ended
	// A FLUSHDB has these instead.
	DB     *int      `json:"db,omitempty"`
	Before time.Time `json:"before,omitzero"` // the last moment before it
}

// RestoreScan asks for the next of a member's keys that match a pattern.
type RestoreScan struct {
	Attempt string `json:"attempt"` // empty in a dry run
	Pattern []byte `json:"pattern"`
	Space   int    `json:"space"`
	Cursor  uint64 `json:"cursor"`
}

// RestoreKeys answers a RestoreScan.
type RestoreKeys struct {
	Space uint8        `json:"space"`
	Names [][]byte     `json:"names"`
	Next  *RestoreScan `json:"next"` // null after the last
}

// Restored is the outcome of a restore.
type Restored struct {
	Moment
	DryRun  bool  `json:"dry_run"`
	Keys    int64 `json:"keys"`
	Removed int64 `json:"removed"` // keys that match and that the backup lacks
	// Partial means that some members' writes up to the moment may be lacking.
	Partial     bool     `json:"partial"`
	Unreachable []string `json:"unreachable"`     // members that get the data when they return
	Epoch       uint64   `json:"epoch,omitempty"` // that it began, if it was staged
}
