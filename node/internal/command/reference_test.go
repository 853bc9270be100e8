package command

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/commands.md")

const (
	referencePath = "../../../docs/commands.md"
	referenceMark = "<!-- The rest is generated: go test ./node/internal/command -run Reference -update -->\n"
)

func reference() string {
	var page strings.Builder
	flags := regexp.MustCompile(`--[a-z-]+`)
	for _, g := range groups() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Command | Effect |\n|---|---|\n", strings.ToUpper(g.name), g.summary)
		for _, r := range g.rows {
			summary := flags.ReplaceAllString(r.summary, "`$0`") + either(r.traits&adminOnly != 0, " **Admin only.**", "")
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(r.usage(), "|", `\|`), summary)
		}
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := strings.Cut(string(page), referenceMark)
	switch want := written + referenceMark + reference(); {
	case *update:
		if err := os.WriteFile(referencePath, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(page) != want:
		t.Error("docs/commands.md is stale; run go test ./node/internal/command -run Reference -update")
	}
}
