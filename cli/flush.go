package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/urfave/cli/v2"
)

// resetTimeout is for the resets whose time can grow with the data.
const resetTimeout = 25 * time.Minute

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func (p Process) flushCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "flush",
		usage: "delete all data on all nodes",
		description: "Every member must run with --allow-flush. Success means that all of them have switched to an empty database.\n" +
			"Members keep the old data for their --flush-retention, and `sluice node admin unflush` brings it back.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Usage: "reset to the fixture with this `NAME`, and not to nothing"},
			switchFlag("purge", "destroy the data for good, with every kept epoch"),
			switchFlag("force", "go ahead with a quorum alone; absent members drop their data when they return"),
			yesFlag(false),
		},
		admin:   true,
		timeout: 30 * time.Second,
		run:     p.flush,
	})
}

func (p Process) flush(c *cli.Context, member *client) error {
	fixture := c.String("to")
	switch {
	case c.IsSet("to") && fixture == "": // from an unset shell variable, it must not mean a plain flush
		return usagef(c, "--to is empty; give a fixture's name, or leave the flag out to delete all data")
	case fixture != "" && c.Bool("purge"):
		return usagef(c, "--purge does not go with --to; reset to the fixture, and then run `sluice node admin purge`")
	}
	err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
		if status.ReadOnly {
			return errors.New("this cluster is read-only under DR, so nothing was done; flush its source, or see `sluice dr status`")
		}
		if fixture != "" && !slices.ContainsFunc(status.Fixtures, func(f admin.Fixture) bool { return f.Name == fixture }) {
			return fmt.Errorf("there is no fixture %.80q, so nothing was done; `sluice node admin fixture list` shows those that there are", fixture)
		}
		explainFlush(w, status, flushOptions{fixture: fixture, purge: c.Bool("purge"), force: c.Bool("force")})
		return nil
	})
	if err != nil {
		return err
	}
	if c.Bool("purge") {
		return purge(c, member, "FLUSH")
	}

	request := []string{"FLUSH"}
	if fixture != "" {
		request = append(request, "TO", fixture)
	}
	result, err := reset[admin.Flush](c.Context, member, c.Bool("force"), request...)
	if err != nil {
		return err
	}
	return show(c, result, func(w io.Writer, result admin.Flush) {
		printf(w, "%s. ", either(fixture == "", "Flushed", "Reset to the fixture "+fixture))
		describeSwitch(w, result, "drops its data")
	})
}

type flushOptions struct {
	fixture      string
	purge, force bool
}

func explainFlush(w io.Writer, status admin.Status, o flushOptions) {
	printMembers(w, plain, status)
	printf(w, "\nThis deletes all data, now %s, on %s of cluster %s%s.\n", words.Count(liveKeys(status), "key"), words.Count(len(status.Members), "member"),
		status.ClusterID, either(o.fixture == "", "", ", and puts the fixture "+o.fixture+" in its place"))
	if o.purge {
		printf(w, "It cannot be undone, and destroys every kept epoch too.\n")
	} else {
		explainUndoing(w, status)
	}
	explainFollowers(w, status, "the flush")
	if o.purge {
		explainSurvivors(w, status)
	}
	explainGuards(w, status)
	if o.force {
		printf(w, "A member that is out of reach drops its data when it returns, with any writes it has taken by then.\n")
	}
}

func liveKeys(status admin.Status) (keys int64) {
	for _, m := range status.Members {
		keys = max(keys, m.Keys)
	}
	return keys
}

// explainUndoing says what becomes of data that is about to be flushed.
func explainUndoing(w io.Writer, status admin.Status) {
	switch {
	case status.FlushRetentionSeconds == 0:
		printf(w, "It cannot be undone without a backup, because no member keeps a flushed epoch; see --flush-retention.\n")
	case liveKeys(status) == 0:
		printf(w, "An epoch that has no key is not kept.\n")
	default:
		printf(w, "The data is kept as epoch %d for up to %s, and `sluice node admin unflush` brings it back.\n", status.Epoch, words.Span(status.FlushRetentionSeconds))
	}
}

// explainFollowers names the backups and DR copies that a change will reach.
func explainFollowers(w io.Writer, status admin.Status, change string) {
	for _, stream := range status.Streams {
		if stream.Kind == "dr" {
			printf(w, "The DR copy %q will follow %s.\n", stream.Tag, change)
		} else {
			printf(w, "The backup %q will record %s, and keeps the moments before it.\n", stream.Tag, change)
		}
	}
	if len(status.Streams) == 0 {
		printf(w, "No backup or DR copy follows this cluster.\n")
	}
}

func explainGuards(w io.Writer, status admin.Status) {
	var vetoes []string
	for _, m := range status.Members {
		if !m.AllowFlush {
			vetoes = append(vetoes, m.Name)
		}
	}
	if len(vetoes) > 0 {
		printf(w, "It will be refused while --allow-flush is missing on %s.\n", strings.Join(vetoes, ", "))
	}
}

// reset runs a SYSTEM command under one request id until its outcome is known.
func reset[T admin.Flush | admin.Unflush | admin.Purge](ctx context.Context, member *client, force bool, request ...string) (result T, err error) {
	// A node that cannot be reached at all is a plain failure, not an unknown outcome.
	if _, err := member.call(ctx, "PING"); err != nil {
		return result, err
	}
	request = append(request, "ID", rand.Text())
	if force {
		request = append(request, "FORCE")
	}
	return untilKnown(ctx, strings.ToLower(request[0]), func() (T, error) { return report[T](ctx, member, request...) })
}

// describeSwitch says who is in the new epoch, and what a member that is not yet does when it returns.
func describeSwitch(w io.Writer, result admin.Flush, onReturn string) {
	printf(w, "Epoch %d is confirmed by %s.\n", result.Epoch, strings.Join(result.Confirmed, ", "))
	if len(result.Unconfirmed) > 0 {
		printf(w, "Not confirmed by %s. A member %s when it returns.\n", strings.Join(result.Unconfirmed, ", "), onReturn)
	}
}
