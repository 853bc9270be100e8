package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func init() {
	addProblemRows(
		problemRow{code: "backup_ended", variant: "overflow", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 1, "--max-retained", "1MiB")
			a := r.Cluster[0]
			r.overflow()
			awaitHTTP(t, pageOf(a)+"/metrics", `sluice_backup_error{tag="default"} 1`, `sluice_backup_lag_seconds{tag="default"} [1-9].*`)
			return sighting{on: a, tag: "default", says: []string{"aborted_overflow", "dismiss"}, mend: func(p admin.Problem) { follow(t, a, p, "backup start") }}
		}},
		problemRow{code: "backup_ended", variant: "node replaced", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 3)
			r.Cluster[0].Kill()
			r.Leader()
			b := r.Cluster[1]
			wantExit(t, b.CLI("node", "admin", "remove", "--name", "a", "--yes"), 0)
			return sighting{on: b, tag: "default", says: []string{"failed", "no longer a member"}, mend: func(p admin.Problem) { follow(t, b, p, "dismiss") }}
		}},
		problemRow{code: "backup_stalled", variant: "folder gone", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 2, "--max-retained", "4MiB")
			repair := r.breakDestination()
			b := r.Cluster[1]
			overwrite(b, 3) // past half its cap, a stream that is not read looks abandoned within seconds
			b.AwaitStatus("an idle stream", func(s admin.Status) bool { return s.Streams[0].IdleSeconds > 4 })
			awaitHTTP(t, pageOf(b)+"/metrics", `sluice_backup_error{tag="default"} 1`, `sluice_backup_lag_seconds{tag="default"} [1-9].*`, `sluice_stream_abandoned{.*} 0`)
			return sighting{
				on: b, tag: "default", says: []string{"cannot write", "a can write to " + r.dest}, never: []string{"reset-streams"},
				mend: func(admin.Problem) { repair() },
			}
		}},
		problemRow{code: "backup_stalled", variant: "node down", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 2)
			r.Cluster[0].Kill()
			return sighting{on: r.Cluster[1], tag: "default", says: []string{"bring a back"}, mend: func(admin.Problem) { r.Cluster[0].Start() }}
		}},
		problemRow{code: "backup_behind", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 2)
			r.Cluster[1].Kill()
			return sighting{on: r.Cluster[0], tag: "default", says: []string{"made on b"}, mend: func(admin.Problem) { r.Cluster[1].Start() }}
		}},
		problemRow{code: "backup_paused", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 1)
			a := r.Cluster[0]
			r.do(a, "pause")
			return sighting{on: a, tag: "default", mend: func(p admin.Problem) { follow(t, a, p, "resume") }}
		}},
		problemRow{code: "backup_not_expiring", cause: func(t *testing.T) sighting {
			r := watchedBackup(t, 1, "--keep", "1s")
			newer := r.folder() + "/newer.sluice"
			harness.WriteFile(t, newer, "SLUICEBK\x7f and so on")
			return sighting{on: r.Cluster[0], tag: "default", says: []string{"cannot remove its old files", "newer.sluice"}, mend: func(admin.Problem) {
				if err := os.Remove(newer); err != nil {
					t.Error(err)
				}
			}}
		}},
		problemRow{code: "stream_abandoned", cause: func(t *testing.T) sighting {
			a := withRetainedLog(t)
			return sighting{on: a, tag: "default", mend: func(p admin.Problem) { follow(t, a, p, "reset-streams", "--yes") }}
		}},
		problemRow{code: "stream_near_cap", cause: func(t *testing.T) sighting {
			a := withRetainedLog(t)
			return sighting{on: a, tag: "default", mend: func(admin.Problem) { wantExit(t, a.CLI("backup", "resume"), 0) }}
		}},
		problemRow{code: "restore_unfinished", cause: func(t *testing.T) sighting {
			n := watchedCluster(t, 1)[0]
			restore, _ := holdRestore(countersBackup(t), n, "--match", "*", "--yes")
			restore.Kill()
			return sighting{on: n, mend: func(p admin.Problem) { follow(t, n, p, "--abandon", "--yes") }}
		}},
	)
}

// watchedBackup starts a cluster whose first member keeps a continuous backup in a folder.
func watchedBackup(t *testing.T, size int, backupFlags ...string) *backupRig {
	r := &backupRig{t: t, root: t.TempDir()}
	r.dest, r.Cluster = "file://"+r.folder(), watchedCluster(t, size, harness.Disk, "--backup-root", r.root)
	r.follow(r.Cluster[0], backupFlags...)
	return r
}

// overflow ends a backup whose cap is 1 MiB.
func (r *backupRig) overflow() {
	r.do(r.Cluster[0], "pause")
	overwrite(r.Cluster[0], 2)
	r.await(r.Cluster[0], "ended", func(b admin.Backup) bool { return b.State == "aborted_overflow" })
}

// withRetainedLog returns a node whose paused backup retains most of its cap.
func withRetainedLog(t *testing.T) *harness.Node {
	r := watchedBackup(t, 1, "--max-retained", "1100KiB")
	r.do(r.Cluster[0], "pause")
	overwrite(r.Cluster[0], 1)
	return r.Cluster[0]
}

func TestADismissedProblemStaysAwayUntilItHappensAgain(t *testing.T) {
	t.Parallel()
	r := watchedBackup(t, 2, "--max-retained", "1MiB")
	a, b := r.Cluster[0], r.Cluster[1]
	awaitEnded := func() admin.Problem {
		return b.AwaitStatus("the backup's end alone", func(s admin.Status) bool { return len(s.Problems) == 1 && s.Problems[0].Code == "backup_ended" }).Problems[0]
	}
	awaitHealthy := func(n *harness.Node) {
		n.AwaitStatus("a dismissed problem alone", func(s admin.Status) bool { return len(s.Problems) == 0 && len(s.Dismissed) == 1 })
		wantExit(t, n.CLI("node", "status"), 0, "healthy", "Dismissed: backup")
		awaitHTTP(t, pageOf(n)+"/metrics", "sluice_problems 0")
		awaitInfo(t, n, "health:ok")
	}
	r.overflow()
	first := awaitEnded()
	wantExit(t, b.CLI("node", "admin", "dismiss"), 2, "--id")
	wantExit(t, b.CLI("node", "admin", "dismiss", "--id", "backup_ended"), 1, "no problem has the id", "node status")
	follow(t, b, first, "dismiss")
	follow(t, a, first, "dismiss") // again, which changes nothing
	awaitHealthy(a)
	r.Stop()
	r.Start()
	awaitHealthy(b)
	wantText(t, "the history", expectHistory(t, b, "overflow", "dismiss")[1].Outcome, "backup_ended", `"default"`)

	r.follow(a, "--max-retained", "1MiB")
	r.overflow()
	if second := awaitEnded(); second.ID == first.ID {
		t.Errorf("both occurrences have the id %s", first.ID)
	}
}

func TestInfoLearnsOfAProblemUnaskedAndWaitsForNoPeer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2)
	awaitInfo(t, c[0], "health:ok")
	c[1].Freeze()
	awaitInfo(t, c[0], "problem_codes:member_unreachable")
	// A transaction holds the database's lock, under which no status could be taken.
	replies, err := transact(t, c[0], "SET k v;INFO sluice")
	if err != nil || !slices.Contains(strings.Fields(fmt.Sprint(replies)), "health:warning") {
		t.Errorf("INFO in a transaction: %v, %v", replies, err)
	}
}
