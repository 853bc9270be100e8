package cli

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

func sourceFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "source", Usage: "`URL` of any member of the source; repeat it, or use commas, to name several"},
		&cli.StringFlag{Name: "source-password-file", Usage: "`FILE` whose first line is the source's admin password"},
		&cli.StringFlag{Name: "source-tls-ca-file", Usage: "PEM `FILE` with the certificates to trust for the source"},
		&cli.StringFlag{Name: "max-retained", Usage: "`SIZE` of log that the source keeps for this destination before it ends the stream"},
	}
}

// readEndpoint reads the URLs of one flag, and the files of two more that start with prefix.
func readEndpoint(c *cli.Context, urlFlag, prefix string) (e admin.Endpoint, err error) {
	var login target
	for i, raw := range c.StringSlice(urlFlag) {
		t, err := parseURL(raw)
		if err != nil {
			return e, usagef(c, "--%s %v; a comma separates URLs, so write one in a password as %%2C", urlFlag, err)
		}
		e.Addrs, t.addr = append(e.Addrs, t.addr), ""
		if i == 0 {
			login = t
		} else if t != login && t != (target{tls: login.tls}) {
			return e, usagef(c, "every --%s must have the scheme of the first, and its login or none", urlFlag)
		}
	}
	password, err := readPassword(c, prefix+"-password-file", login.password)
	if err != nil {
		return e, err
	}
	e.TLS, e.User = login.tls, login.user
	if password != "" {
		e.Password = []byte(password)
	}
	e.CA, err = readCA(c, prefix+"-tls-ca-file", e.TLS || e.Addrs == nil)
	return e, err
}

func readSource(c *cli.Context) (request admin.DRRequest, err error) {
	if c.IsSet("max-retained") {
		request.MaxRetained, err = parseSize(c.String("max-retained"))
		if err != nil || request.MaxRetained == 0 {
			return request, usagef(c, "--max-retained is %q, but must be a size above zero, such as 256MiB", c.String("max-retained"))
		}
	}
	request.Source, err = readEndpoint(c, "source", "source")
	return request, err
}

func (p Process) drStartCommand() *cli.Command {
	return p.drRemote(remoteCommand{
		name:  "start",
		usage: "copy a source cluster, then follow it",
		description: "The cluster at --url becomes read-only. It must be empty, unless --flush or --merge is given. " +
			"--merge fails back with the writes of both clusters: it writes to the source, waits as --wait does, and is safe to run again.",
		flags: append(sourceFlags(),
			switchFlag("flush", "first delete what the destination holds; needs --allow-flush on its members"),
			switchFlag("merge", "keep what the destination holds, and first give the source what it lacks of that; one must have been a copy of the other"),
			switchFlag("wait", "return only when the first copy is done"),
			yesFlag(false)),
		run: func(c *cli.Context, member *client) error {
			request, err := readSource(c)
			if err != nil {
				return err
			} else if request.Source.Addrs == nil {
				return usagef(c, "name a member of the cluster to copy with --source")
			}
			request.Flush, request.Merge = c.Bool("flush"), c.Bool("merge")
			if err := p.confirmStart(c, member, request); err != nil {
				return err
			}
			status, err := operateDR(c, member, "START", request)
			if warnings := status.Warnings; err == nil && (c.Bool("wait") || request.Merge) {
				status, err = p.awaitCopy(c, member, status)
				status.Warnings = warnings
			}
			if err != nil && request.Merge && status.Tag != "" {
				return fmt.Errorf("%w\nThis cluster has kept its data, and this command is safe to run again. The cluster stays read-only, unless `sluice dr abort` is run on it", err)
			}
			return showDR(c, status, err)
		},
	})
}

// confirmStart asks before a start that changes the data of either cluster.
func (p Process) confirmStart(c *cli.Context, member *client, request admin.DRRequest) error {
	source := request.Source.Addrs[0]
	switch {
	case request.Flush && request.Merge:
		return usagef(c, "--merge keeps the destination's data and --flush deletes it; keep one")
	case request.Flush:
		return p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
			explainFlush(w, status, flushOptions{})
			printf(w, "The cluster then becomes a read-only copy of the one at %s. If one was a copy of the other, --merge keeps the writes of both instead.\n", source)
			return nil
		})
	case request.Merge:
		return p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
			printf(w, "This makes cluster %s read-only, and applies its writes and deletes to the one at %s, which cannot be undone. "+
				"It then follows that cluster, and both hold the writes of both.\n", status.ClusterID, source)
			explainFollowers(w, status, "the merge")
			return nil
		})
	}
	return nil
}

func (p Process) awaitCopy(c *cli.Context, member *client, status admin.DRStatus) (admin.DRStatus, error) {
	bar := p.progress()
	defer bar.clear()
	for said := ""; !status.Restorable; {
		if status.State != "starting" {
			return status, fmt.Errorf("the first copy has not finished, and the tag is %s. %s", status.State, status.LastError)
		}
		if status.LastError != "" && said == "" {
			bar.clear()
			printf(p.Stderr, "Still trying: %s\n", status.LastError)
		}
		said = status.LastError
		bar.show(either(status.Merging, "merging", "copying"), status.CopiedBytes, 0, true)
		if !concurrent.Sleep(c.Context, drPoll) {
			return status, c.Err()
		}
		now, err := operateDR(c, member, "STATUS", admin.DRRequest{})
		if err != nil {
			return status, fmt.Errorf("the tag has started, but its status cannot be had: %w", err)
		}
		status = now
	}
	return status, nil
}

func (p Process) drModifyCommand() *cli.Command {
	return p.drRemote(remoteCommand{
		name:        "modify",
		usage:       "change how the source is reached, or the stream's cap",
		description: "What is not given stays as it is. The source must accept the new settings, and be the same cluster.",
		flags:       sourceFlags(),
		run: func(c *cli.Context, member *client) error {
			request, err := readSource(c)
			if err != nil {
				return err
			}
			if source := request.Source; source.Addrs == nil && source.Password == nil && source.CA == nil && request.MaxRetained == 0 {
				return usagef(c, "give at least one of --source, --source-password-file, --source-tls-ca-file and --max-retained")
			}
			status, err := operateDR(c, member, "MODIFY", request)
			return showDR(c, status, err)
		},
	})
}
