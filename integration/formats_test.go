package integration

import (
	"archive/zip"
	"os"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// The archive holds every type, small and large keys, rows, a log to replay and
// the control state. Never regenerate it: a new format gets a new archive.
func TestDataOfFormatVersion1Opens(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/data-directory-v1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	n := harness.NewNode(t, "a", harness.Disk, "--allow-flush")
	if err := os.CopyFS(n.Dir, archive); err != nil {
		t.Fatal(err)
	}
	n.Start()
	for command, want := range map[string]string{
		"GCOUNT GET k":                           "6",
		"GCOUNT SCAN 0":                          "[0 [k]]",
		"PNCOUNT GET k":                          "-7",
		"TREG GET k":                             "[value 18446744073709551615]",
		"MVREG GET k":                            "[value]",
		"MVREG GET big":                          "[" + strings.Repeat("v", 300_000) + "]",
		"MVREG GET filler":                       "[]",
		"MVREG GET " + strings.Repeat("n", 2000): "[long-name]",
		"TLOG GET k 2":                           "[[last 301] [entry300 300]]",
		"TLOG SIZE k":                            "291",
		"TLOG CUTOFF k":                          "11",
		"UJSON GET k":                            `{"a":["x\n",1,{"b":null}],"n":1.50}`,
	} {
		n.Expect(want, commandWords(command)...)
	}
	wantText(t, "the keyspace", n.Must("INFO", "keyspace"), "db0:keys=8,", "db15:keys=1,")
	n.Expect("OK", "FLUSHALL")
	expectHistory(t, n, "flush", "flush")
}
