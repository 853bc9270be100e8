package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	leaves := 0
	walk(Process{}.app().Commands, "", func(path string, command *cli.Command) {
		if help, _ := run(t, path+" --help"); !strings.Contains(help, "  sluice "+path) || !strings.Contains(help, "Example") {
			t.Errorf("the help of %s has no example:\n%s", path, help)
		}
		if len(command.Subcommands) > 0 {
			return
		}
		leaves++
		if len(examples[path]) == 0 {
			t.Errorf("%s has no example", path)
		}
		for _, rest := range examples[path] {
			flags, _, _ := strings.Cut(rest, ">")
			if output, code := run(t, path+" "+flags+" --help"); code != exitDone || !strings.Contains(output, "USAGE") {
				t.Errorf("sluice %s %s: exit status %d: %s", path, rest, code, output)
			}
		}
	})
	if leaves != len(examples) {
		t.Errorf("there are %d commands, and examples for %d", leaves, len(examples))
	}
}

func TestBashCompletesCommandsAndFlags(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	script, _ := run(t, "completion bash")
	for typed, want := range map[string]string{
		"no":                                "node",
		"node admin re":                     "remove recover repair reset-streams",
		"node start --port 1 --allow-flush": "--allow-flush --allow-flushdb",
		"node start --disk-dir ''":          "",
		"backup start --dest x --con":       "--continuous",
	} {
		probe := script + "COMP_WORDS=(sluice " + typed + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sluice; echo \"${COMPREPLY[*]}\""
		if got, err := exec.CommandContext(t.Context(), "bash", "-c", probe).CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: got %q, %v; want %q", typed, got, err, want)
		}
	}
}
