package cli

import "github.com/urfave/cli/v2"

func (p Process) drCommand() *cli.Command {
	return &cli.Command{Name: "dr", Usage: "keep a second cluster as a live copy"}
}
