package health

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
)

var (
	drEnded   = critical("dr_ended")
	drStalled = critical("dr_stalled")
	drBehind  = warning("dr_behind")
	drPaused  = warning("dr_paused")
)

// DR is how the job stands of which this cluster is the destination. It is zero if there is none.
type DR struct {
	Tag     raftfsm.Tag
	Report  admin.DRStatus
	Partial bool   // its LastError says only that some members of the source are missing
	Vetoes  string // the members that run without --allow-flush
	Level   raftfsm.Level
}

// State is the job's row in a status.
func (d DR) State() admin.TagState {
	return admin.TagState{
		Kind: string(d.Tag.Kind), Tag: d.Tag.Name, State: string(d.Tag.State), LagSeconds: d.Report.LagSeconds, Error: d.Report.LastError,
	}
}

// DRStalled reports whether the source's writes have stopped arriving.
func (s Summary) DRStalled() bool { return slices.Contains(s.Codes, drStalled.Code) }

func (d DR) problems() []admin.Problem {
	name := fmt.Sprintf("DR tag %q", d.Tag.Name)
	kind, about := drBehind, details{tag: d.Tag.Name, commands: d.command("see how far behind it is", "status")}
	switch {
	case !d.Tag.Locks:
		return nil
	case !d.Tag.State.Active():
		return []admin.Problem{d.ended()}
	case d.Tag.State == raftfsm.Paused:
		kind, about.what = drPaused, name+" is paused, so this cluster gets none of its source's writes"
		about.next, about.commands = "resume it before the log that the source keeps for it passes its cap", d.command("resume it", "resume")
		about.occurrence = pauseOf(d.Tag)
	case d.Partial:
		about.what, about.next = name+" may lack writes: "+d.Report.LastError, "bring every member of the source back"
	case d.Report.LastError != "":
		kind, about.what = drStalled, name+" is held up: "+d.Report.LastError
		about.next = "mend that, and it goes on by itself; if the source is lost, fail over to this cluster"
		about.commands = append(about.commands, d.command("fail over, with the data that it has", "abort")...)
	case d.Report.Restorable && d.Report.LagSeconds >= problemCopyLag:
		about.what = fmt.Sprintf("%s lacks the source's writes of the last %s", name, words.Span(d.Report.LagSeconds))
		about.next = "check that this cluster, and the link to it, keep up with the source"
	default:
		return nil
	}
	return []admin.Problem{kind.problem(about)}
}

// WayOn says what can be done about a job that has ended.
func (d DR) WayOn() (next string, commands []admin.Command) {
	ended := d.ended()
	return ended.Next, ended.Commands
}

func (d DR) ended() admin.Problem {
	source, scheme := d.Tag.DR.Source, "redis://"
	if source.TLS {
		scheme = "rediss://"
	}
	from := " --source " + words.Shell(scheme+source.Addrs[0])
	next := "copy the source anew, giving its password and CA as at the first start, or make this cluster writable"
	commands := slices.Concat(d.command("copy the source anew, in place of this cluster's data", "start --flush"+from), d.command("make this cluster writable, with its data", "abort"))
	if d.Level < raftfsm.Level2 {
		next = "make this cluster writable, and then, if it should follow again, copy the source anew, giving its password and CA as at the first start"
		slices.Reverse(commands)
	}
	if d.Vetoes != "" {
		next += "; before a new copy, restart " + d.Vetoes + " with --allow-flush"
	}
	if d.mayMerge() {
		next = "merge with the source, giving its admin password and CA, which keeps this cluster's data; failing that, " + next
		commands = slices.Concat(d.command("keep the writes of both clusters, and follow the source", "start --merge"+from), commands)
	}
	return drEnded.problem(details{
		tag:  d.Tag.Name,
		what: fmt.Sprintf("DR tag %q has ended as %s, so this cluster follows nothing and is still read-only: %s", d.Tag.Name, d.Tag.State, d.Tag.Error),
		next: next, commands: commands,
	})
}

// mayMerge reports whether a job ended in a way that leaves both clusters in the epochs that they shared.
func (d DR) mayMerge() bool {
	lostItsStream := d.Tag.State == raftfsm.AbortedOverflow || d.Tag.State == raftfsm.AbortedSourceStreamEnded
	return d.Level >= raftfsm.Level2 && d.Tag.DR.Mirrors && (d.Tag.DR.Merging || lostItsStream)
}

func (d DR) command(to, arguments string) []admin.Command {
	return run(to, "sluice dr "+arguments+" --tag "+words.Shell(d.Tag.Name))
}
