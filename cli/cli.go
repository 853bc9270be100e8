// Package cli is the command line, with a file for each command. Apart from
// start, lab and an offline recover, a command is a client of a running node.
// It may import node, node/admin, crdt and the packages under internal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/redis/go-redis/v9/logging"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

// The exit statuses.
const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitProblems = 3 // of `node status`
)

// Process is what commands see of the outside world.
type Process struct {
	Stdin  io.Reader
	Stdout io.Writer // results
	Stderr io.Writer // questions, logs and errors
	Getenv func(string) string
	// Environ lists the same variables as NAME=value, so that a misspelt one can be found.
	Environ []string
}

// Run carries out a command line, program name first, and returns its exit status.
func (p Process) Run(ctx context.Context, args []string) int {
	logging.Disable() // go-redis would print every failed dial
	ctx, done := context.WithCancel(ctx)
	defer done()
	go p.paceCollector(ctx)
	app := p.app()
	args = placeArguments(app.Commands, joinOptionalValue(helpAsFlag(args)))
	app.OnUsageError = func(c *cli.Context, err error, _ bool) error { return explainFlags(c, args[1:], err) }
	err := app.RunContext(ctx, args)
	if err == nil {
		return exitDone
	}
	printf(p.Stderr, "sluice: %s\n", hidePasswords(err.Error()))

	if errors.As(err, new(problemsError)) {
		return exitProblems
	}
	var usage usageError
	var noHelpTopic cli.ExitCoder
	if errors.As(err, &usage) || errors.As(err, &noHelpTopic) || errors.Is(err, node.ErrConfig) {
		return exitUsage
	}
	return exitFailed
}

func (p Process) app() *cli.App {
	commands := []*cli.Command{
		p.labCommand(),
		{
			Name:  "node",
			Usage: "run, watch and manage nodes",
			Subcommands: []*cli.Command{
				p.startCommand(), p.statusCommand(), p.waitCommand(), p.probeCommand(),
				{
					Name:  "admin",
					Usage: "resets, membership, streams and checks",
					Subcommands: []*cli.Command{
						p.flushCommand(), p.unflushCommand(), p.purgeCommand(), p.fixtureCommand(),
						p.forgetCommand(), p.removeCommand(),
						p.recoverCommand(), p.repairCommand(), p.verifyCommand(), p.historyCommand(),
						p.streamsCommand(), p.resetStreamsCommand(), p.dismissCommand(), p.consistencyCommand(),
					},
				},
			},
		},
		p.backupCommand(), p.restoreCommand(), p.drCommand(),
		p.importCommand(),
		p.exportCommand(), completionCommand(), p.versionCommand(),
	}
	addExamples(commands)
	checkUsage(commands)
	return &cli.App{
		Name:  "sluice",
		Usage: "a multi-master database that speaks the Redis protocol",
		Description: "Try `sluice lab`, which runs three nodes on this machine.\n" +
			"Flags with no command are those of `sluice node start`, and start a node.",
		HideHelpCommand: true,
		Commands:        commands,
		Flags:           append(startFlags(true), yesFlag(true), switchFlag("version", "print the version")),
		Before:          refuseEarlyFlags,
		Action:          p.withoutCommand,
		ExitErrHandler:  func(*cli.Context, error) {}, // the default one exits
		Reader:          p.Stdin,
		Writer:          p.Stdout,
		ErrWriter:       p.Stderr,
	}
}

func (p Process) withoutCommand(c *cli.Context) error {
	switch {
	case c.Args().Present():
		return needSubcommand(c)
	case c.Bool("version"):
		return p.version(c)
	case c.NumFlags() == 0 && !p.configuredByVariables():
		return cli.ShowAppHelp(c)
	}
	return p.start(c)
}

var userInfo = regexp.MustCompile(`://\S*@`)

// hidePasswords covers a URL that was typed in the wrong place, and so is quoted back.
func hidePasswords(message string) string { return userInfo.ReplaceAllString(message, "://***@") }

// printf is for text whose loss nothing could be done about.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
