package raftfsm

// RestoreJob is what a restore that is under way, or was interrupted, was asked to do.
type RestoreJob struct {
	From string `json:"from"`
}
