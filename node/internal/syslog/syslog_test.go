package syslog

import (
	"log/slog"
	"strings"
	"testing"
)

func TestRingKeepsTheNewestLinesWhateverIsPrinted(t *testing.T) {
	var printed strings.Builder
	log, ring := New(&printed, slog.LevelError, 2)
	log.Info("first")
	log.Info("second")
	log.Debug("chatter")
	log.Warn("third", "user", "two\nlines")
	lines := ring.Newest(5)
	if len(lines) != 2 || lines[0].Text != `level=WARN msg=third user="two\nlines"` || lines[1].Text != "level=INFO msg=second" || printed.Len() > 0 {
		t.Errorf("kept %v and printed %q", lines, printed.String())
	}
}
