package cli

import (
	"cmp"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

func (p Process) historyCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:    "history",
		usage:   "show who flushed, reset, removed or recovered what, and when",
		admin:   true,
		timeout: 30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			history, err := report[admin.History](c.Context, member, "HISTORY")
			if err != nil {
				return err
			}
			return show(c, history, describeHistory)
		},
	})
}

func describeHistory(w io.Writer, history admin.History) {
	if len(history.Events) == 0 {
		printf(w, "Nothing has been flushed, removed or recovered.\n")
		return
	}
	var rows [][]string
	for _, e := range history.Events {
		rows = append(rows, []string{e.Time.UTC().Format(time.RFC3339), e.Action, cmp.Or(e.User, "-"), cmp.Or(e.Client, "-"), cmp.Or(e.Node, "-"), e.Outcome})
	}
	printTable(w, []string{"TIME", "ACTION", "USER", "CLIENT", "NODE", "OUTCOME"}, rows)
}
