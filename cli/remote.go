package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/textfile"
)

// remoteCommand describes a command that talks to a running node.
type remoteCommand struct {
	name, usage, description string

	flags   []cli.Flag
	admin   bool          // it needs the admin user
	timeout time.Duration // the default of --timeout
	run     func(*cli.Context, *client) error
}

func (p Process) remote(r remoteCommand) *cli.Command {
	r.flags = append(r.flags,
		&cli.StringFlag{Name: "url", Aliases: []string{"u"}, Usage: "`URL` of any member: redis://[USER:PASSWORD@]HOST:PORT, or rediss:// for TLS", DefaultText: "$SLUICE_URL, or " + defaultURL},
		&cli.StringFlag{Name: "password-file", Usage: "`FILE` whose first line is the password"},
		&cli.StringFlag{Name: "tls-ca-file", Usage: "PEM `FILE` with the certificates to trust, in place of the system's"},
		&cli.StringFlag{Name: "timeout", Usage: "`TIME` to wait for the node", Value: r.timeout.String(), DefaultText: r.timeout.String()},
		jsonFlag(),
	)
	action := func(c *cli.Context) error {
		settings, err := p.clientSettings(c)
		if err != nil {
			return err
		}
		settings.admin = r.admin
		member := newClient(settings)
		defer member.close()
		return r.run(c, member)
	}
	return &cli.Command{Name: r.name, Usage: r.usage, Description: r.description, Flags: r.flags, Action: action}
}

func (p Process) clientSettings(c *cli.Context) (s clientSettings, err error) {
	raw := cmp.Or(p.Getenv(variableOf("url")), defaultURL)
	if c.IsSet("url") { // an empty one, from an unset shell variable, must not mean another node
		raw = c.String("url")
	}
	if s.target, err = parseURL(raw); err != nil {
		return s, usageError("--url " + err.Error())
	}
	if s.timeout, err = parseDuration(c.String("timeout")); err != nil || s.timeout == 0 {
		return s, usagef(c, "--timeout is %q, but must be a time above zero, such as 30s or 2m", c.String("timeout"))
	}
	if path := c.String("password-file"); path != "" {
		if s.password != "" {
			return s, usagef(c, "both the URL and --password-file give a password; keep one")
		}
		lines, err := textfile.Lines(path)
		if err != nil {
			return s, usagef(c, "--password-file: %v", err)
		}
		s.password = string(lines[0])
	}
	if path := c.String("tls-ca-file"); path != "" {
		if !s.tls {
			return s, usagef(c, "--tls-ca-file needs a URL that starts with rediss://")
		}
		if s.roots, err = readRoots(path); err != nil {
			return s, usagef(c, "--tls-ca-file: %v", err)
		}
	}
	return s, nil
}

func readRoots(path string) (*x509.CertPool, error) {
	pem, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// clientSettings is everything the flags say about reaching a node.
type clientSettings struct {
	target
	roots   *x509.CertPool // nil means the system's
	admin   bool
	timeout time.Duration
}

func (s clientSettings) tlsConfig() *tls.Config {
	if !s.tls {
		return nil
	}
	return &tls.Config{RootCAs: s.roots, MinVersion: tls.VersionTLS12}
}

// pause waits for d, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
