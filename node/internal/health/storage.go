package health

import (
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

var (
	dataDamaged       = unfit("data_damaged")
	dataLost          = critical("data_lost")
	storageFailed     = unfit("storage_failed")
	writesRefused     = critical("writes_refused")
	checkpointStalled = warning("checkpoint_stalled")
	replicationStalls = critical("replication_stalled")
)

// Storage is what a member knows of its own data.
type Storage struct {
	Dir        string // its --disk-dir
	Failure    error  // the storage under Dir has failed or gone away
	Refusal    error  // why clients' writes are refused
	RowsStall  error  // why its checkpoints fail
	PeersStall error  // why its peers' writes cannot be applied
	Fill       Fill

	Damage error // stored data cannot be read, and has not been repaired yet
	Repair Repair
	// LossKeptIn is the folder with the damaged files of a repair that may not have saved everything.
	LossKeptIn string
}

// Repair is what keeps a member from repairing itself. It is zero while nothing does.
type Repair struct {
	NoSource bool     // no member with sound data answers
	Absent   []string // members that must answer first
	Failure  error    // of the last step
}

func (s Storage) problems(self string) (problems []admin.Problem) {
	if s.LossKeptIn != "" {
		problems = append(problems, dataLost.problem(details{
			member:     self,
			what:       self + " was repaired, and writes that only it had may be lost; the damaged files are in " + s.LossKeptIn,
			next:       "restore what is missing from a backup, if there is one, and delete that folder when you no longer need it",
			occurrence: s.LossKeptIn,
		}))
	}
	switch { // each of these explains all below it
	case s.Failure != nil:
		return append(problems, storageFailed.problem(details{
			member: self,
			what:   self + " refuses writes, because they would be lost: " + s.Failure.Error(),
			next:   "put its storage back, and writes resume by themselves; if that is gone, keep it running until its peers or a backup have its data",
		}))
	case s.Damage != nil:
		return append(problems, s.damaged(self))
	case s.Refusal != nil:
		problems = append(problems, writesRefused.problem(details{
			member: self,
			what:   self + " refuses writes: " + s.Refusal.Error(),
			next:   "make room on it; writes resume by themselves",
		}))
	case s.RowsStall != nil:
		problems = append(problems, checkpointStalled.problem(details{
			member: self,
			what:   self + " cannot take a checkpoint, so its log grows and it will come to refuse writes: " + s.RowsStall.Error(),
			next:   "mend that, and it goes on by itself; nothing is lost",
		}))
	}
	if s.PeersStall != nil {
		problems = append(problems, replicationStalls.problem(details{
			member: self,
			what:   self + " cannot apply its peers' writes: " + s.PeersStall.Error(),
			next:   "mend that, and it catches up by itself",
		}))
	}
	return append(problems, s.Fill.problems(self)...)
}

func (s Storage) damaged(self string) admin.Problem {
	d := details{member: self, what: self + " has damaged data: " + s.Damage.Error(), next: "it repairs itself; check its disk"}
	repair := s.Repair
	switch {
	case repair.NoSource:
		d.next = "bring back a member that has sound data, and it repairs itself; if there is none, stop it and repair its files"
		d.commands = run("save all that can be saved, once it has stopped", "sluice node admin repair --disk-dir "+words.Shell(s.Dir))
	case repair.Absent != nil:
		d.next = "bring back or remove " + list(repair.Absent) + ", which may have writes that it cannot read; its repair then goes on"
	case repair.Failure != nil:
		d.next = "its repair keeps failing, so check its disk: " + repair.Failure.Error()
	}
	return dataDamaged.problem(d)
}
