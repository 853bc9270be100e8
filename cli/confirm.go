package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/sluicedb/sluice/node/admin"
)

func yesFlag(hidden bool) cli.Flag {
	return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first", Hidden: hidden, DisableDefaultText: true}
}

// confirm has explain say what is about to happen, and asks whether to go on.
// With --yes it does neither.
func (p Process) confirm(c *cli.Context, explain func(io.Writer) error) error {
	if slices.ContainsFunc(c.Lineage(), func(level *cli.Context) bool { return level.App != nil && level.Bool("yes") }) {
		return nil
	}
	if err := explain(p.Stderr); err != nil {
		return err
	}
	if file, ok := p.Stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return errors.New("there is no terminal to ask on, so nothing was done; pass --yes to go ahead")
	}
	printf(p.Stderr, "Go ahead? [y/N] ")
	answer, err := bufio.NewReader(p.Stdin).ReadString('\n')
	if err != nil {
		printf(p.Stderr, "\n")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err != nil || (answer != "y" && answer != "yes") {
		return errors.New("nothing was done")
	}
	return nil
}

// confirmOn is confirm for an explanation that draws on the cluster's status.
// The cluster's problems come first, since they may change the answer.
func (p Process) confirmOn(c *cli.Context, member *client, explain func(io.Writer, admin.Status) error) error {
	return p.confirm(c, func(w io.Writer) error {
		status, err := member.status(c.Context)
		if err != nil {
			return err
		}
		printProblems(w, plain, status)
		if status.ClusterID == "" {
			return errors.New(status.Name + " has not joined a cluster, so nothing was done; name a member with --url")
		}
		return explain(w, status)
	})
}
