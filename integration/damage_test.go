package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// damages are ways to harm the files of a node that has a table.
var damages = map[string]func(t *testing.T, table string){
	"a sector is overwritten": spoilSector,
	"a table is cut short": func(t *testing.T, table string) {
		if err := os.Truncate(table, 4096); err != nil {
			t.Fatal(err)
		}
	},
	"a table is deleted": removeAll,
}

func forEachDamage(t *testing.T, test func(t *testing.T, harm func(*testing.T, string))) {
	t.Parallel()
	for name, harm := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harm)
		})
	}
}

func TestALoneNodeNeverTakesDamageForAnUnsetKey(t *testing.T) {
	forEachDamage(t, func(t *testing.T, harm func(*testing.T, string)) {
		n := harness.Start(t, harness.Disk, tinyCache, shortLog)
		keys := writeKeys(t, n, 2000)
		table := awaitTable(t, n)
		harm(t, table)
		more, _ := tryKeys(t, n, 2000, 3000) // these call for compactions
		keys = append(keys, more...)
		if unset, _ := readKeys(t, n, keys); len(unset) > 0 {
			t.Fatalf("%d keys read as unset", len(unset))
		}
		awaitProblemCode(n, "data_damaged")
		expectMentions(t, n.Refuses(admin.IOError, "SET", keyName(0), "usurper", "NX"), filepath.Base(table))
		n.Stop()
		wantExit(t, n.Launch().Wait(), 1, filepath.Base(table), "admin repair --disk-dir "+n.Dir)
	})
}

func TestOfflineRepairSavesWhatItCanAndSaysWhatIsGone(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, tinyCache, shortLog)
	keys := writeKeys(t, n, 2000)
	awaitTable(t, n)
	exits(t, repair(t, n, "--yes"), 1, "locked")
	n.Stop()
	exits(t, repair(t, n), 0, "nothing to repair")
	table := largestTable(n)
	spoilSector(t, table)
	damaged, err := os.ReadFile(table)
	if err != nil {
		t.Fatal(err)
	}

	before := fingerprint(filepath.Join(n.Dir, "data"))
	exits(t, repair(t, n, "--dry-run"), 0, filepath.Base(table), "Gone:", "nothing was changed")
	exits(t, repair(t, n), 1, "--yes")
	if fingerprint(filepath.Join(n.Dir, "data")) != before {
		t.Fatal("a file changed without consent")
	}
	exits(t, repair(t, n, "--yes"), 0, "Gone:", "Saved 1,99", "original-")
	originals, _ := filepath.Glob(filepath.Join(n.Dir, "data", "original-*", "rows", filepath.Base(table)))
	if len(originals) != 1 {
		t.Fatalf("the originals are %q", originals)
	}
	if kept, err := os.ReadFile(originals[0]); err != nil || string(kept) != string(damaged) {
		t.Fatalf("the damaged table was not kept as it was: %v", err)
	}

	n.Start()
	if unset, refusals := readKeys(t, n, keys); len(unset) == 0 || len(unset) > 8 || len(refusals) > 0 {
		t.Fatalf("one sector cost %d keys, and %d reads were refused", len(unset), len(refusals))
	}
	n.Must("SET", "again", "v")
}

func TestOfflineRepairOfALogSavesTheWritesOnBothSidesOfTheDamage(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	keys := writeKeys(t, n, 1000) // in ten frames or more
	n.Stop()
	logs, _ := filepath.Glob(filepath.Join(epochFolder(t, n), "log", "*.log"))
	spoilSector(t, logs[0])
	exits(t, repair(t, n, "--yes"), 0, "of the log, made after")
	n.Start()
	if unset, _ := readKeys(t, n, keys); len(unset) == 0 || len(unset) > 200 {
		t.Fatalf("one sector cost %d keys", len(unset))
	}
}

func TestALoneNodeWithEveryKeyInMemoryRepairsItself(t *testing.T) {
	forEachDamage(t, func(t *testing.T, harm func(*testing.T, string)) {
		n := harness.Start(t, harness.Disk, shortLog)
		keys := writeKeys(t, n, 1000)
		harm(t, awaitTable(t, n))
		n.AwaitOutput("repaired the data, and lost nothing") // nothing reads the table but the scrub
		awaitKeys(t, n, keys)
		awaitHealthy(n)
		n.Kill()
		n.Start()
		awaitKeys(t, n, keys)
	})
}

