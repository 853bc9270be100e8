package health

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestTheManualListsExactlyTheCodes(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile("(?m)^\\| `\\w+` \\| (critical|warning)(, unfit)? \\|").FindAllString(string(manual), -1)
	for _, kind := range Kinds() {
		row := "| `" + kind.Code + "` | " + string(kind.Severity)
		if kind.Unfit {
			row += ", unfit"
		}
		if i := slices.Index(listed, row+" |"); i >= 0 {
			listed = slices.Delete(listed, i, i+1)
		} else {
			t.Errorf("docs/reference/monitoring.md needs a row that begins %s |", row)
		}
	}
	for _, row := range listed {
		t.Errorf("docs/reference/monitoring.md has a row for no code: %s", row)
	}
}
