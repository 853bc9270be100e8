package health

import "github.com/sluicedb/sluice/node/admin"

var restoreUnfinished = critical("restore_unfinished")

// Backups is how the cluster's backups and restores stand.
type Backups struct {
	// Restore holds the arguments of a restore that has begun and not ended, or is empty.
	Restore string
}

func (b Backups) problems() (problems []admin.Problem) {
	if b.Restore != "" {
		problems = append(problems, restoreUnfinished.problem(details{
			what: "a restore has begun and not finished, so the data may be incomplete",
			next: "if it is no longer running, run it again or give it up",
			commands: []admin.Command{
				{To: "run it again", Run: "sluice restore " + b.Restore},
				{To: "give it up", Run: "sluice restore --abandon"},
			},
		}))
	}
	return problems
}
