package integration

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestArchiveDamageIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag(), "--allow-flush")
	n.Must("GCOUNT", "INC", "k", 1)
	v.start(n, "--continuous")
	for range 2 {
		v.write(n, "GCOUNT", "INC", "k", 1)
	}
	exits(t, n.CLI("backup", "abort", "--yes"), 0)
	n.Must("GCOUNT", "INC", "k", 100)
	exits(t, harness.Run(t, "backup", "verify", "--dest", v.url()), 0, "no fault")

	logs := v.files("log/*/*")
	for _, path := range append(v.files("snapshots/*/*"), logs[len(logs)-2]) {
		sound, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(v.dir(), path)
		refused := func(why string) {
			t.Helper()
			exits(t, harness.Run(t, "backup", "verify", "--dest", v.url()), 1, name, why)
			exits(t, v.restore(n, "--flush", "--yes"), 1, name, why)
			n.Expect("103", "GCOUNT", "GET", "k")
		}
		harness.WriteFile(t, path, string(sound[:len(sound)-1]))
		refused("is damaged")
		harness.WriteFile(t, path, string(sound[:8])+"\x03"+string(sound[9:]))
		refused("newer version")
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		refused("is missing")
		harness.WriteFile(t, path, string(sound))
	}
	exits(t, v.restore(n, "--flush", "--yes"), 0)
	n.Expect("3", "GCOUNT", "GET", "k")
}

func TestArchiveExpireAndDelete(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag())
	exits(t, harness.Run(t, "backup", "describe", "--dest", v.url()), 1, "no backup")
	exits(t, harness.Run(t, "backup", "describe"), 2, "--dest")
	for range 2 {
		n.Must("GCOUNT", "INC", "k", 1)
		v.start(n, "--wait")
	}
	old := v.await("two snapshots", func(a admin.Archive) bool { return len(a.Snapshots) == 2 })
	foreign := filepath.Join(filepath.Dir(v.files("snapshots")[0]), "notes.sluice")
	harness.WriteFile(t, foreign, "mine")

	expire := []string{"backup", "expire", "--dest", v.url(), "--before", rfc3339(time.Now().Add(time.Hour))}
	exits(t, harness.Run(t, expire...), 1, "1 snapshot", "--yes")
	exits(t, harness.Run(t, append(expire, "--yes")...), 0, "1 snapshot")
	exits(t, harness.Run(t, append(expire, "--yes")...), 0, "Removed 0 files")
	exits(t, harness.Run(t, "backup", "verify", "--dest", v.url()), 0)
	target := harness.Start(t)
	exits(t, v.restore(target, "--time", rfc3339(*old.RestorableFrom)), 1, "starts later")
	exits(t, v.restore(target), 0)
	target.Expect("2", "GCOUNT", "GET", "k")

	exits(t, harness.Run(t, "backup", "delete", "--dest", v.url()), 1, "cannot be undone")
	exits(t, harness.Run(t, "backup", "delete", "--dest", v.url(), "--yes"), 0)
	if _, err := os.Stat(foreign); err != nil || len(v.files("*/*/*")) > 0 {
		t.Fatalf("%v; left %v", err, v.files("*/*/*"))
	}
}
