package raftfsm

// BackupJob is what a backup tag was asked to do.
type BackupJob struct {
	Dest string `json:"dest"`
}
