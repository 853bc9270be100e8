package dr

import (
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// lineage is what a cluster knows of where its data came from. Two clusters can be merged if
// one's present epoch began as a copy of the other's present epoch. They then name each write
// by the same dot, so a key that one lacks can be told from a key that it has deleted.
type lineage struct {
	IDs    []string   `json:"ids"` // the cluster's id, and those of the clusters that it was recovered from
	Epoch  uint64     `json:"epoch"`
	Merged uint64     `json:"merged,omitempty"` // how many epochs before the present one it has kept the data of
	Copies []copiedAs `json:"copies,omitempty"`
}

// copiedAs says that this cluster's Epoch began as a copy of SourceEpoch of the cluster Source.
type copiedAs struct {
	Source      string `json:"source"`
	SourceEpoch uint64 `json:"source_epoch"`
	Epoch       uint64 `json:"epoch"`
}

// lineageOf reads a lineage from the DR tags, which outlast their jobs.
func lineageOf(state raftfsm.State) lineage {
	l := lineage{IDs: idsOf(state), Epoch: state.Epoch}
	if state.Beginning.Epoch == state.Epoch {
		l.Merged = state.Epoch - state.Beginning.Since
	}
	for _, tag := range state.Tags {
		if tag.Kind == raftfsm.DR && tag.DR.Mirrors {
			l.Copies = append(l.Copies, copiedAs{Source: tag.DR.Cluster, SourceEpoch: tag.DR.SourceEpoch, Epoch: tag.DR.Epoch})
		}
	}
	return l
}

// holds reports whether the cluster's data goes on from that of an epoch.
func (l lineage) holds(epoch uint64) bool { return epoch <= l.Epoch && l.Epoch-epoch <= l.Merged }

func idsOf(state raftfsm.State) []string {
	return slices.Concat([]string{state.ClusterID}, state.Ancestors)
}

// epochPair is an epoch of this cluster, and the epoch of the source that shares its dots.
type epochPair struct{ ours, theirs uint64 }

// sharedEpochs lists the pairs that either side has a record of. Which one copied the other does not matter.
func sharedEpochs(ours, theirs lineage) (pairs []epochPair) {
	for _, c := range ours.Copies {
		if slices.Contains(theirs.IDs, c.Source) {
			pairs = append(pairs, epochPair{ours: c.Epoch, theirs: c.SourceEpoch})
		}
	}
	for _, c := range theirs.Copies {
		if slices.Contains(ours.IDs, c.Source) {
			pairs = append(pairs, epochPair{ours: c.SourceEpoch, theirs: c.Epoch})
		}
	}
	return pairs
}

// checkLineage says why this cluster cannot be merged with its source, if it cannot.
func checkLineage(ours, theirs lineage) error {
	const wayOut = "to follow the source without this cluster's data, take a backup of what you want to keep, and use --flush in place of --merge"
	pairs := sharedEpochs(ours, theirs)
	var cause string
	switch {
	case slices.ContainsFunc(pairs, func(p epochPair) bool { return ours.holds(p.ours) && theirs.holds(p.theirs) }):
		return nil
	case len(pairs) == 0:
		cause = "neither cluster has a record of being a DR copy of the other, so check --source and --url"
	case slices.ContainsFunc(pairs, func(p epochPair) bool { return ours.holds(p.ours) }):
		cause = "the source has been flushed since the two clusters last shared their data, and a merge would undo that flush"
	default:
		cause = "this cluster has been flushed since the two clusters last shared their data, and a merge would undo that flush"
	}
	return admin.Errorf(admin.Failed, "the clusters cannot be merged: %s; %s", cause, wayOut)
}
