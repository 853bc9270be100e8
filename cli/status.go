package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) statusCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "status",
		usage:       "show the cluster as one member sees it",
		description: "It exits with status 3 if the cluster has a problem, and with 1 if the member cannot be asked.",
		timeout:     10 * time.Second,
		run: func(c *cli.Context, member *client) error {
			status, err := member.status(c.Context)
			if err != nil {
				return err
			}
			err = show(c, status, func(w io.Writer, status admin.Status) { describeStatus(w, p.palette(), status) })
			if err == nil && len(status.Problems) > 0 {
				return problemsError(len(status.Problems))
			}
			return err
		},
	})
}

// problemsError is how many problems a status has shown.
type problemsError int

func (e problemsError) Error() string { return "the cluster has " + words.Count(int(e), "problem") }

func printProblems(w io.Writer, paint palette, status admin.Status) {
	for _, problem := range status.Problems {
		kind := ""
		if problem.Code != "" { // release 0.1.0 gives none
			kind = fmt.Sprintf(" (%s, %s)", problem.Severity, problem.Code)
		}
		printf(w, "%s %s%s\n   %s %s\n", paint.bad("Problem:"), problem.What, kind, paint.strong("Next:"), problem.Next)
		printCommands(w, problem.Commands)
		printf(w, "\n")
	}
}

// printCommands follows a line that begins with "Next:".
func printCommands(w io.Writer, commands []admin.Command) {
	for _, command := range commands {
		printf(w, "         To %s:\n           %s\n", command.To, command.Run)
	}
}

func describeStatus(w io.Writer, paint palette, status admin.Status) {
	printProblems(w, paint, status)
	for _, problem := range status.Dismissed {
		printf(w, "Dismissed: %s\n\n", problem.What)
	}
	if status.ClusterID == "" {
		printf(w, "%s has not joined a cluster.\n", status.Name)
		return
	}
	printf(w, "Cluster %s, epoch %d, leader %s%s, as seen by %s%s\n\n",
		status.ClusterID, status.Epoch, cmp.Or(status.Leader, "none"), either(status.ReadOnly, ", read-only", ""), status.Name,
		either(len(status.Problems) == 0, ": "+paint.good("healthy"), ""))
	printMembers(w, paint, status)
	if len(status.Modes) > 0 {
		printf(w, "\nConsistency: %s. Decider: %s.", words.Modes(status.Modes), cmp.Or(status.Decider, "none"))
	}
	if eviction := words.Eviction(status.Members); eviction != "" {
		printf(w, "\nEviction: %s.", eviction)
	}
	if len(status.LevelHolds) > 0 {
		printf(w, "\nLevel %d. For it to rise: %s.\n", status.Level, admin.HoldSteps(status.LevelHolds))
	} else if status.Level > 0 {
		printf(w, "\nLevel %d.\n", status.Level)
	}

	var streams, tags, resets [][]string
	for _, s := range status.Streams {
		streams = append(streams, []string{
			s.ID, s.Kind, s.Tag, fmt.Sprintf("%s of %s (%d%%)", words.Size(s.RetainedBytes), words.Size(s.MaxRetainedBytes), words.Share(s)),
			words.Span(s.IdleSeconds) + either(s.Abandoned, paint.bad(" (abandoned?)"), ""),
		})
	}
	for _, tag := range status.Tags {
		tags = append(tags, []string{tag.Tag, tag.Kind, tag.State, words.CopyLag(tag)})
	}
	for _, e := range status.RecentResets {
		resets = append(resets, []string{e.Action, words.Ago(e.Time, time.Now()), cmp.Or(e.User, "-"), cmp.Or(e.Node, "-"), e.Outcome})
	}
	printSection(w, []string{"STREAM", "KIND", "TAG", "RETAINED", "IDLE"}, streams)
	printSection(w, []string{"TAG", "KIND", "STATE", "LAG"}, tags)
	printKeptEpochs(w, status.KeptEpochs)
	printSection(w, fixtureHeadings, fixtureRows(status.Fixtures))
	printSection(w, []string{"RESET", "WHEN", "USER", "THROUGH", "OUTCOME"}, resets)
}

func printSection(w io.Writer, headings []string, rows [][]string) {
	if len(rows) > 0 {
		printf(w, "\n")
		printTable(w, headings, rows)
	}
}

func printMembers(w io.Writer, paint palette, status admin.Status) {
	headings, rows := []string{"NAME", "ADDRESS", "ROLE", "STATE", "KEYS", "LAG", "STORAGE", "FLUSH", "VERSION"}, [][]string(nil)
	if status.HasSites() {
		headings = append(headings, "SITE")
	}
	for _, m := range status.Members {
		state := words.State(m)
		rows = append(rows, []string{
			m.Name, m.Addr, words.Role(status, m), either(state == "up", paint.good(state), paint.bad(state)),
			words.Keys(m), worstLag(paint, m), words.Storage(m), words.OptIn(m), m.Version, words.Site(m),
		}[:len(headings)])
	}
	printTable(w, headings, rows)
}

// worstLag names the member that m is furthest behind.
func worstLag(paint palette, m admin.Member) string {
	seconds, text := 0.0, words.Span(m.LagSeconds)
	for _, name := range slices.Sorted(maps.Keys(m.BehindSeconds)) {
		if behind := m.BehindSeconds[name]; behind > seconds {
			seconds, text = behind, words.Span(behind)+" behind "+name
		}
	}
	return either(seconds >= words.NotableLag, paint.bad(text), text)
}
