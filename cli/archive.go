package cli

import "github.com/urfave/cli/v2"

// archiveCommands are the backup commands that need no cluster.
func (p Process) archiveCommands() []*cli.Command { return nil }