func TestANodeRepairsItselfFromItsPeersAndKeepsItsUnsentWrites(t *testing.T) {
	for _, when := range []string{"running", "stopped"} {
		t.Run(when, func(t *testing.T) {
			forEachDamage(t, func(t *testing.T, harm func(*testing.T, string)) {
				c := harness.StartCluster(t, 2, harness.Disk, tinyCache, shortLog)
				a, b := c[0], c[1]
				keys := writeKeys(t, a, 1000)
				a.Must("MSET", "deleted", "v", "counter", 10)
				c.Sync()
				awaitTable(t, b)
				a.Stop()
				play(t, b, "SET unsent v;DEL deleted;INCRBY counter 5", "")
				table := settledTable(t, b)
				if when == "stopped" {
					b.Stop()
				}
				harm(t, table)
				if when == "stopped" {
					b.Start()
				}
				awaitProblemCode(b, "data_damaged")
				b.Refuses(admin.IOError, "GET", "unsent")

				a.Start()
				b.AwaitOutput("repaired the data, and lost nothing")
				awaitKeys(t, b, keys)
				c.Sync()
				expectPlay(t, "v 0 15", "GET unsent;EXISTS deleted;GET counter", a, b)
				awaitKeys(t, a, keys)
				expectIdentical(t, a)
				awaitHealthy(a)
			})
		})
	}
}

func TestLostLogFilesAreNoticed(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"log/*.log", "log", ""} {
		n := harness.Start(t, harness.Disk)
		n.Must("SET", "k", "v")
		n.Stop()
		paths, _ := filepath.Glob(filepath.Join(epochFolder(t, n), lost))
		removeAll(t, paths[0])
		wantExit(t, n.Launch().Wait(), 1, "damaged", "admin repair")
	}
}

func TestALogThatIsDeletedUnderARunningNodeIsReplaced(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	keys := writeKeys(t, n, 100)
	logs, _ := filepath.Glob(filepath.Join(epochFolder(t, n), "log", "*.log"))
	removeAll(t, logs[0])
	n.AwaitOutput("writes resume")
	n.Must("SET", "later", "v")
	n.Kill()
	n.Start()
	awaitKeys(t, n, keys)
	n.Expect("v", "GET", "later")
}

func TestAPageThatAPowerLossTookFromTheLogCostsOnlyWhatWasNotSynced(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	synced := writeKeys(t, n, 100)
	n.Restart()
	witness := filepath.Join(n.Dir, "SYNCED")
	asOfTheSync, err := os.ReadFile(witness)
	if err != nil {
		t.Fatal(err)
	}
	var syncedSize int
	changeLog(t, n, func(b []byte) []byte { syncedSize = len(b); return b })
	for i := range 20 {
		n.Must("SET", keyName(100+i), valueOf(100+i))
	}
	n.Kill()
	harness.WriteFile(t, witness, string(asOfTheSync))
	changeLog(t, n, func(b []byte) []byte {
		page := (syncedSize + 20_000) &^ 4095
		clear(b[page : page+4096])
		return b
	})
	n.Start()
	awaitKeys(t, n, append(synced, 100))
	if strings.Contains(n.Stderr(), "damaged") {
		t.Errorf("the hole was taken for damage: %s", n.Stderr())
	}
}

func TestANodeWhoseWholeDirectoryGoesAwayRefusesWritesUntilItIsBack(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, "--allow-flush")
	n.Must("SET", "k", "v")
	putBack := moveAway(t, n.Dir)
	awaitProblemCode(n, "storage_failed")
	awaitProblemCode(n, "control_failing")
	n.Refuses(admin.IOError, "SET", "lost", "v")
	n.Expect("v", "GET", "k")
	putBack()
	n.Await("OK", "SET", "later", "v")
	awaitHealthy(n)
	n.Restart()
	expectPlay(t, "v v", "GET k;GET later", n)
}
