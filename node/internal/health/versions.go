package health

import "github.com/sluicedb/sluice/node/admin"

var upgradeNeeded = unfit("upgrade_needed")

// OwnVersion is what a member knows of how its release gets along with its peers'.
type OwnVersion struct{}

func (OwnVersion) problems(string) []admin.Problem { return nil }

// Versions is what the cluster's state says about the members' releases.
type Versions struct{}

func (Versions) problems() []admin.Problem { return nil }

// CannotApply says that the Raft log holds something that this release does not know.
type CannotApply struct{ Entry string }

func (n CannotApply) problem(self string) admin.Problem {
	return upgradeNeeded.problem(details{member: self, what: self + " cannot apply " + n.Entry, next: "upgrade it"})
}
