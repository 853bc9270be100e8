package report

import (
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

func TestTimelineEscapesAllText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	h := &history.History{
		Settings:  []string{markup},
		Ops:       []history.Op{{Outcome: markup}},
		Flushes:   []history.Flush{{Outcome: markup, Error: markup}},
		Faults:    []history.Fault{{Nemesis: markup, Steps: []string{markup}}},
		Outages:   []history.Event{{What: markup}},
		Incidents: []history.Event{{What: markup}},
	}
	var page strings.Builder
	if err := Timeline(&page, h, []check.Result{check.Availability.Run(h)}); err != nil {
		t.Fatal(err)
	}
	for _, banned := range []string{"<script", "src=", "href=", "url("} {
		if strings.Contains(page.String(), banned) {
			t.Errorf("the page holds %s", banned)
		}
	}
	for _, wanted := range []string{"&lt;script&gt;", "fault test: failed", `class="violation" x=`} {
		if !strings.Contains(page.String(), wanted) {
			t.Errorf("the page lacks %s", wanted)
		}
	}
}
