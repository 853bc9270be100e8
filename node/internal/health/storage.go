package health

import "github.com/sluicedb/sluice/node/admin"

var (
	dataDamaged       = unfit("data_damaged")
	writesRefused     = critical("writes_refused")
	replicationStalls = critical("replication_stalled")
)

// Storage is what a member knows of its own data.
type Storage struct {
	Damage  error // stored data cannot be read
	Refusal error // why clients' writes are refused
	Stall   error // why its peers' writes cannot be applied
	Fill    Fill
}

func (s Storage) problems(self string) (problems []admin.Problem) {
	if s.Damage != nil { // the rest follows from that
		return []admin.Problem{dataDamaged.problem(details{
			member: self,
			what:   self + " has damaged data: " + s.Damage.Error(),
			next:   "stop it, check its disk, and start it on an empty data directory",
		})}
	}
	problems = s.Fill.problems(self)
	if s.Refusal != nil {
		problems = append(problems, writesRefused.problem(details{
			member: self,
			what:   self + " refuses writes: " + s.Refusal.Error(),
			next:   "make room on it; writes resume by themselves",
		}))
	}
	if s.Stall != nil {
		problems = append(problems, replicationStalls.problem(details{
			member: self,
			what:   self + " cannot apply its peers' writes: " + s.Stall.Error(),
			next:   "mend that, and it catches up by itself",
		}))
	}
	return problems
}
