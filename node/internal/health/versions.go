package health

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
)

var (
	upgradeNeeded  = unfit("upgrade_needed")
	peerUnreadable = critical("peer_unreadable")
)

// RaiseFormat is the task of marking the data directory before the cluster's level rises.
const RaiseFormat ControlTask = "raise the format of its data directory"

// OwnVersion is what a member knows of how its release gets along with its peers'.
type OwnVersion struct {
	// Unreadable says, by the peer's name, why something that a peer sent could not be read.
	Unreadable map[string]error
}

func (v OwnVersion) problems(self string) (problems []admin.Problem) {
	for _, peer := range slices.Sorted(maps.Keys(v.Unreadable)) {
		problems = append(problems, peerUnreadable.problem(details{
			member: self,
			what:   fmt.Sprintf("%s cannot read what %s sends, and may lack its writes: %v", self, peer, v.Unreadable[peer]),
			next:   "run the same release on both; if they do already, check their memory and the network between them",
		}))
	}
	return problems
}

// CannotApply says that the cluster uses something that this release does not know.
type CannotApply struct{ Entry string }

func (n CannotApply) problem(self string) admin.Problem {
	return upgradeNeeded.problem(details{member: self, what: self + " cannot apply " + n.Entry, next: "upgrade it"})
}
