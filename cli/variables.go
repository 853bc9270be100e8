package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

const variablePrefix = "SLUICE_"

// serviceLink matches the variables that Kubernetes sets for each Service whose name begins with sluice.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT)(_\w+)?=|_PORT_\d+_(TCP|UDP)(_\w+)?=|_PORT=(tcp|udp)://`)

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// variable returns the value that the environment gives a flag.
func (p Process) variable(flag string) string {
	name := variableOf(flag)
	given := p.Getenv(name)
	if serviceLink.MatchString(name + "=" + given) {
		return ""
	}
	return given
}

// configuredByVariables reports whether any flag of node start is given in the
// environment, as it is for a container that runs the binary with no arguments.
func (p Process) configuredByVariables() bool {
	return slices.ContainsFunc(flagNames(startFlags(false)), func(name string) bool { return p.variable(name) != "" })
}

// checkNodeVariables refuses a variable that is meant for Sluice and names no setting.
// With a slip in its name, a node would run without the password or the disk that it was given.
func (p Process) checkNodeVariables() error {
	flags := flagNames(startFlags(false))
	known := []string{variableOf("url"), variableOf("bin")} // for the other commands, and for the lab's scripts
	for _, flag := range flags {
		known = append(known, variableOf(flag))
	}
	for _, name := range p.variableNames() {
		if slices.Contains(known, name) {
			continue
		}
		ours := strings.HasPrefix(strings.ToUpper(name), variablePrefix)
		// Other programs have names such as SLICE_PORT, so a slip in the prefix counts only in a long name.
		long := strings.Count(name, "_") >= 2
		if !ours && (!long || !slices.ContainsFunc(known, func(right string) bool { return isSlipOf(right, name) })) {
			continue
		}
		_, words, _ := strings.Cut(strings.ToLower(name), "_")
		hint := ""
		if flag := closest(strings.ReplaceAll(words, "_", "-"), flags); flag != "" {
			hint = fmt.Sprintf("did you mean `%s`?", variableOf(flag))
		}
		return fmt.Errorf("the variable %s names no setting; %s", name, cmp.Or(hint, "unset it, or name it after a flag"))
	}
	return nil
}

// checkURLVariable refuses a slip in the name SLUICE_URL, which would send a command to the default node.
func (p Process) checkURLVariable() error {
	right := variableOf("url")
	for _, name := range p.variableNames() {
		if name != right && strings.HasPrefix(strings.ToUpper(name), variablePrefix) && isSlipOf(right, name) {
			return fmt.Errorf("the variable %s is not read; did you mean `%s`? If not, name the node with --url", name, right)
		}
	}
	return nil
}

// variableNames lists the variables that someone has given a value.
func (p Process) variableNames() (names []string) {
	for _, entry := range p.Environ {
		name, given, _ := strings.Cut(entry, "=")
		if given != "" && !serviceLink.MatchString(entry) {
			names = append(names, name)
		}
	}
	return names
}

// isSlipOf reports whether typed is right in another case, or with a letter wrong, two swapped, or up to two missing or added.
func isSlipOf(right, typed string) bool {
	const added, missing, wrong = 1, 1, 2 // what each kind of slip costs
	return smetrics.WagnerFischer(right, strings.ToUpper(typed), added, missing, wrong) <= 2
}
