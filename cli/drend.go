package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

// confirmDR is confirm for an explanation that follows the tag's status.
func (p Process) confirmDR(c *cli.Context, member *client, explanation string) error {
	return p.confirm(c, func(w io.Writer) error {
		status, err := operateDR(c, member, "STATUS", admin.DRRequest{DstOnly: c.Bool("dstonly")})
		if err == nil {
			describeDR(w, status)
			printf(w, "\n%s\n", explanation)
		}
		return err
	})
}

func (p Process) drAbortCommand() *cli.Command {
	return p.drRemote(remoteCommand{
		name:        "abort",
		usage:       "stop following the source, and make the destination writable",
		description: "The destination keeps its data. If the source cannot be reached, the tag ends as aborted_partially, and --cleanup can finish it later.",
		flags: []cli.Flag{
			switchFlag("cleanup", "succeed only if the source releases the stream"),
			switchFlag("dstonly", "do not contact the source, which then goes on keeping log for the stream"),
			yesFlag(false),
		},
		run: func(c *cli.Context, member *client) error {
			if c.Bool("cleanup") && c.Bool("dstonly") {
				return usagef(c, "--cleanup needs the source and --dstonly leaves it alone; keep one")
			}
			err := p.confirmDR(c, member, "This stops DR for good and makes this cluster writable, with the data it has now. "+
				"Writes that it has not received stay behind, until `sluice dr start --merge` joins the two clusters again.")
			if err != nil {
				return err
			}
			status, err := operateDR(c, member, "ABORT", admin.DRRequest{DstOnly: c.Bool("dstonly")})
			err = showDR(c, status, err)
			if err == nil && c.Bool("cleanup") && !status.Released {
				return errors.New("the destination is writable, but " + status.LastError)
			}
			return err
		},
	})
}

func (p Process) drSwitchCommand() *cli.Command {
	return p.drRemote(remoteCommand{
		name:  "switch",
		usage: "make the destination the source, and the source its destination",
		description: "No acknowledged write is lost, and nothing is copied. It is safe to run again. " +
			"The old source reaches the destination as this command does, unless the --reverse flags say otherwise.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "source-password-file", Usage: "`FILE` with the source's admin password, if that is not the destination's"},
			&cli.StringSliceFlag{Name: "reverse-url", Usage: "`URL` at which the old source reaches the destination; may be repeated", DefaultText: "--url"},
			&cli.StringFlag{Name: "reverse-password-file", Usage: "`FILE` with the password for that"},
			&cli.StringFlag{Name: "reverse-tls-ca-file", Usage: "PEM `FILE` with the certificates to trust for that"},
			yesFlag(false),
		},
		run: func(c *cli.Context, member *client) error {
			self, err := reverseEndpoint(c, member.clientSettings)
			if err != nil {
				return err
			}
			password, err := readPassword(c, "source-password-file", "")
			if err != nil {
				return err
			}
			request := admin.DRRequest{Source: self, SourcePassword: []byte(cmp.Or(password, member.password))}
			err = p.confirmDR(c, member, "This makes the source read-only, waits for its last writes, and makes this cluster writable. "+
				"The old source then follows this one. Neither takes writes in between.")
			if err != nil {
				return err
			}
			var stop func()
			c.Context, stop = interruptible(c.Context, member)
			defer stop()
			status, err := p.switchOver(c, member, request)
			if err != nil {
				return fmt.Errorf("the switch did not finish: %w\nThis command is safe to run again. If both clusters are read-only and it cannot finish, "+
					"`sluice dr abort` on the old source makes that writable again with nothing lost; if that is gone, run it on the destination", causeOf(c.Context, err))
			}
			return show(c, status, describeDR)
		},
	})
}

// reverseEndpoint is the command's own way to the destination, with what the flags change.
func reverseEndpoint(c *cli.Context, own clientSettings) (admin.Endpoint, error) {
	e, err := readEndpoint(c, "reverse-url", "reverse")
	if e.Addrs == nil {
		e.Addrs, e.TLS = []string{own.addr}, own.tls
	}
	if e.Password == nil {
		e.User, e.Password = cmp.Or(e.User, own.user), []byte(own.password)
	}
	if e.CA == nil && e.TLS {
		e.CA = own.ca
	}
	return e, err
}

func (p Process) switchOver(c *cli.Context, member *client, request admin.DRRequest) (admin.DRStatus, error) {
	bar := p.progress()
	defer bar.clear()
	for began := time.Now(); ; {
		bar.show("switching", int64(time.Since(began).Seconds()), 0, false)
		status, err := operateDR(c, member, "SWITCH", request)
		if err != nil || status.State == "completed" {
			return status, err
		}
		if time.Since(began) > member.timeout || !concurrent.Sleep(c.Context, drPoll) {
			return status, fmt.Errorf("the source is read-only, but after %v the destination still lacks some of its writes. %s", member.timeout, status.LastError)
		}
	}
}
