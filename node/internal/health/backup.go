package health

import (
	"fmt"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
)

var (
	backupEnded       = critical("backup_ended")
	backupStalled     = critical("backup_stalled")
	backupBehind      = warning("backup_behind")
	backupPaused      = warning("backup_paused")
	backupNotExpiring = warning("backup_not_expiring")
	restoreUnfinished = critical("restore_unfinished")
)

// A backup or a DR copy that is at work, and yet this many seconds behind, is a problem.
const problemCopyLag = 300

// Backups is how the cluster's backups and restores stand.
type Backups struct {
	Jobs []Backup
	// Restore holds the arguments of a restore that has begun and not ended, or is empty.
	Restore string
}

// Backup is how one backup stands.
type Backup struct {
	Tag      raftfsm.Tag
	Report   admin.Backup // its LastError is the cause of a holdup, or of an end that nobody asked for
	Holdup   Holdup
	SinceEnd time.Duration
}

// Holdup is what keeps a backup from going on.
type Holdup int

// The holdups.
const (
	NoHoldup      Holdup = iota
	CannotStore          // its owner cannot put files at the destination
	CannotRecord         // its owner cannot tell Raft how far the files have come
	OwnerIsAbsent        // the member that does the work does not answer
)

func (b Backups) problems() (problems []admin.Problem) {
	for _, job := range b.Jobs {
		if problem, ok := job.problem(); ok {
			problems = append(problems, problem)
		}
	}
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

// State is the backup's row in a status.
func (b Backup) State() admin.TagState {
	state := admin.TagState{
		Kind: string(b.Tag.Kind), Tag: b.Tag.Name, State: string(b.Tag.State),
		LagSeconds: b.Report.LagSeconds, Error: b.Report.LastError,
	}
	if b.endedUnasked() { // its files go on growing older, and a lag of zero would clear an alert
		state.LagSeconds = max(b.SinceEnd, 0).Round(time.Millisecond).Seconds()
	}
	return state
}

// endedUnasked leaves out the ends that an admin chose, which include a reset of streams.
func (b Backup) endedUnasked() bool {
	return b.Tag.State == raftfsm.Failed || b.Tag.State == raftfsm.AbortedOverflow
}

func (b Backup) problem() (admin.Problem, bool) {
	name, state := fmt.Sprintf("backup %q", b.Tag.Name), b.Tag.State
	d := details{tag: b.Tag.Name}
	switch {
	case b.endedUnasked():
		d.what = fmt.Sprintf("%s has ended as %s, and stores no more writes: %s", name, state, b.Report.LastError)
		d.next, d.commands, d.occurrence = "start it again under the same tag", b.startCommand(), b.Tag.Run
		return backupEnded.problem(d), true

	case state == raftfsm.Completed && len(b.Report.Missing) > 0:
		d.what = fmt.Sprintf("%s has completed, but may lack the latest writes made on %s", name, list(b.Report.Missing))
		d.next, d.commands, d.occurrence = "take it again once every member answers", b.startCommand(), b.Tag.Run
		return backupBehind.problem(d), true

	case !state.Active():
		return admin.Problem{}, false

	case state == raftfsm.Paused:
		d.what = name + " is paused, so it stores no writes, and every member keeps its log for it"
		d.next, d.commands, d.occurrence = "resume it before that log passes its cap", b.command("resume it", "resume"), pauseOf(b.Tag)
		return backupPaused.problem(d), true

	case b.Holdup != NoHoldup:
		d.what = fmt.Sprintf("%s is held up: %s", name, b.Report.LastError)
		d.next = b.wayOn() + "; the backup then goes on by itself, and loses nothing unless the log kept for it passes its cap first"
		d.commands = b.command("see how far behind it is", "status")
		return backupStalled.problem(d), true

	case len(b.Report.Missing) > 0:
		d.what = fmt.Sprintf("%s may lack the latest writes made on %s", name, list(b.Report.Missing))
		d.next = "bring every member back, and the backup takes up those writes by itself"
		return backupBehind.problem(d), true

	case b.Report.Restorable && b.Report.LagSeconds >= problemCopyLag:
		d.what = fmt.Sprintf("%s lacks the writes of the last %s", name, words.Span(b.Report.LagSeconds))
		d.next = "check that its destination takes files as fast as the cluster takes writes"
		d.commands = b.command("see whether it catches up", "status")
		return backupBehind.problem(d), true

	case b.Report.ExpiryError != "":
		d.what = fmt.Sprintf("%s goes on, but cannot remove its old files: %s", name, b.Report.ExpiryError)
		d.next = "mend that before " + b.Tag.Backup.Dest + " fills up; the backup tries again by itself"
		return backupNotExpiring.problem(d), true
	}
	return admin.Problem{}, false
}

func (b Backup) wayOn() string {
	switch b.Holdup {
	case OwnerIsAbsent:
		return "bring " + b.Report.Node + " back"
	case CannotRecord:
		return "give the cluster its quorum back"
	default:
		return fmt.Sprintf("see to it that %s can write to %s: check the mount or the network, the free space and the permissions", b.Report.Node, b.Tag.Backup.Dest)
	}
}

func (b Backup) command(to, verb string) []admin.Command {
	return run(to, "sluice backup "+verb+" --tag "+words.Shell(b.Tag.Name))
}

func (b Backup) startCommand() []admin.Command {
	job := b.Tag.Backup
	line := "sluice backup start --tag " + words.Shell(b.Tag.Name) + " --dest " + words.Shell(job.Dest)
	if job.Continuous {
		line += " --continuous"
	}
	if job.Continuous && job.SnapshotEveryMs > 0 {
		line += " --snapshot-interval " + (time.Duration(job.SnapshotEveryMs) * time.Millisecond).String()
	}
	if job.KeepMs > 0 {
		line += " --keep " + (time.Duration(job.KeepMs) * time.Millisecond).String()
	}
	for _, recipient := range job.Recipients {
		line += " --recipient " + words.Shell(recipient)
	}
	return run("start it again", line)
}

// pauseOf tells one pause of a job from the next, since each change raises its tag's version.
func pauseOf(tag raftfsm.Tag) string { return fmt.Sprint(tag.Run, " ", tag.Version) }
