package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

type modesResult struct {
	Modes   []string `json:"modes"` // by database
	Decider string   `json:"decider"`
}

// modePromises says what an operator agrees to with each mode.
var modePromises = map[string]string{
	admin.ModeOrdered: "A write waits for the nodes of its site. Conditional writes and pops have one winner, and are refused without a majority.",
	admin.ModeStrict:  "Every command, reads too, is decided on one node, and is refused without a majority.",
	admin.ModeLocal:   "Nothing waits for another node. A read can miss a write made through another, and a lock or a pop can have several winners.",
}

func (p Process) consistencyCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "consistency",
		usage: "list the databases' consistency modes, or set one",
		description: fmt.Sprintf("ordered  %s\nstrict   %s\nlocal    %s\n\nA change needs a quorum, and a change to strict needs every member.",
			modePromises[admin.ModeOrdered], modePromises[admin.ModeStrict], modePromises[admin.ModeLocal]),
		flags: []cli.Flag{
			&cli.StringFlag{Name: "db", Usage: "number of the database to change, `N`"},
			&cli.StringFlag{Name: "mode", Usage: "its new `MODE`: ordered, strict or local"},
			yesFlag(false),
		},
		admin:   true,
		timeout: 30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			if c.IsSet("db") || c.IsSet("mode") {
				return p.setMode(c, member)
			}
			status, err := member.status(c.Context)
			if err != nil {
				return err
			}
			if len(status.Modes) == 0 {
				return fmt.Errorf("%s knows of no modes: it has not joined a cluster, or runs release 0.1; name another member with --url", status.Name)
			}
			return show(c, modesResult{status.Modes, status.Decider}, func(w io.Writer, _ modesResult) { printModes(w, status) })
		},
	})
}

func printModes(w io.Writer, status admin.Status) {
	var rows [][]string
	for db, mode := range status.Modes {
		rows = append(rows, []string{strconv.Itoa(db), mode})
	}
	printTable(w, []string{"DB", "MODE"}, rows)
	if len(status.LevelHolds) > 0 {
		printf(w, "\nEvery database is local until the cluster's level rises. For that: %s.\n", admin.HoldSteps(status.LevelHolds))
	} else {
		printf(w, "\nDecider: %s.\n", cmp.Or(status.Decider, "none"))
	}
}

// parseMode checks the words that ask for a change of mode.
func parseMode(db, mode string) (request admin.SetMode, err error) {
	const databases = 16
	request.Mode = strings.ToLower(mode)
	request.DB, err = strconv.Atoi(db)
	if err != nil || request.DB < 0 || request.DB >= databases {
		return request, fmt.Errorf("the database must be a number from 0 to %d, not %.40q", databases-1, db)
	}
	if modePromises[request.Mode] == "" {
		return request, fmt.Errorf("the mode must be ordered, strict or local, not %.40q", mode)
	}
	return request, nil
}

func (p Process) setMode(c *cli.Context, member *client) error {
	if !c.IsSet("db") || !c.IsSet("mode") {
		return usagef(c, "--db and --mode go together; with neither, the modes are listed")
	}
	request, err := parseMode(c.String("db"), c.String("mode"))
	if err != nil {
		return usagef(c, "%v", err)
	}
	err = p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
		printf(w, "This makes database %d of cluster %s %s, for every client at once.\n%s\n", request.DB, status.ClusterID, request.Mode, modePromises[request.Mode])
		return nil
	})
	if err != nil {
		return err
	}
	change, err := operate[admin.ModeChange](c.Context, member, "CONSISTENCY", "SET", request)
	if err != nil {
		return err
	}
	return show(c, change, func(w io.Writer, change admin.ModeChange) {
		printf(w, "Database %d is %s%s.\n", change.DB, change.Mode, either(change.From == change.Mode, " already", "; it was "+change.From))
		if len(change.Unconfirmed) > 0 {
			printf(w, "Not confirmed by %s. A member goes on in the old mode until it hears of the change.\n", strings.Join(change.Unconfirmed, ", "))
		}
	})
}
