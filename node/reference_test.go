package node

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/internal/engine"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/reference/commands.md")

const (
	referencePath = "../docs/reference/commands.md"
	referenceMark = "<!-- The rest is generated: go test ./node -run Reference -update -->\n"
)

func reference() string {
	var page strings.Builder
	flags := regexp.MustCompile(`--[a-z-]+`)
	for _, g := range newTable(new(Node)).Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Command | Effect |\n|---|---|\n", strings.ToUpper(g.Name), g.Summary)
		for _, r := range g.Rows {
			summary := flags.ReplaceAllString(r.Summary, "`$0`")
			switch {
			case r.Agreement == engine.OneWinner && r.Options != nil:
				summary += " **Decided, if it has a condition.**"
			case r.Agreement == engine.OneWinner:
				summary += " **Decided.**"
			case r.Agreement == engine.InTurn && r.Options != nil:
				summary += " **Takes a turn, if it stores.**"
			case r.Agreement == engine.InTurn:
				summary += " **Takes a turn.**"
			case r.Agreement != engine.Plain:
				summary += " **Counted by the decider.**"
			}
			if r.Has(engine.AdminOnly) {
				summary += " **Admin only.**"
			}
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(r.Usage(), "|", `\|`), summary)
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
	want := written + referenceMark + reference()
	switch {
	case *update:
		if err := os.WriteFile(referencePath, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(page) != want:
		t.Error("docs/reference/commands.md is stale; run go test ./node -run Reference -update")
	}
}
