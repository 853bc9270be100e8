package cli

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const drPoll = 100 * time.Millisecond

func (p Process) drCommand() *cli.Command {
	return &cli.Command{
		Name:        "dr",
		Usage:       "keep a second cluster as a live copy",
		Description: "In every one of these commands, --url names the destination.",
		Subcommands: []*cli.Command{
			p.drStartCommand(),
			p.drSimpleCommand("status", "show how far the destination is behind, and why"),
			p.drSimpleCommand("pause", "stop applying the source's writes; it keeps them, up to the stream's cap"),
			p.drSimpleCommand("resume", "go on after a pause"),
			p.drModifyCommand(), p.drSwitchCommand(), p.drAbortCommand(),
		},
	}
}

// drRemote adds what all DR commands share.
func (p Process) drRemote(r remoteCommand) *cli.Command {
	r.flags = append([]cli.Flag{&cli.StringFlag{Name: "tag", Usage: "`NAME` of the DR job", Value: "default"}}, r.flags...)
	r.admin, r.timeout = true, max(r.timeout, time.Minute)
	return p.remote(r)
}

func operateDR(c *cli.Context, member *client, operation string, request admin.DRRequest) (admin.DRStatus, error) {
	request.Tag = c.String("tag")
	status, err := operate[admin.DRStatus](c.Context, member, "DR", operation, request)
	if refusal := new(admin.Error); errors.As(err, &refusal) && strings.HasPrefix(refusal.Message, "this cluster has no dr tag") {
		refusal.Message += ". --url must name the destination; on a source, see `sluice node admin streams`"
	}
	member.aim(status.Commands)
	return status, err
}

// showDR prints the outcome of an operation, unless it failed.
func showDR(c *cli.Context, status admin.DRStatus, err error) error {
	if err != nil {
		return err
	}
	return show(c, status, describeDR)
}

func (p Process) drSimpleCommand(name, usage string) *cli.Command {
	return p.drRemote(remoteCommand{name: name, usage: usage, run: func(c *cli.Context, member *client) error {
		status, err := operateDR(c, member, name, admin.DRRequest{})
		return showDR(c, status, err)
	}})
}

func describeDR(w io.Writer, s admin.DRStatus) {
	printf(w, "DR tag %q is %s. This cluster is %s.\n", s.Tag, s.State, either(s.ReadOnly, "read-only", "writable"))
	printf(w, "  Source:       cluster %s at %s\n", s.SourceCluster, strings.Join(s.Source, ", "))
	printf(w, "  Stream:       %s%s\n", s.Stream, either(s.Released, ", which has ended", ""))
	if s.Merging {
		printf(w, "  Merge:        %s sent to the source so far\n", words.Size(s.CopiedBytes))
	} else if s.ReadOnly {
		printf(w, "  First copy:   %s\n", either(s.Restorable, "done", words.Size(s.CopiedBytes)+" so far"))
	}
	if s.LagSeconds > 0 {
		printf(w, "  Lag:          %s\n", words.Span(s.LagSeconds))
	}
	if !s.LastApplied.IsZero() {
		printf(w, "  Last applied: %s\n", s.LastApplied.Format(time.RFC3339Nano))
	} else if !s.ReadOnly {
		printf(w, "  Last applied: nothing\n")
	}
	if s.LastError != "" && len(s.Warnings) == 0 {
		printf(w, "Problem: %s\n", s.LastError)
	}
	if s.Next != "" {
		printf(w, "   Next: %s\n", s.Next)
		printCommands(w, s.Commands)
	}
	for _, warning := range s.Warnings {
		printf(w, "Warning: %s\n", warning)
	}
}
