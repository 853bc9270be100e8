package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

type removeResult struct {
	Removed string `json:"removed"`
}

func (p Process) removeCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "remove",
		usage:       "take a member out of the cluster",
		description: "A removed node keeps its files and answers FENCED, until it is started with --rejoin.",
		flags:       []cli.Flag{&cli.StringFlag{Name: "name", Usage: "`NAME` of the member, as node status shows it"}, yesFlag(false)},
		admin:       true,
		timeout:     30 * time.Second,
		run:         p.remove,
	})
}

func (p Process) remove(c *cli.Context, member *client) error {
	name := c.String("name")
	if name == "" {
		return usagef(c, "say which member with --name NAME; `sluice node status` lists them")
	}
	err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
		printMembers(w, plain, status)
		doomed, found := memberNamed(status, name)
		if !found {
			return fmt.Errorf("no member is named %q", name)
		}
		printf(w, "\nThis removes %s (%s) from cluster %s. It keeps its files, but serves no data until it is started with --rejoin.\n",
			name, doomed.Addr, status.ClusterID)
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := member.call(c.Context, "SYSTEM", "REMOVE", name); err != nil {
		return err
	}
	return show(c, removeResult{name}, func(w io.Writer, result removeResult) { printf(w, "Removed %s.\n", result.Removed) })
}
