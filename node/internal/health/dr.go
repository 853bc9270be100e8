package health

import (
	"fmt"

	"github.com/sluicedb/sluice/internal/words"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

var drEnded = critical("dr_ended")

// DR is how the DR jobs stand of which this cluster is the destination.
type DR struct {
	Tags []raftfsm.Tag
}

func (d DR) problems() (problems []admin.Problem) {
	for _, tag := range d.Tags {
		if tag.Locks && !tag.State.Active() {
			problems = append(problems, drEnded.problem(details{
				tag:  tag.Name,
				what: fmt.Sprintf("DR tag %q has ended as %s, so this cluster follows nothing and is still read-only", tag.Name, tag.State),
				next: "see why it ended, and then start it again or make this cluster writable",
				commands: []admin.Command{
					{To: "see why", Run: "sluice dr status --tag " + words.Shell(tag.Name)},
					{To: "make this cluster writable, with its data", Run: "sluice dr abort --tag " + words.Shell(tag.Name)},
				},
			}))
		}
	}
	return problems
}
