package raftfsm

// DRJob is what a DR tag follows.
type DRJob struct {
	Source string `json:"source"`
}
