package cli

import "github.com/urfave/cli/v2"

func (p Process) restoreCommand() *cli.Command {
	return &cli.Command{Name: "restore", Usage: "load a backup into a cluster"}
}
