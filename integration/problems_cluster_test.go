package integration

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func init() {
	addProblemRows(
		problemRow{code: "member_unreachable", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 3) // and idle, so that nobody lags
			c[2].Kill()
			c.Leader()
			return sighting{on: c[0], member: "c", mend: func(p admin.Problem) { follow(t, c[0], p, "remove", "--yes") }}
		}},
		problemRow{code: "no_leader", cause: func(t *testing.T) sighting {
			c, meddlers := meddledCluster(t, 3)
			passRaft := func(handle func(dialer, node net.Conn)) {
				for _, m := range meddlers {
					m.TakeOver("raft", handle)
				}
			}
			passRaft(func(_, _ net.Conn) {})
			return sighting{on: c[0], never: []string{"admin recover"}, mend: func(admin.Problem) { passRaft(nil) }}
		}},
		problemRow{code: "no_quorum", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 3, harness.Disk)
			c[0].Kill()
			c[2].Kill()
			return sighting{on: c[1], says: []string{"no quorum", "admin recover"}, never: []string{"admin remove"}, mend: func(admin.Problem) { c[0].Start() }}
		}},
		problemRow{code: "name_taken", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 3, harness.Disk)
			c[2].Name = "b"
			c[2].Restart()
			return sighting{on: c[0], member: "c"}
		}},
		problemRow{code: "not_joined", cause: func(t *testing.T) sighting {
			c := harness.NewCluster(t, 2)
			watched(t, c[1]).Start()
			return sighting{on: c[1], member: "b", says: []string{"start every seed"}, mend: func(admin.Problem) { c.Start() }}
		}},
		problemRow{code: "removed", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 2, harness.Disk)
			wantExit(t, c[0].CLI("node", "admin", "remove", "--name", "b", "--yes"), 0)
			return sighting{on: c[1], member: "b", says: []string{"--rejoin"}, mend: func(admin.Problem) { c[1].RestartWith(harness.Disk, "--rejoin") }}
		}},
		problemRow{code: "fenced", variant: "on itself", cause: func(t *testing.T) sighting {
			return sighting{on: withFencedMember(t)[1], member: "b", says: []string{"--allow-flush"}}
		}},
		problemRow{code: "fenced", variant: "on a peer", cause: func(t *testing.T) sighting {
			c := withFencedMember(t)
			return sighting{on: c[0], member: "b", says: []string{"epoch 0"}, mend: func(admin.Problem) { c[1].RestartWith(harness.Disk, "--allow-flush") }}
		}},
		problemRow{code: "runs_on_copy", cause: func(t *testing.T) sighting {
			_, twin := withCopiedMember(t)
			return sighting{on: twin, member: "b", says: []string{"empty --disk-dir"}}
		}},
		problemRow{code: "copy_turned_away", cause: func(t *testing.T) sighting {
			c, _ := withCopiedMember(t)
			return sighting{on: c[0], member: "b"}
		}},
		problemRow{code: "left_behind", cause: func(t *testing.T) sighting {
			return sighting{on: withRecovery(t)[0], member: "a", says: []string{"--rejoin"}, never: []string{"admin recover"}}
		}},
		problemRow{code: "old_cluster_alive", cause: func(t *testing.T) sighting {
			c := withRecovery(t)
			return sighting{on: c[1], member: "a", mend: func(admin.Problem) { c[0].RestartWith(harness.Disk, "--rejoin") }}
		}},
		problemRow{code: "foreign_cluster", cause: func(t *testing.T) sighting {
			a, other := watchedCluster(t, 1)[0], harness.NewNode(t, "other", harness.Disk)
			other.Start()
			a.Must("SET", "k", "v")
			other.Must("SET", "k", "v")
			other.Seeds = []string{a.Addr()}
			other.Restart()
			return sighting{on: a, member: "other", says: []string{other.Status().ClusterID}}
		}},
		problemRow{code: "join_refused", cause: func(t *testing.T) sighting {
			a, twin := watchedCluster(t, 1)[0], harness.NewNode(t, "a")
			twin.Seeds = []string{a.Addr()}
			twin.Start()
			return sighting{on: a, member: "a", says: []string{"choose another name"}}
		}},
		problemRow{code: "peer_mismatch", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 1, "--cluster-secret-file", harness.File(t, oldClusterSecret))
			c.NewNode().Start()
			return sighting{on: c[0], member: "a", says: []string{"has no cluster secret"}}
		}},
		problemRow{code: "control_failing", cause: func(t *testing.T) sighting {
			c := watchedCluster(t, 2, harness.Disk)
			control := filepath.Join(c[1].Dir, "control")
			if err := os.Rename(control, control+"-away"); err != nil {
				t.Fatal(err)
			}
			harness.WriteFile(t, control, "no folder")
			c.NewNode().Start() // a change that every member must save
			return sighting{on: c[0], member: "b"}
		}},
	)
}

// withFencedMember returns a cluster whose second member holds data from before a flush.
func withFencedMember(t *testing.T) harness.Cluster {
	c := watchedCluster(t, 2, harness.Disk, "--allow-flush")
	c[1].Must("SET", "k", "v")
	c[1].Stop()
	c[0].CLIJSON(new(admin.Flush), "node", "admin", "flush", "--force", "--yes")
	c[1].RestartWith(harness.Disk)
	return c
}

// withCopiedMember returns a cluster, and a node that runs on a copy of its second member's directory.
func withCopiedMember(t *testing.T) (harness.Cluster, *harness.Node) {
	c := watchedCluster(t, 2, harness.Disk)
	c[1].Stop()
	twin := watched(t, drClone(t, c[1]))
	c[1].ClusterPort = harness.FreePorts(t, 1) // or the copy would find its original, and refuse to start
	c.Start()
	twin.Start()
	return c, twin
}

// withRecovery returns a cluster that its second member has recovered, and whose first has come back since.
func withRecovery(t *testing.T) harness.Cluster {
	c := watchedCluster(t, 3, harness.Disk)
	c[0].Kill()
	c[2].Kill()
	wantExit(t, c[1].CLI("node", "admin", "recover", "--yes"), 0)
	c[0].Start()
	return c
}
