package cli

import (
	"cmp"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

func (p Process) statusCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:    "status",
		usage:   "show the cluster as one member sees it",
		timeout: 10 * time.Second,
		run: func(c *cli.Context, member *client) error {
			status, err := member.status(c.Context)
			if err != nil {
				return err
			}
			return show(c, status, describeStatus)
		},
	})
}

func printProblems(w io.Writer, status admin.Status) {
	for _, problem := range status.Problems {
		printf(w, "Problem: %s\n   Next: %s\n\n", problem.What, problem.Next)
	}
}

func describeStatus(w io.Writer, status admin.Status) {
	printProblems(w, status)
	if status.ClusterID == "" {
		printf(w, "%s has not joined a cluster.\n", status.Name)
		return
	}
	printf(w, "Cluster %s, epoch %d, leader %s%s, as seen by %s\n\n",
		status.ClusterID, status.Epoch, cmp.Or(status.Leader, "none"), either(status.ReadOnly, ", read-only", ""), status.Name)
	printMembers(w, status)
}

func printMembers(w io.Writer, status admin.Status) {
	var rows [][]string
	for _, m := range status.Members {
		role := either(m.Name == status.Leader, "leader", either(m.Voter, "voter", "non-voter"))
		state := either(m.Fenced, "fenced", either(m.Reachable, "up", "unreachable"))
		lag := time.Duration(m.LagSeconds * float64(time.Second)).Round(time.Millisecond)
		rows = append(rows, []string{
			m.Name, m.Addr, role, state, either(m.Reachable, humanize.Comma(m.Keys), "-"), lag.String(),
			either(m.Disk, "disk", "memory"), either(m.AllowFlush, "yes", either(m.AllowFlushDB, "flushdb", "no")), m.Version,
		})
	}
	printTable(w, []string{"NAME", "ADDRESS", "ROLE", "STATE", "KEYS", "LAG", "STORAGE", "FLUSH", "VERSION"}, rows)
}
