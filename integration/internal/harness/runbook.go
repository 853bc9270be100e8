package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Runbook runs the sh blocks under a heading of a page, such as docs/backup.md, as
// one script with sh -e. It has sluice on its PATH, and the variables in env.
func Runbook(t testing.TB, page, heading string, env map[string]string) Result {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(here), "../../..", page))
	if err != nil {
		t.Fatal(err)
	}
	script := shellBlocks(string(text), heading)
	if script == "" {
		t.Fatalf("%s has no sh block under the heading %q", page, heading)
	}
	bin := t.TempDir()
	cmd := Command()
	target, err := filepath.Abs(cmd.Path)
	if err == nil {
		err = os.Symlink(target, filepath.Join(bin, "sluice"))
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd.Path, cmd.Args, cmd.Dir = Tool(t, "sh"), []string{"sh", "-e", "-c", script}, t.TempDir()
	cmd.Env = append(cmd.Env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return Launch(t, cmd).Wait()
}

// shellBlocks joins the sh blocks of a section, those of its subsections and lists included.
func shellBlocks(markdown, heading string) string {
	var script strings.Builder
	level, fenced, wanted := 0, false, false
	for line := range strings.Lines(markdown) {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		depth := len(line) - len(strings.TrimLeft(line, "#"))
		switch {
		case fence:
			fenced, wanted = !fenced, !fenced && level > 0 && language == "sh"
		case wanted:
			script.WriteString(line)
		case fenced || depth == 0:
		case depth <= level:
			return script.String()
		case strings.TrimSpace(line[depth:]) == heading:
			level = depth
		}
	}
	return script.String()
}
