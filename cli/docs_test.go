package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(?:sh|console)?\n(.*?)```|```.*?```")
	// It ends where the shell takes over.
	commandLine = regexp.MustCompile(`(?m)(?:^\s*|\$ |\$\(|go run \. )(?:sluice |go run \. )([a-z][^\n#|>&)]*)`)
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("../*.md")
	docs, _ := filepath.Glob("../docs/*.md")
	deeper, _ := filepath.Glob("../docs/*/*.md")
	texts := map[string]string{}
	for _, path := range slices.Concat(top, docs, deeper) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

// The black-box tests run the examples that can run on loopback. This covers the rest too.
func TestEveryCommandInTheDocsParses(t *testing.T) {
	found := 0
	for path, text := range pages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				found++
				if output, code := run(t, line[1]+" --help"); code != exitDone || !strings.Contains(output, "USAGE") {
					t.Errorf("%s: sluice %s: exit status %d: %s", path, line[1], code, output)
				}
			}
		}
	}
	if found < 30 {
		t.Errorf("only %d commands were found", found)
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, l := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(path), l[1])
			}
			_, err := os.Stat(target)
			anchored := l[2] == ""
			for line := range strings.Lines(texts[target]) {
				if _, heading, ok := strings.Cut(line, "# "); ok && line[0] == '#' {
					anchored = anchored || strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == l[2]
				}
			}
			if err != nil || !anchored {
				t.Errorf("%s: %s leads nowhere", path, l[0])
			}
		}
	}
}
