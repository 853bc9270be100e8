package badgerkv

import (
	"log/slog"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/kv/kvtest"
)

func TestContract(t *testing.T) {
	kvtest.Run(t, func(t *testing.T) kvtest.Opener {
		dir := t.TempDir()
		return func() (kv.Store, error) { return Open(dir, slog.New(slog.DiscardHandler)) }
	})
}
