package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// usageError is a mistake in how a command was called, rather than a failure.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(c *cli.Context, format string, args ...any) error {
	return usageError(fmt.Sprintf(format, args...) + "\nSee `" + c.Command.HelpName + " --help`.")
}

// checkUsage makes every command in a tree refuse what it does not understand.
// The library's habit is to ignore it, or to print help and succeed.
func checkUsage(commands []*cli.Command) {
	for _, command := range commands {
		command.HideHelpCommand = true
		command.OnUsageError = func(c *cli.Context, err error, _ bool) error {
			parent := c.Lineage()[1]
			return explainFlags(c, parent.Args().Tail(), err)
		}
		if !slices.Contains(flagNames(command.Flags), "yes") {
			command.Flags = append(command.Flags, yesFlag(true))
		}
		if len(command.Subcommands) > 0 {
			command.Action = needSubcommand
			checkUsage(command.Subcommands)
		} else {
			command.Before = func(c *cli.Context) error { return cmp.Or(refuseArguments(c), expandPathFlags(c)) }
		}
	}
}

// helpAsFlag turns `help node admin` into `node admin --help`. The library's own
// help command goes only one level down, and lists no subcommands there.
func helpAsFlag(args []string) []string {
	at := slices.IndexFunc(args, func(arg string) bool { return arg == "help" || strings.HasPrefix(arg, "-") })
	if at < 1 || args[at] != "help" {
		return args
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--help"})
}

// placeArguments rewrites the two forms that the library cannot read. It stops at the first word that is no flag,
// so a fixture's name goes behind the flags. And it has no flag whose value is optional, so that value gets an equals sign.
func placeArguments(args []string) []string {
	args = slices.Clone(args)
	if at := slices.Index(args, "fixture") + 2; at > 2 && args[at-3] == "admin" && at < len(args) && !strings.HasPrefix(args[at], "-") {
		name := args[at]
		args = slices.Delete(args, at, at+1)
		if !slices.Contains(args, "--help") && !slices.Contains(args, "-h") { // or it would be taken for a topic
			args = append(args, name)
		}
	}
	if at := slices.Index(args, "--before-flush") + 1; at > 0 && at < len(args) && !strings.HasPrefix(args[at], "-") {
		args = slices.Replace(args, at-1, at+1, "--before-flush="+args[at])
	}
	return args
}

func needSubcommand(c *cli.Context) error {
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	if !c.Args().Present() {
		return usagef(c, "`%s` needs a command: %s", c.Command.HelpName, strings.Join(names, ", "))
	}
	word := c.Args().First()
	if path := findCommand(c.App.Commands, word); path != "" {
		return usagef(c, "unknown command %q; did you mean `sluice %s`?", word, path)
	}
	return usagef(c, "unknown command %q%s", word, didYouMean(word, names, c.Command.HelpName+" "))
}

// findCommand returns the words that lead to a command anywhere in the tree.
func findCommand(commands []*cli.Command, name string) string {
	for _, command := range commands {
		if command.Name == name {
			return name
		}
		if path := findCommand(command.Subcommands, name); path != "" {
			return command.Name + " " + path
		}
	}
	return ""
}

func refuseArguments(c *cli.Context) error {
	wanted := len(strings.Fields(c.Command.ArgsUsage))
	if c.NArg() < wanted {
		return usagef(c, "`%s` needs a %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	if c.NArg() == wanted {
		return nil
	}
	word, hint := c.Args().Get(wanted), "values follow their flag"
	switch {
	case word == "true" || word == "false":
		hint = "write a switch as --flag or --flag=false"
	case strings.Contains(word, "://"):
		hint = "a node's URL follows --url"
	}
	return usagef(c, "unexpected argument %q; %s", word, hint)
}

// refuseEarlyFlags stops `sluice --port 7000 node admin flush` from flushing port 6379.
func refuseEarlyFlags(c *cli.Context) error {
	if !c.Args().Present() || c.App.Command(c.Args().First()) == nil {
		return nil
	}
	for _, flag := range c.App.Flags {
		if name := flag.Names()[0]; name != "yes" && c.IsSet(name) {
			return usagef(c, "--%s comes before the command; put flags after it", name)
		}
	}
	return nil
}

func flagNames(flags []cli.Flag) []string {
	var names []string
	for _, flag := range flags {
		names = append(names, flag.Names()[0])
	}
	return names
}

// didYouMean returns a clause that offers the closest name, if any is close.
func didYouMean(word string, names []string, prefix string) string {
	if name := closest(word, names); name != "" {
		return fmt.Sprintf("; did you mean `%s%s`?", prefix, name)
	}
	return ""
}

// closest returns the name that is most like word, or "" if none is much like it.
func closest(word string, names []string) (found string) {
	const boostAbove, prefixLength = 0.7, 4 // the usual Jaro-Winkler parameters
	best := 0.8
	for _, name := range names {
		if score := smetrics.JaroWinkler(strings.ToLower(word), name, boostAbove, prefixLength); score > best {
			found, best = name, score
		}
	}
	return found
}
