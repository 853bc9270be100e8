package cli

import (
	"cmp"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/internal/textfile"
)

// remoteCommand describes a command that talks to a running node.
type remoteCommand struct {
	name, usage, description string

	argument string // what its one argument is called, if it takes one
	flags    []cli.Flag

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
	return &cli.Command{Name: r.name, Usage: r.usage, Description: r.description, ArgsUsage: r.argument, Flags: r.flags, Action: action}
}

func (p Process) clientSettings(c *cli.Context) (s clientSettings, err error) {
	raw := cmp.Or(p.Getenv(variableOf("url")), defaultURL)
	if c.IsSet("url") { // an empty one, from an unset shell variable, must not mean another node
		raw, s.repeatsURL = c.String("url"), !c.Bool("json")
	} else if err := p.checkURLVariable(); err != nil && p.variable("url") == "" {
		return s, usagef(c, "%v", err)
	}
	s.target, err = parseURL(raw)
	if err != nil {
		return s, usageError("--url " + err.Error())
	}
	s.timeout, err = parseDuration(c.String("timeout"))
	if err != nil || s.timeout == 0 {
		return s, usagef(c, "--timeout is %q, but must be a time above zero, such as 30s or 2m", c.String("timeout"))
	}
	s.password, err = readPassword(c, "password-file", s.password)
	if err != nil {
		return s, err
	}
	s.ca, err = readCA(c, "tls-ca-file", s.tls)
	return s, err
}

// readPassword returns the password in the file that a flag names, or else the URL's.
func readPassword(c *cli.Context, flag, inURL string) (string, error) {
	path := c.String(flag)
	if path == "" {
		return inURL, nil
	}
	if inURL != "" {
		return "", usagef(c, "both the URL and --%s give a password; keep one", flag)
	}
	secrets, err := textfile.ReadSecrets(path, 1)
	if err != nil {
		return "", usagef(c, "--%s: %v", flag, err)
	}
	if secrets.Warning != "" {
		printf(c.App.ErrWriter, "sluice: %s\n", secrets.Warning)
	}
	return string(secrets.Values[0]), nil
}

// readCA returns the PEM text in the file that a flag names, if it names one.
func readCA(c *cli.Context, flag string, tls bool) ([]byte, error) {
	path := c.String(flag)
	if path == "" {
		return nil, nil
	}
	if !tls {
		return nil, usagef(c, "--%s needs a URL that starts with rediss://", flag)
	}
	pem, err := textfile.Read(path)
	if err != nil {
		return nil, usagef(c, "--%s: %v", flag, err)
	}
	if _, ok := dial.TLS(pem); !ok || len(pem) == 0 {
		return nil, usagef(c, "--%s: %s holds no PEM certificate", flag, path)
	}
	return pem, nil
}

// clientSettings is everything the flags say about reaching a node.
type clientSettings struct {
	target
	ca         []byte // PEM; nil means the system's
	admin      bool
	repeatsURL bool // see aim
	timeout    time.Duration
}
