package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func init() {
	addProblemRows(
		problemRow{code: "writes_refused", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1, "--cache-size=1MiB", "--allow-flush")[0]
			writeUntilRefused(n, 4096) // smaller values still fit
			return sighting{on: n, member: "a", mend: func(admin.Problem) { n.Must("FLUSHALL") }}
		}},
		problemRow{code: "data_damaged", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1, harness.Disk, tinyCache, shortLog)[0]
			writeKeys(t, n, 2000)
			spoilSector(t, awaitTable(t, n))
			return sighting{on: n, member: "a", says: []string{".sst", "admin repair --disk-dir"}}
		}},
		problemRow{code: "data_lost", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1, harness.Disk, tinyCache, shortLog)[0]
			writeKeys(t, n, 2000)
			awaitTable(t, n)
			n.Stop()
			spoilSector(t, largestTable(n))
			exits(t, repair(t, n, "--yes"), 0)
			n.Start()
			return sighting{on: n, member: "a", says: []string{"original-"}, mend: func(p admin.Problem) { follow(t, n, p, "dismiss", "--yes") }}
		}},
		problemRow{code: "storage_failed", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1, harness.Disk)[0]
			n.Must("SET", "k", "v")
			putBack := moveAway(t, filepath.Join(n.Dir, "data"))
			return sighting{on: n, member: "a", says: []string{"refuses writes"}, mend: func(admin.Problem) { putBack() }}
		}},
		problemRow{code: "checkpoint_stalled", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1, harness.Disk, shortLog)[0]
			obstacle := filepath.Join(epochFolder(t, n), "rows")
			harness.WriteFile(t, obstacle, "no folder")
			writeKeys(t, n, 100)
			return sighting{on: n, member: "a", says: []string{obstacle}, mend: func(admin.Problem) { removeAll(t, obstacle) }}
		}},
		problemRow{code: "replication_stalled", cause: func(t *testing.T) sighting {
			return sighting{on: withOverfullMember(t)[0], member: "b"}
		}},
		problemRow{code: "member_lagging", cause: func(t *testing.T) sighting {
			return sighting{on: withOverfullMember(t)[0], member: "b"}
		}},
		problemRow{code: "filling", cause: func(t *testing.T) sighting {
			return sighting{on: withFillingMember(t, harness.Disk)[1], member: "b"}
		}},
		problemRow{code: "fill_stuck", cause: func(t *testing.T) sighting {
			c := withFillingMember(t, harness.Disk)
			c[0].Kill()
			return sighting{on: c[1], member: "b", says: []string{"bring back a"}, mend: func(admin.Problem) { c[0].RestartWith(harness.Disk) }}
		}},
		problemRow{code: "fill_given_up", cause: func(t *testing.T) sighting {
			c := withFillingMember(t)
			c[0].Kill()
			return sighting{on: c[1], member: "b"}
		}},
		problemRow{code: "policies_differ", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 2, allKeysLRU)
			c[1].RestartWith()
			return sighting{on: c[0], says: []string{"a has allkeys-lru and b has noeviction"}, mend: func(admin.Problem) { c[1].RestartWith(allKeysLRU) }}
		}},
		problemRow{code: "sweep_held_back", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 2, harness.Disk)
			c[1].Stop()
			c[0].Must("SET", "k", "v", "PX", 1)
			return sighting{on: c[0], member: "b", mend: func(admin.Problem) { c[1].Start() }}
		}},
	)
}

// withFillingMember returns a cluster whose second member is in a fill that would take hours.
func withFillingMember(t *testing.T, flags ...string) harness.Cluster {
	c := harness.NewCluster(t, 2, append(flags, crawl)...)
	c[0].Start()
	loadForFill(c[0], 200)
	watched(t, c[1]).Start()
	c[0].AwaitOutput("sending a state transfer")
	return c
}

// withOverfullMember returns a cluster whose second member has no disk left for what the first writes.
func withOverfullMember(t *testing.T) harness.Cluster {
	c, disk := harness.NewCluster(t, 2, harness.Disk), smallDisk(t, "32m")
	c[1].Dir = filepath.Join(disk, "b")
	watched(t, c[0])
	c.Start()
	fillDisk(t, disk)
	writeKeys(t, c[0], 100)
	return c
}

// writeUntilRefused sets keys to values of a size until the node takes no more.
func writeUntilRefused(n *harness.Node, size int) {
	for i, err := 0, error(nil); err == nil; i++ {
		_, err = n.Try("SET", fmt.Sprint(size, "-", i), strings.Repeat("x", size))
	}
}
