package syslog

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestRepeatedLinesAreDroppedAndCounted(t *testing.T) {
	var out strings.Builder
	limiter, now := LimitRepeats(slog.New(slog.NewTextHandler(&out, nil))).Handler(), time.Now()
	log := func(message string) {
		if err := limiter.Handle(t.Context(), slog.NewRecord(now, slog.LevelWarn, message, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for range maxRepeats + 7 {
		log("flood")
	}
	log("rare")
	now = now.Add(repeatWindow)
	log("flood")
	got := out.String()
	if strings.Count(got, "flood") != maxRepeats+1 || !strings.Contains(got, "rare") || !strings.HasSuffix(got, "similar_lines_dropped=7\n") {
		t.Errorf("got:\n%s", got)
	}
}
