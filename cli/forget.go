package cli

import (
	"io"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

type forgetResult struct {
	Forgot string `json:"forgot"` // the node's name
}

func (p Process) forgetCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "forget",
		usage:       "drop one node's memory, as a restart would",
		description: "The node must run with --allow-forget. What is on its disk or on its peers comes back.",
		flags:       []cli.Flag{yesFlag(false)},
		admin:       true,
		timeout:     5 * time.Minute,
		run: func(c *cli.Context, member *client) error {
			status, err := member.status(c.Context)
			if err != nil {
				return err
			}
			if err := p.confirm(c, func(w io.Writer) error { explainForget(w, status); return nil }); err != nil {
				return err
			}
			if _, err := member.call(c.Context, "SYSTEM", "FORGETALL"); err != nil {
				return err
			}
			return show(c, forgetResult{status.Name}, func(w io.Writer, result forgetResult) {
				printf(w, "%s has dropped its memory and started afresh.\n", result.Forgot)
			})
		},
	})
}

func explainForget(w io.Writer, status admin.Status) {
	var outcome string
	self, isMember := memberNamed(status, status.Name)
	switch {
	case !isMember:
		outcome = "It is not a member of a cluster, so only what it has on a disk can come back."
	case self.Disk:
		outcome = "It then reloads from its disk."
	case len(status.Members) > 1:
		outcome = "It then refills from its peers."
	default:
		outcome = "It has no disk and no peers, so its data, now " + words.Count(self.Keys, "key") + ", is lost."
	}
	printProblems(w, plain, status)
	printf(w, "This makes %s drop all that it holds in memory. %s\n", status.Name, outcome)
}

func memberNamed(status admin.Status, name string) (admin.Member, bool) {
	i := slices.IndexFunc(status.Members, func(m admin.Member) bool { return m.Name == name })
	if i < 0 {
		return admin.Member{}, false
	}
	return status.Members[i], true
}
