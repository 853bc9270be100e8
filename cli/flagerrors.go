package cli

import (
	"flag"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// explainFlags finds the first mistake in the words after a command's name, which the flag
// library has refused with cause. That error names the flag only in prose, and offers no way out.
func explainFlags(c *cli.Context, words []string, cause error) error {
	defined := flag.NewFlagSet("", flag.ContinueOnError)
	for _, f := range c.Command.Flags {
		if err := f.Apply(defined); err != nil {
			return usagef(c, "%v", err)
		}
	}
	for ; len(words) > 0 && strings.HasPrefix(words[0], "-"); words = words[1:] {
		name, value, hasValue := strings.Cut(strings.TrimLeft(words[0], "-"), "=")
		if defined.Lookup(name) == nil {
			return unknownFlag(c, name)
		}
		switch {
		case hasValue:
		case !takesValue(c.Command.Flags, name):
			continue
		case len(words) == 1:
			return usagef(c, "flag needs an argument: --%s", name)
		default:
			words = words[1:]
			value = words[0]
		}
		if err := defined.Set(name, value); err != nil {
			return usagef(c, "invalid value %q for flag --%s: %v", value, name, err)
		}
	}
	return usagef(c, "%v", cause)
}

func unknownFlag(c *cli.Context, name string) error {
	if runsIntoValue(c.Command.Flags, name) {
		return usagef(c, "put a space between -%s and its value", name[:1])
	}
	hint := didYouMean(name, flagNames(c.Command.Flags), "--")
	if hint == "" && len(c.Command.Subcommands) > 0 {
		hint = "; a command's flags go after its last word"
	}
	if names := flagNames(c.Command.Flags); slices.Contains(names, "url") && slices.Contains([]string{"p", "port", "host"}, name) {
		hint = "; name the node with --url redis://HOST:PORT"
	}
	return usagef(c, "unknown flag --%s%s", name, hint)
}

// runsIntoValue reports whether name looks like -p6379 or -Lwarn, rather than a misspelt long flag.
func runsIntoValue(flags []cli.Flag, name string) bool {
	if len(name) < 2 || strings.Trim(name[:2], "abcdefghijklmnopqrstuvwxyz-") == "" {
		return false
	}
	return takesValue(flags, name[:1])
}

func takesValue(flags []cli.Flag, name string) bool {
	return slices.ContainsFunc(flags, func(f cli.Flag) bool {
		_, isSwitch := f.(*cli.BoolFlag)
		return !isSwitch && slices.Contains(f.Names(), name)
	})
}
