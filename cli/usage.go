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

// joinOptionalValue gives the value of --before-flush an equals sign, since the library has no flag whose value is optional.
func joinOptionalValue(args []string) []string {
	if at := slices.Index(args, "--before-flush") + 1; at > 0 && at < len(args) && !strings.HasPrefix(args[at], "-") {
		return slices.Concat(args[:at-1], []string{"--before-flush=" + args[at]}, args[at+1:])
	}
	return args
}

// placeArguments moves a command's arguments behind its flags, since the library stops at the first word that is no flag.
// The first of args is the name of the program, or of the command whose subcommands these are.
func placeArguments(commands []*cli.Command, args []string) []string {
	at := slices.IndexFunc(commands, func(command *cli.Command) bool { return len(args) > 1 && command.Name == args[1] })
	if at < 0 {
		return args
	}
	command := commands[at]
	if command.ArgsUsage == "" {
		return slices.Concat(args[:1], placeArguments(command.Subcommands, args[1:]))
	}
	var flags, arguments []string
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch word := rest[0]; {
		case word == "--help" || word == "-h": // an argument would be taken for a topic
			return []string{args[0], args[1], word}
		case word == "--":
			return slices.Concat(args[:2], flags, rest, arguments)
		case !strings.HasPrefix(word, "-"):
			arguments = append(arguments, word)
		case !takesValue(command.Flags, strings.TrimLeft(word, "-")):
			flags = append(flags, word)
		case len(rest) == 1: // the value is missing, and an argument must not be taken for it
			return slices.Concat(args[:2], flags, rest)
		default:
			flags, rest = append(flags, word, rest[1]), rest[1:]
		}
	}
	return slices.Concat(args[:2], flags, arguments)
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
	if c.Command.Name == "fixture" && word == "load" { // as the lab and SYSTEM FIXTURE call it
		return usagef(c, "unknown command %q; did you mean `sluice node admin flush --to NAME`?", word)
	}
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
	case wanted > 0:
		hint = "it takes one " + c.Command.ArgsUsage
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
