package cli

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) flushCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "flush",
		usage:       "delete all data on all nodes",
		description: "Every member must run with --allow-flush. Success means that all of them have switched to an empty database.",
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Usage: "go ahead with a quorum alone; absent members drop their data when they return", DisableDefaultText: true},
			yesFlag(false),
		},
		admin:   true,
		timeout: 30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			force := c.Bool("force")
			err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
				explainFlush(w, status, force)
				return nil
			})
			if err != nil {
				return err
			}
			result, err := flush(c.Context, member, force)
			if err != nil {
				return err
			}
			return show(c, result, describeFlush)
		},
	})
}

func explainFlush(w io.Writer, status admin.Status, force bool) {
	var keys int64
	var vetoes []string
	for _, m := range status.Members {
		keys = max(keys, m.Keys)
		if !m.AllowFlush {
			vetoes = append(vetoes, m.Name)
		}
	}
	printMembers(w, plain, status)
	printf(w, "\nThis deletes all data, now %s, on %s of cluster %s. It cannot be undone.\n",
		words.Count(keys, "key"), words.Count(len(status.Members), "member"), status.ClusterID)
	if len(vetoes) > 0 {
		printf(w, "It will be refused while --allow-flush is missing on %s.\n", strings.Join(vetoes, ", "))
	}
	if force {
		printf(w, "A member that is out of reach drops its data when it returns, with any writes it has taken by then.\n")
	}
}

func flush(ctx context.Context, member *client, force bool) (admin.Flush, error) {
	// A node that cannot be reached at all is a plain failure, not an unknown outcome.
	if _, err := member.call(ctx, "PING"); err != nil {
		return admin.Flush{}, err
	}
	words := []string{"FLUSH", "ID", rand.Text()}
	if force {
		words = append(words, "FORCE")
	}
	return untilKnown(ctx, "flush", func() (admin.Flush, error) { return report[admin.Flush](ctx, member, words...) })
}

func describeFlush(w io.Writer, result admin.Flush) {
	printf(w, "Flushed. Epoch %d is confirmed by %s.\n", result.Epoch, strings.Join(result.Confirmed, ", "))
	if len(result.Unconfirmed) > 0 {
		printf(w, "Not confirmed by %s. A member drops its data when it returns.\n", strings.Join(result.Unconfirmed, ", "))
	}
}
