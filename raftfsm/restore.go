package raftfsm

// ActionRestore is the history's name for a restore.
const ActionRestore = "restore"

// RestoreJob is what a restore that is under way, or was interrupted, was asked to do.
type RestoreJob struct {
	// Command is its flags in one fixed spelling, by which a second attempt is known.
	Command string `json:"command"`
	// The moment that it goes to. The backup may grow meanwhile, even by the restore's own writes.
	ClusterID string `json:"cluster_id"`
	Time      string `json:"time"` // RFC 3339

	Epoch   uint64 `json:"epoch"`   // that it writes to; a later one leaves nothing of it
	Attempt string `json:"attempt"` // only this one may write
	// Writers are the ids of the members that may hold writes of it which no other has.
	Writers []string `json:"writers"`
}
