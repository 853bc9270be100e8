package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// backupRig is a cluster with somewhere to back up to. Its backup has the tag default.
type backupRig struct {
	harness.Cluster
	t    *testing.T
	root string
	dest string
	env  []string
	s3   *harness.S3 // nil for a folder
}

func folderRig(t *testing.T, size int, flags ...string) *backupRig {
	t.Helper()
	r := &backupRig{t: t, root: t.TempDir()}
	r.dest = "file://" + r.folder()
	r.Cluster = harness.StartCluster(t, size, slices.Concat(flags, []string{"--backup-root", r.root})...)
	return r
}

func s3Rig(t *testing.T, size int, flags ...string) *backupRig {
	t.Helper()
	r := &backupRig{t: t, s3: harness.StartS3(t), Cluster: harness.NewCluster(t, size, flags...)}
	r.dest, r.env = r.s3.URL("nightly"), r.s3.Env()
	for _, n := range r.Cluster {
		n.Env = r.env
	}
	r.Start()
	return r
}

// onEachDestination runs a test in parallel against a folder and against S3.
func onEachDestination(t *testing.T, size int, flags []string, test func(*testing.T, *backupRig)) {
	t.Parallel()
	for name, rig := range map[string]func(*testing.T, int, ...string) *backupRig{"folder": folderRig, "s3": s3Rig} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig(t, size, flags...))
		})
	}
}

func (r *backupRig) folder() string { return filepath.Join(r.root, "nightly") }

// do runs a backup command that has to succeed.
func (r *backupRig) do(n *harness.Node, args ...string) (b admin.Backup) {
	r.t.Helper()
	n.CLIJSON(&b, slices.Concat([]string{"backup"}, args)...)
	return b
}

// expect runs a backup command that has to leave the tag in a state.
func (r *backupRig) expect(state string, n *harness.Node, args ...string) admin.Backup {
	r.t.Helper()
	b := r.do(n, args...)
	if b.State != state {
		r.t.Fatalf("backup %v left %+v, want %s", args, b, state)
	}
	return b
}

// refused runs a backup command that has to fail, and to say why.
func (r *backupRig) refused(code int, why string, n *harness.Node, args ...string) {
	r.t.Helper()
	if run := n.CLI(slices.Concat([]string{"backup"}, args)...); run.Code != code || !strings.Contains(run.Stderr, why) {
		r.t.Errorf("backup %v gave %+v, want status %d and %q", args, run, code, why)
	}
}

// follow starts a continuous backup, and waits until it is restorable.
func (r *backupRig) follow(n *harness.Node, flags ...string) {
	r.t.Helper()
	if b := r.expect("running", n, slices.Concat([]string{"start", "--dest", r.dest, "--continuous", "--wait"}, flags)...); !b.Restorable {
		r.t.Fatalf("the wait ended at %+v", b)
	}
}

func (r *backupRig) await(n *harness.Node, what string, ok func(admin.Backup) bool) (b admin.Backup) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		b = r.do(n, "status")
		if !ok(b) {
			return fmt.Errorf("the backup is not %s: %+v", what, b)
		}
		return nil
	})
	return b
}

func (r *backupRig) awaitProblem(n *harness.Node, text string) admin.Backup {
	r.t.Helper()
	return r.await(n, "held up by "+text, func(b admin.Backup) bool { return strings.Contains(b.LastError, text) })
}

// awaitStored waits until the files hold every write made before the call.
func (r *backupRig) awaitStored(n *harness.Node) {
	r.t.Helper()
	called := time.Now()
	harness.Eventually(r.t, func() error {
		since := time.Since(called)
		if b := r.do(n, "status"); b.LastError != "" || !b.Restorable || b.LagSeconds >= since.Seconds() {
			return fmt.Errorf("the backup has not caught up: %+v", b)
		}
		return nil
	})
}

func (r *backupRig) expectStreams(n *harness.Node, want int) {
	r.t.Helper()
	var list admin.Streams
	n.CLIJSON(&list, "node", "admin", "streams")
	if len(list.Streams) != want {
		r.t.Fatalf("the streams are %+v, want %d", list.Streams, want)
	}
}

// offline runs a command that reads the destination itself, and returns its output.
func (r *backupRig) offline(args ...string) string {
	r.t.Helper()
	cmd := harness.Command(args...)
	cmd.Env = append(cmd.Env, r.env...)
	run := harness.Launch(r.t, cmd).Wait()
	if run.Code != 0 {
		r.t.Fatalf("%v: %+v", args, run)
	}
	return run.Stdout
}

func (r *backupRig) describe() (a admin.Archive) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.offline("backup", "describe", "--dest", r.dest, "--json")), &a); err != nil {
		r.t.Fatal(err)
	}
	return a
}

// restored returns the counter k, from a new node that the backup is restored to.
func (r *backupRig) restored(flags ...string) string {
	r.t.Helper()
	n := harness.StartCluster(r.t, 1)[0]
	defer n.Kill()
	r.offline(slices.Concat([]string{"restore", "--from", r.dest, "--url", n.URL(), "--yes"}, flags)...)
	return n.Must("GCOUNT", "GET", "k")
}

func (r *backupRig) restores(want string, flags ...string) {
	r.t.Helper()
	if got := r.restored(flags...); got != want {
		r.t.Fatalf("a restore %v gives k = %s, want %s", flags, got, want)
	}
}

// count adds one to the counter k on each node.
func (r *backupRig) count(nodes ...*harness.Node) {
	r.t.Helper()
	for _, n := range nodes {
		n.Must("GCOUNT", "INC", "k", 1)
	}
}

// fingerprint changes with any file under the folders, but for a backup's lease and the file that will replace it.
func fingerprint(dirs ...string) string {
	var all strings.Builder
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && filepath.Base(filepath.Dir(path)) != "leases" && !strings.HasPrefix(entry.Name(), ".sluice-tmp-") {
				if info, err := entry.Info(); err == nil && !info.IsDir() {
					fmt.Fprintln(&all, path, info.Size(), info.ModTime())
				}
			}
			return nil
		})
	}
	return all.String()
}
