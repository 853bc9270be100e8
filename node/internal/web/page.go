package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed page.html
	pageText string
)

// page is what the template shows. The server draws all of it, so one escaper guards every name.
type page struct {
	admin.Status
	Figures
	Now   time.Time
	Plots []plot
}

// plot is a line in a box of keptSamples by 100, whose right edge is now.
type plot struct {
	Title, Latest, Top, Points string
}

func newPlot(title string, samples []float64, least float64, word func(float64) string) plot {
	if len(samples) == 0 {
		samples = []float64{0}
	}
	top := roundUp(max(slices.Max(samples), least))
	var points strings.Builder
	for i, value := range samples {
		fmt.Fprintf(&points, "%d,%.1f ", keptSamples-len(samples)+i+1, 100-value/top*100)
	}
	return plot{title, word(samples[len(samples)-1]), word(top), points.String()}
}

// roundUp returns the next of 1, 2, 5, 10, 20 and so on.
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, step := range []float64{1, 2, 5} {
		if value <= step*unit {
			return step * unit
		}
	}
	return 10 * unit
}

// lagCell is how far one member is behind another.
type lagCell struct{ Text, Class string }

func lagOf(m, other admin.Member) lagCell {
	seconds, known := m.BehindSeconds[other.Name]
	switch {
	case m.ID == other.ID:
		return lagCell{"", "self"}
	case !known:
		return lagCell{"?", "unknown"}
	case seconds >= words.NotableLag:
		return lagCell{words.Span(seconds), "bad"}
	}
	return lagCell{words.Span(seconds), "fine"}
}

// phrase is some words, and the command that follows them, if one does.
type phrase struct{ Words, Command string }

var quotedCommand = regexp.MustCompile("`(sluice [^`]*)`")

// phrases finds the commands in a cause. That may be the text of an error, which puts them in backticks for a terminal.
func phrases(text string) (found []phrase) {
	end := 0
	for _, at := range quotedCommand.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, phrase{Words: text[end:at[0]], Command: text[at[2]:at[3]]})
		end = at[1]
	}
	return append(found, phrase{Words: text[end:]})
}

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"role": words.Role, "state": words.State, "keys": words.Keys, "storage": words.Storage, "optIn": words.OptIn,
	"size": words.Size, "span": words.Span, "ago": words.Ago, "share": words.Share, "lag": lagOf,
	"copyLag": words.CopyLag, "phrases": phrases, "modes": words.Modes, "eviction": words.Eviction, "site": words.Site, "join": strings.Join, "comma": humanize.Comma,
}).Parse(pageText))

func servePage(watch *watch, w http.ResponseWriter, _ *http.Request) {
	p := page{Status: watch.status(), Figures: watch.node.Figures(), Now: time.Now()}
	rates, lags := watch.samples()
	p.Plots = []plot{
		newPlot("Commands a second on this node", rates, 10, func(rate float64) string { return humanize.Comma(int64(math.Round(rate))) }),
		newPlot("Longest lag of a peer behind this node", lags, 1, words.Span),
	}
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w)
}
