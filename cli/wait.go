package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const pollInterval = 25 * time.Millisecond

func (p Process) waitCommand() *cli.Command {
	members := 1
	wanted := setting{"members", "", number(&members, 1, math.MaxUint16), "wait for at least `N` members"}
	return p.remote(remoteCommand{
		name:        "wait",
		usage:       "wait until enough members are reachable and there is a leader",
		description: "The node need not be up yet. If every member is reachable, this also waits until the voters are chosen.",
		flags:       []cli.Flag{wanted.flag("", false)},
		timeout:     30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			if err := wanted.fromFlag(c); err != nil {
				return err
			}
			status, err := awaitCluster(c.Context, member.clientSettings, members)
			if err != nil {
				return err
			}
			return show(c, status, func(w io.Writer, status admin.Status) {
				printProblems(w, p.palette(), status)
				printf(w, "%s reachable; the leader is %s.\n", words.Count(status.Reachable(), "member"), status.Leader)
			})
		},
	})
}

// awaitCluster polls one node until its cluster is ready or the timeout passes.
func awaitCluster(ctx context.Context, settings clientSettings, members int) (admin.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, settings.timeout)
	defer cancel()
	var obstacle error
	for {
		// A client of its own for each try, since one that failed to dial backs off for a second.
		member := newClient(settings)
		status, err := member.status(ctx)
		member.close()
		if err == nil {
			err = status.Obstacle(members)
		}
		if err == nil || waitingCannotHelp(err) {
			return status, err
		}
		if deadline, _ := ctx.Deadline(); obstacle == nil || time.Now().Before(deadline) {
			obstacle = err // a try that the deadline cut short says less than the one before
		}
		if !concurrent.Sleep(ctx, pollInterval) {
			return status, fmt.Errorf("not ready after %v: %w", settings.timeout, obstacle)
		}
	}
}

func waitingCannotHelp(err error) bool {
	if refusal, ok := errors.AsType[*admin.Error](err); ok {
		return refusal.Code != admin.Loading // a node takes connections before it has read its data
	}
	var untrusted *tls.CertificateVerificationError
	var plain tls.RecordHeaderError
	return errors.As(err, &untrusted) || errors.As(err, &plain)
}
