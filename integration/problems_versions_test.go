package integration

import (
	"io"
	"net"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func init() {
	addProblemRows(
		problemRow{code: "upgrade_needed", cause: func(t *testing.T) sighting {
			c, meddlers := meddledCluster(t, 2)
			meddlers[0].TakeOver("call", func(dialer, _ net.Conn) { // as a later release would answer
				harness.WriteClusterFrame(dialer, []byte(`{"from":{"level":9},"refusal":{"message":"too old","duplicate":true,"outdated":true}}`))
			})
			return sighting{on: c[1], member: "b", says: []string{"level 9", "upgrade it"}}
		}},
		problemRow{code: "peer_unreadable", cause: func(t *testing.T) sighting {
			const unknownMessage = "\x01\x00\x00\x00\x02\x7f\x00" // the format's version, a length, a kind and no flags
			c, meddlers := meddledCluster(t, 2)
			meddlers[1].TakeOver("stream/replicate", func(dialer, node net.Conn) {
				harness.WriteClusterFrame(dialer, harness.ReadClusterFrame(node))
				_, _ = io.WriteString(dialer, unknownMessage)
				_, _ = io.Copy(io.Discard, dialer)
			})
			return sighting{on: c[1], member: "a", says: []string{"cannot read what b sends", "kind 127"}}
		}},
		problemRow{code: "older_member_problem", cause: func(t *testing.T) sighting {
			c := harness.NewCluster(t, 2)
			c[0].Program, c[0].Flags = harness.Released(t), []string{"--cache-size=1MiB", "--allow-flush"}
			watched(t, c[1]).Flags = []string{"--allow-flush"}
			c.Start()
			writeUntilRefused(c[0], 4096)
			writeUntilRefused(c[0], 1)
			return sighting{on: c[1], member: "a", says: []string{"refuses writes"}, mend: func(admin.Problem) { c[1].Must("FLUSHALL") }}
		}},
	)
}

// meddledCluster starts a watched cluster with a Meddler in front of each node.
func meddledCluster(t *testing.T, size int, flags ...string) (c harness.Cluster, meddlers []*harness.Meddler) {
	c = harness.NewCluster(t, size, append(flags, harness.Disk)...)
	for _, n := range c {
		meddlers = append(meddlers, harness.Meddle(watched(t, n)))
	}
	c.Start()
	return c, meddlers
}
