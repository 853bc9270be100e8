package cli

import "github.com/urfave/cli/v2"

func (p Process) backupCommand() *cli.Command {
	return &cli.Command{Name: "backup", Usage: "make, watch and look after backups", Subcommands: p.archiveCommands()}
}
