package cli

import (
	"errors"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

// errNothingToRepair ends the question early, since sound data needs no consent.
var errNothingToRepair = errors.New("the data is sound")

func (p Process) repairCommand() *cli.Command {
	return &cli.Command{
		Name:  "repair",
		Usage: "save what can be saved of a stopped node's damaged data",
		Description: "It is for a node that has no sound peer; any other repairs itself when it starts.\n" +
			"The damaged files are kept, so it needs room for a second copy of the data.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "disk-dir", Aliases: []string{"D"}, Usage: "data `DIR` of the stopped node"},
			switchFlag("dry-run", "say what is damaged and what is gone, and change nothing"),
			yesFlag(false), jsonFlag(),
		},
		Action: p.repair,
	}
}

func (p Process) repair(c *cli.Context) error {
	dir, dryRun := c.String("disk-dir"), c.Bool("dry-run")
	if dir == "" {
		return usagef(c, "give the data directory of the stopped node with --disk-dir DIR")
	}
	if !dryRun {
		var found admin.Repair
		err := p.confirm(c, func(w io.Writer) (err error) {
			found, err = node.Repair(dir, true)
			if err != nil {
				return err
			}
			if len(found.Damage) == 0 {
				return errNothingToRepair
			}
			describeDamage(w, found)
			printf(w, "This replaces the data in %s with what can be saved of it, and keeps the damaged files.\n", dir)
			printf(w, "If the node has a peer with sound data, start it instead: it then repairs itself.\n")
			return nil
		})
		if errors.Is(err, errNothingToRepair) {
			found.DryRun = false
			return show(c, found, describeRepair)
		} else if err != nil {
			return err
		}
	}
	result, err := node.Repair(dir, dryRun)
	if err != nil {
		return err
	}
	return show(c, result, describeRepair)
}

func describeDamage(w io.Writer, result admin.Repair) {
	printf(w, "Damaged:\n")
	for _, damage := range result.Damage {
		printf(w, "  %s\n", damage)
	}
	if len(result.Gone) == 0 {
		printf(w, "Nothing is gone: the rest of the files hold all the data.\n")
		return
	}
	printf(w, "Gone:\n")
	for _, gone := range result.Gone {
		printf(w, "  %s\n", gone)
	}
	printf(w, "Peers that hold any of that give it back. Backups and DR copies keep it: the repaired node ends their streams when it starts.\n")
}

func describeRepair(w io.Writer, result admin.Repair) {
	if len(result.Damage) == 0 {
		printf(w, "The data is sound, so there is nothing to repair.\n")
		return
	}
	describeDamage(w, result)
	if result.DryRun {
		printf(w, "This was a dry run, and nothing was changed.\n")
		return
	}
	printf(w, "Saved %s. The node can start now. The damaged files are in %s; delete that folder when you no longer need it.\n",
		words.Count(result.Keys, "key"), result.Original)
}
