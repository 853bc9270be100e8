package health

import (
	"slices"

	"github.com/sluicedb/sluice/node/admin"
)

// Sift parts problems into those that stand and those that an admin has dismissed,
// whose ids are given. Neither result is nil.
func Sift(problems []admin.Problem, dismissedIDs []string) (standing, dismissed []admin.Problem) {
	standing, dismissed = []admin.Problem{}, []admin.Problem{}
	for _, problem := range problems {
		if problem.ID != "" && slices.Contains(dismissedIDs, problem.ID) {
			problem.Commands = nil
			dismissed = append(dismissed, problem)
		} else {
			standing = append(standing, problem)
		}
	}
	return standing, dismissed
}

func dismissCommand(id string) admin.Command {
	return admin.Command{To: "accept it as it is", Run: "sluice node admin dismiss --id " + id}
}
