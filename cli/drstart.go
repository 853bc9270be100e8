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
		name:        "start",
		usage:       "copy a source cluster, then follow it",
		description: "The cluster at --url becomes read-only. It must be empty, unless --flush is given.",
		flags: append(sourceFlags(),
			&cli.BoolFlag{Name: "flush", Usage: "first delete what the destination holds; needs --allow-flush on its members", DisableDefaultText: true},
			&cli.BoolFlag{Name: "wait", Usage: "return only when the first copy is done", DisableDefaultText: true},
			yesFlag(false)),
		run: func(c *cli.Context, member *client) error {
			request, err := readSource(c)
			if err != nil {
				return err
			} else if request.Source.Addrs == nil {
				return usagef(c, "name a member of the cluster to copy with --source")
			}
			request.Flush = c.Bool("flush")
			if request.Flush {
				err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
					explainFlush(w, status, flushOptions{})
					printf(w, "The cluster then becomes a read-only copy of the one at %s.\n", request.Source.Addrs[0])
					return nil
				})
				if err != nil {
					return err
				}
			}
			status, err := operateDR(c, member, "START", request)
			if err == nil && c.Bool("wait") {
				status, err = p.awaitCopy(c, member, status)
			}
			return showDR(c, status, err)
		},
	})
}

func (p Process) awaitCopy(c *cli.Context, member *client, status admin.DRStatus) (_ admin.DRStatus, err error) {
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
		bar.show("copying", status.CopiedBytes, 0, true)
		if !concurrent.Sleep(c.Context, drPoll) {
			return status, c.Err()
		}
		status, err = operateDR(c, member, "STATUS", admin.DRRequest{})
		if err != nil {
			return status, fmt.Errorf("the tag has started, but its status cannot be had: %w", err)
		}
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
