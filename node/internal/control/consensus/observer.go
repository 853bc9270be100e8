package consensus

import "github.com/sluicedb/sluice/raftfsm"

// Observer follows the entries that are about decisions. Only Secure may wait.
type Observer interface {
	// Elected says that the server has gained or lost the leadership.
	Elected()
	// Follow gets each Takeover and each accepted Batch, in the log's order. A restart replays old ones.
	Follow(after raftfsm.Decisions, batch *raftfsm.Batch)
	// Jump says that the server goes on from a snapshot, or from the start of its log.
	Jump(to raftfsm.Decisions)
	// Secure fails unless the log may lose the batches up to last. A snapshot holds no keys, so the voters' data must.
	Secure(last raftfsm.Decided, voters []string) error
}

// unobserved is the Observer of a server that has no data beside it.
type unobserved struct{}

func (unobserved) Elected()                                 {}
func (unobserved) Follow(raftfsm.Decisions, *raftfsm.Batch) {}
func (unobserved) Jump(raftfsm.Decisions)                   {}
func (unobserved) Secure(raftfsm.Decided, []string) error   { return nil }
