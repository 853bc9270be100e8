package health

import (
	"strings"

	"github.com/sluicedb/sluice/node/admin"
)

var (
	// A fill is part of every join, so it keeps clients away and yet is only a warning.
	filling     = define(Kind{Code: admin.ProblemFilling, Severity: admin.Warning, Unfit: true})
	fillStuck   = unfit(admin.ProblemFillStuck)
	fillGivenUp = critical("fill_given_up")
)

// Fill is how far a new or emptied member is from having its cluster's data.
type Fill struct {
	Filling bool
	Absent  []string // the members that may have the data, while none that has it answers
	GaveUp  bool     // it serves all the same, because those are all memory-only
}

func (f Fill) problems(self string) []admin.Problem {
	absent := strings.Join(f.Absent, " or ")
	switch {
	case !f.Filling:
		return nil
	case f.GaveUp:
		return []admin.Problem{fillGivenUp.problem(details{
			member: self,
			what:   self + " serves without having filled, because the members that had the data are memory-only and stopped answering",
			next:   "if they are cut off, mend the link; if they have stopped, their data is gone, so remove them and load it again",
		})}
	case absent != "":
		return []admin.Problem{fillStuck.problem(details{
			member:   self,
			what:     self + " answers LOADING, because it has yet to fill and no member that has the data answers",
			next:     "bring back " + absent + ", or go on without that data",
			commands: run("if they are gone for good and there is no leader", "sluice node admin recover"),
		})}
	}
	return []admin.Problem{filling.problem(details{
		member: self,
		what:   self + " answers LOADING while it fills from its peers",
		next:   "wait for it",
	})}
}
