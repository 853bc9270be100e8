package report

import (
	"regexp"
	"strings"
	"testing"
	"time"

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

func TestTheLatencyPlotKeepsTheKindsApartAndShowsASilentSecondAsAGap(t *testing.T) {
	took := func(second, ms int) history.Span {
		start := time.Duration(second) * time.Second
		return history.Span{Start: start, End: start + time.Duration(ms)*time.Millisecond}
	}
	h := &history.History{
		Ops: []history.Op{
			{Span: took(0, 1), Outcome: history.OK}, {Span: took(1, 2), Outcome: history.OK},
			{Span: took(2, 2000), Outcome: history.Unknown}, {Span: took(3, 9), Outcome: history.OK},
		},
		Calls: []history.Call{{Span: took(0, 40), Outcome: history.OK}},
	}
	curves := plotLatency(h, func(at time.Duration) int { return int(at / time.Second) }).Curves
	plain, decided := curves[0], curves[1]
	if plain.Count != 3 || plain.Median != 2*time.Millisecond || plain.Most != 9*time.Millisecond || decided.P99 != 40*time.Millisecond {
		t.Errorf("got %+v", curves)
	}
	if !regexp.MustCompile(`^M0 \d+h1L1 \d+h1M3 \d+h1$`).MatchString(plain.MedianPath) {
		t.Errorf("the medians are drawn as %s", plain.MedianPath)
	}
}
