package cli

import (
	"io"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/urfave/cli/v2"
)

func (p Process) purgeCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "purge",
		usage:       "destroy the kept epochs for good",
		description: "Success means that every member has removed their files. The live data, fixtures, backups and DR copies are not touched.",
		flags: []cli.Flag{
			switchFlag("force", "go ahead with a quorum alone; absent members remove the files when they return"),
			yesFlag(false),
		},
		admin:   true,
		timeout: 2 * time.Minute,
		run: func(c *cli.Context, member *client) error {
			err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error { explainPurge(w, status); return nil })
			if err != nil {
				return err
			}
			return purge(c, member)
		},
	})
}

func purge(c *cli.Context, member *client, options ...string) error {
	result, err := reset[admin.Purge](c.Context, member, c.Bool("force"), append([]string{"PURGE"}, options...)...)
	if err != nil {
		return err
	}
	return show(c, result, describePurge)
}

func explainPurge(w io.Writer, status admin.Status) {
	printKeptEpochs(w, status.KeptEpochs)
	printf(w, "\nThis destroys %s of cluster %s. It cannot be undone.\n", words.Count(len(status.KeptEpochs), "kept epoch"), status.ClusterID)
	explainSurvivors(w, status)
}

// explainSurvivors names the copies of the data that a purge does not reach.
func explainSurvivors(w io.Writer, status admin.Status) {
	for _, fixture := range status.Fixtures {
		printf(w, "The fixture %s is not purged; `sluice node admin fixture delete %[1]s` removes it.\n", fixture.Name)
	}
	for _, stream := range status.Streams {
		if stream.Kind == "dr" {
			printf(w, "The DR copy %q is not purged, and keeps what a flush takes from it; run `sluice node admin purge` there too.\n", stream.Tag)
		} else {
			printf(w, "The backup %q is not purged; `sluice backup expire` removes its old files.\n", stream.Tag)
		}
	}
}

func describePurge(w io.Writer, result admin.Purge) {
	printf(w, "Purged. No flushed epoch is kept on %s.\n", strings.Join(result.Confirmed, ", "))
	if len(result.Unconfirmed) > 0 {
		printf(w, "Not confirmed by %s. A member removes the files when it returns.\n", strings.Join(result.Unconfirmed, ", "))
	}
	if len(result.Elsewhere) > 0 {
		printf(w, "Some of the data may remain in %s.\n", strings.Join(result.Elsewhere, ", "))
	}
}
