package sim

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/sluicedb/sluice/storage"
)

// logWatcher reads a node's log, which is the only place where the state machines
// report some failures and refusals.
type logWatcher struct{ n *node }

func (logWatcher) Enabled(context.Context, slog.Level) bool { return true }
func (w logWatcher) WithAttrs([]slog.Attr) slog.Handler     { return w }
func (w logWatcher) WithGroup(string) slog.Handler          { return w }

func (w logWatcher) Handle(_ context.Context, record slog.Record) error {
	n := w.n
	if n.halted() {
		return nil
	}
	var cause error
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok {
			cause = err
		}
	}
	n.logf("logs %q, error: %v", record.Message, cause)
	switch {
	case record.Level >= slog.LevelError && !n.excuses(cause):
		n.fail(Health, "%s logged %q: %v", n.name, record.Message, cause)
	case errors.Is(cause, storage.ErrStaleTransfer):
		n.tally[staleTransfers]++
	case strings.Contains(record.Message, "torn write"):
		n.tally[tornLogs]++
	}
	return nil
}
