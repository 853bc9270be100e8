// Package integration tests real sluice processes from the outside.
package integration

import (
	"os"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
