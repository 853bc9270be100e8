package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Runbook runs the sh blocks under a heading of a page, such as docs/backup.md, as one script
// in Shell. Pairs of old and new
// text in replace fit its addresses to the test.
func Runbook(t testing.TB, page, heading string, env map[string]string, replace ...string) Result {
	t.Helper()
	return Shell(t, Blocks(t, page, heading, "sh", replace...), env)
}

// Transcript runs the commands in the console blocks under a heading, and wants the output that
// they show. A GET is repeated, since it may be ahead of replication.
func Transcript(t testing.TB, page, heading string, replace ...string) {
	t.Helper()
	for _, step := range strings.Split("\n"+Blocks(t, page, heading, "console", replace...), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		Eventually(t, func() error {
			got := Shell(t, command, nil)
			if got.Code == 0 && strings.TrimSpace(got.Stdout) == strings.TrimSpace(want) {
				return nil
			}
			err := fmt.Errorf("%s: got %+v, want %q", command, got, want)
			if !strings.Contains(command, " GET ") {
				t.Fatal(err)
			}
			return err
		})
	}
}

// Shell runs a script with sh -e, in a new folder, with sluice on its PATH.
func Shell(t testing.TB, script string, env map[string]string) Result {
	t.Helper()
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

// Source returns a file of the repository, to a test in the folder integration.
func Source(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Blocks returns the code in one language under a heading, with replacements as in Runbook.
func Blocks(t testing.TB, page, heading, language string, replace ...string) string {
	t.Helper()
	text := sectionBlocks(Source(t, page), heading, language)
	if text == "" {
		t.Fatalf("%s has no %s block under the heading %q", page, language, heading)
	}
	for i := 0; i < len(replace); i += 2 {
		if !strings.Contains(text, replace[i]) { // or the example might reach a server that is not the test's
			t.Fatalf("%s no longer has %q under the heading %q", page, replace[i], heading)
		}
	}
	return strings.NewReplacer(replace...).Replace(text)
}

// sectionBlocks joins the blocks of a section, those of its lists included, up to the next heading.
func sectionBlocks(markdown, heading, language string) string {
	var script strings.Builder
	inside, fenced, wanted := false, false, false
	for line := range strings.Lines(markdown) {
		tag, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence:
			fenced, wanted = !fenced, !fenced && inside && tag == language
		case wanted:
			script.WriteString(line)
		case !fenced && line[0] == '#':
			inside = strings.Trim(line, "# \n") == heading
		}
	}
	return script.String()
}
