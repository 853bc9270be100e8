package cli

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/urfave/cli/v2"
)

func (p Process) fixtureCommand() *cli.Command {
	return &cli.Command{
		Name:        "fixture",
		Usage:       "save the data, to reset the cluster to it later",
		Description: "`sluice node admin flush --to NAME` and SYSTEM FIXTURE LOAD NAME reset the cluster to a fixture.",
		Subcommands: []*cli.Command{
			p.remote(remoteCommand{
				name: "save", argument: "NAME",
				usage:       "keep the data as it is now",
				description: "It needs every member, and replaces any fixture of that name.",
				admin:       true, timeout: resetTimeout, run: saveFixture,
			}),
			p.remote(remoteCommand{name: "list", usage: "show the fixtures", admin: true, timeout: 10 * time.Second, run: listFixtures}),
			p.remote(remoteCommand{
				name: "delete", argument: "NAME",
				usage: "delete a fixture, and leave the live data as it is",
				flags: []cli.Flag{yesFlag(false)},
				admin: true, timeout: 30 * time.Second, run: p.deleteFixture,
			}),
		},
	}
}

func saveFixture(c *cli.Context, member *client) error {
	saved, err := report[admin.Fixture](c.Context, member, "FIXTURE", "SAVE", c.Args().First())
	if err != nil {
		return err
	}
	return show(c, saved, func(w io.Writer, saved admin.Fixture) {
		printf(w, "Saved %s as the fixture %s, on %s.\n", words.Count(saved.Keys, "key"), saved.Name, strings.Join(saved.Members, ", "))
	})
}

func listFixtures(c *cli.Context, member *client) error {
	list, err := report[admin.Fixtures](c.Context, member, "FIXTURE", "LIST")
	if err != nil {
		return err
	}
	return show(c, list, func(w io.Writer, list admin.Fixtures) {
		if len(list.Fixtures) == 0 {
			printf(w, "There is no fixture.\n")
			return
		}
		printTable(w, fixtureHeadings, fixtureRows(list.Fixtures))
	})
}

var fixtureHeadings = []string{"FIXTURE", "KEYS", "SIZE", "SAVED", "ON"}

func fixtureRows(all []admin.Fixture) (rows [][]string) {
	for _, f := range all {
		rows = append(rows, []string{
			f.Name, humanize.Comma(f.Keys), words.Size(f.Bytes), words.Ago(f.Saved, time.Now()), cmp.Or(strings.Join(f.Members, ", "), "no member that answers"),
		})
	}
	return rows
}

func (p Process) deleteFixture(c *cli.Context, member *client) error {
	type deletion struct {
		Deleted string `json:"deleted"`
	}
	err := p.confirmOn(c, member, func(w io.Writer, _ admin.Status) error {
		printf(w, "This deletes the fixture %q on every member, for good. The live data stays.\n", c.Args().First())
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := member.call(c.Context, "SYSTEM", "FIXTURE", "DELETE", c.Args().First()); err != nil {
		return err
	}
	return show(c, deletion{c.Args().First()}, func(w io.Writer, d deletion) { printf(w, "Deleted the fixture %s.\n", d.Deleted) })
}
