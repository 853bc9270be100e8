package cli

import (
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/node/admin"
)

const recoverWarning = "This makes %s the only member of a new cluster, with the data it has.\n" +
	"Do it on one node only, and only if the quorum is gone for good. Other nodes come back with --rejoin.\n"

func (p Process) recoverCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "recover",
		usage:       "start a new cluster from one node, when the quorum is gone for good",
		description: "Name a running node with --url, or the directory of a stopped one with --disk-dir.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "disk-dir", Aliases: []string{"D"}, Usage: "data `DIR` of a stopped node"},
			yesFlag(false),
		},
		admin:   true,
		timeout: time.Minute,
		run: func(c *cli.Context, member *client) error {
			var result admin.Recovery
			var err error
			if c.IsSet("disk-dir") {
				result, err = p.recoverOffline(c)
			} else {
				result, err = p.recoverOnline(c, member)
			}
			if err != nil {
				return err
			}
			return show(c, result, describeRecovery)
		},
	})
}

func (p Process) recoverOffline(c *cli.Context) (admin.Recovery, error) {
	dir := c.String("disk-dir")
	if dir == "" || c.IsSet("url") {
		return admin.Recovery{}, usagef(c, "give either --url for a running node or --disk-dir DIR for a stopped one")
	}
	if err := p.confirm(c, func(w io.Writer) error { printf(w, recoverWarning, "the node in "+dir); return nil }); err != nil {
		return admin.Recovery{}, err
	}
	return node.Recover(dir)
}

func (p Process) recoverOnline(c *cli.Context, member *client) (admin.Recovery, error) {
	err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
		printMembers(w, plain, status)
		printf(w, "\n"+recoverWarning, status.Name)
		return nil
	})
	if err != nil {
		return admin.Recovery{}, err
	}
	return report[admin.Recovery](c.Context, member, "RECOVER")
}

func describeRecovery(w io.Writer, result admin.Recovery) {
	printf(w, "Recovered as cluster %s, at epoch %d.\n", result.ClusterID, result.Epoch)
	if len(result.Dropped) > 0 {
		printf(w, "No longer members: %s. To bring one back, start it with --rejoin and this node in --seed-addrs.\n", strings.Join(result.Dropped, ", "))
	}
}
