package cli

import (
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

func (p Process) dismissCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "dismiss",
		usage: "accept a problem that cannot or need not be mended",
		description: "The problem no longer counts on any member, and the history says who dismissed it.\n" +
			"If it happens anew, it shows again. This needs a quorum.",
		flags:   []cli.Flag{&cli.StringFlag{Name: "id", Usage: "`ID` of the problem, as node status shows it"}},
		admin:   true,
		timeout: 30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			request := admin.Dismiss{ID: c.String("id")}
			if request.ID == "" {
				return usagef(c, "say which problem with --id ID; `sluice node status` shows the id of each that can be dismissed")
			}
			problem, err := operate[admin.Problem](c.Context, member, "PROBLEMS", "DISMISS", request)
			if err != nil {
				return err
			}
			return show(c, problem, func(w io.Writer, problem admin.Problem) { printf(w, "Dismissed: %s\n", problem.What) })
		},
	})
}
