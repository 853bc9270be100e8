package integration

import (
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func init() {
	addProblemRows(
		problemRow{code: "dr_ended", cause: func(t *testing.T) sighting {
			source, destination := watchedDR(t, 1)
			drReset(t, source[0])
			return sighting{on: destination, tag: "default", says: []string{"still read-only"}, mend: func(p admin.Problem) { follow(t, destination, p, "dr abort", "--yes") }}
		}},
		problemRow{code: "dr_stalled", cause: func(t *testing.T) sighting {
			source, destination := watchedDR(t, 1)
			wantText(t, "INFO", destination.Must("INFO", "replication"), "role:slave", "master_link_status:up")
			source[0].Kill()
			awaitInfo(t, destination, "master_link_status:down")
			return sighting{on: destination, tag: "default", says: []string{"unreachable", "dr abort"}, mend: func(admin.Problem) { source[0].Start() }}
		}},
		problemRow{code: "dr_behind", cause: func(t *testing.T) sighting {
			source, destination := watchedDR(t, 3)
			source[2].Kill()
			return sighting{on: destination, tag: "default", says: []string{"may lack writes"}, mend: func(admin.Problem) { source[2].Start() }}
		}},
		problemRow{code: "dr_paused", cause: func(t *testing.T) sighting {
			_, destination := watchedDR(t, 1)
			drRun(t, destination, "pause")
			return sighting{on: destination, tag: "default", mend: func(p admin.Problem) { follow(t, destination, p, "dr resume") }}
		}},
		problemRow{code: "stream_overflowed", cause: func(t *testing.T) sighting {
			source, destination := watchedDR(t, 1, "--max-retained", "1MiB")
			destination.Kill()
			overwrite(source[0], 2)
			return sighting{on: source[0], tag: "default", mend: func(admin.Problem) { drStart(t, source[0], harness.Start(t)) }}
		}},
	)
}

// watchedDR starts a cluster, and a lone node that is its DR copy.
func watchedDR(t *testing.T, size int, drFlags ...string) (source harness.Cluster, destination *harness.Node) {
	source, destination = watchedCluster(t, size, harness.Disk), watchedCluster(t, 1)[0]
	drStart(t, source[0], destination, drFlags...)
	return source, destination
}
