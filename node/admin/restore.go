package admin

import "time"

// RestoreRequest asks whether a restore may begin, or begins it.
type RestoreRequest struct {
	Command string `json:"command"` // the flags that say what to restore, in one fixed spelling
	Flush   bool   `json:"flush"`
	Match   bool   `json:"match"`
	Moment  Moment `json:"moment,omitzero"` // needed to begin
	// NeedsLevel2 says that the keys include a list, a stream or a function.
	NeedsLevel2 bool `json:"needs_level_2,omitempty"`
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
}

// RestoreAttempt lets its holder write through the member that gave it out.
type RestoreAttempt struct {
	ID   string `json:"id"`
	Keys int64  `json:"keys,omitempty"` // written, when it finishes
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
	Unreachable []string `json:"unreachable"` // members that get the data when they return
}
