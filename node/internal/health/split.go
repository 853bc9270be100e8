package health

import "github.com/sluicedb/sluice/node/admin"

// Split returns a problem which shows that nodes that were set up as one cluster are in
// two. While there is one, the members that a node knows of may not be all the replicas.
func Split(problems []admin.Problem) (admin.Problem, bool) {
	for _, problem := range problems {
		if foreignCluster.is(problem) || oldClusterAlive.is(problem) {
			return problem, true
		}
	}
	return admin.Problem{}, false
}
