package integration

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// newAgeKey returns a file with a secret key, and its public key.
func newAgeKey(t *testing.T) (identityFile, recipient string) {
	id, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return harness.File(t, fmt.Sprintf("# public key: %s\n%s\n", id.Recipient(), id)), id.Recipient().String()
}

// folderHolds reports whether any file under a folder has some bytes in it.
func folderHolds(t *testing.T, folder string, wanted []byte) (found bool) {
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		found = found || bytes.Contains(content, wanted)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAnEncryptedBackupNeedsItsKeyOnlyToBeRead(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk, "--allow-flush")
	n := r.Cluster[0]
	identity, recipient := newAgeKey(t)
	spareIdentity, spare := newAgeKey(t)
	wrongIdentity, _ := newAgeKey(t)
	secret := make([]byte, 32) // which compression leaves as it is
	_, _ = rand.Read(secret)
	n.Must("SET", "in the snapshot", string(secret))
	r.follow(n, "--recipient", recipient, "--recipients-file", harness.File(t, "\uFEFF# spare\r\n"+spare+"\r\n"+recipient+"\r\n\r\n"))
	r.count(n)
	n.Restart()
	r.Settle()
	n.Must("SET", "in the log", string(secret))
	r.count(n)
	wantExit(t, n.CLI("backup", "status"), 0, "encrypted", recipient+", "+spare+"\n")
	r.expect("completed", n, "discontinue")
	r.expect("completed", n, "start", "--dest", "file://"+r.root+"/plain", "--tag", "plain", "--wait")
	if folderHolds(t, r.folder(), secret) || !folderHolds(t, r.root+"/plain", secret) {
		t.Error("a value must show in the plain backup, and only there")
	}

	wantExit(t, harness.Run(t, "backup", "describe", "--dest", r.dest), 0, "files are encrypted to", recipient)
	wantExit(t, harness.Run(t, "backup", "verify", "--dest", r.dest), 1, "--identity", "--checksums-only")
	wantExit(t, harness.Run(t, "backup", "verify", "--dest", r.dest, "--checksums-only"), 0, "no fault", "by their checksums")
	wantExit(t, harness.Run(t, "backup", "verify", "--dest", r.dest, "--identity", identity), 0, "no fault")
	r.count(n)
	wantExit(t, n.CLI("restore", "--from", r.dest, "--flush", "--yes"), 1, "no identity was given", "--identity", "not changed")
	wantExit(t, n.CLI("restore", "--from", r.dest, "--flush", "--yes", "--identity", wrongIdentity), 1, recipient, "identity given is for", "not changed")
	n.Expect("3", "GCOUNT", "GET", "k")
	r.restores("2", "--identity", identity)
	r.restores("2", "--identity", spareIdentity, "--identity", wrongIdentity)
}

func TestBadKeysAndKeepsStartNoBackup(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, holdLevel)
	identity, recipient := newAgeKey(t)
	for _, test := range []struct {
		code  int
		why   string
		flags []string
	}{
		{2, "not an age public key", []string{"--recipient", ""}},
		{2, "is empty", []string{"--recipients-file", ""}},
		{2, "is a secret key", []string{"--recipients-file", identity}},
		{2, "needs --continuous", []string{"--keep", "30d"}},
		{2, "with its unit", []string{"--continuous", "--keep", "30"}},
		{2, "with its unit", []string{"--continuous", "--keep", "0"}},
		{1, "encrypted backup needs cluster level 2", []string{"--recipient", recipient}},
		{1, "--keep needs cluster level 2", []string{"--continuous", "--keep", "30d"}},
	} {
		r.refused(test.code, test.why, r.Cluster[0], append([]string{"start", "--dest", r.dest}, test.flags...)...)
	}
	r.expectStreams(r.Cluster[0], 0)
}

func TestUpgradeComesBeforeEncryption(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	n := releasedCluster(t, 1, "--backup-root", root)[0]
	_, recipient := newAgeKey(t)
	wantExit(t, harness.Run(t, "backup", "start", "--url", n.URL(), "--dest", "file://"+root, "--recipient", recipient), 1, "upgrade every member")
	if files := fingerprint(root); files != "" {
		t.Errorf("the release wrote %s", files)
	}
}

func TestABackupThatIsStartedAgainKeepsItsSettings(t *testing.T) {
	t.Parallel()
	_, recipient := newAgeKey(t)
	r := watchedBackup(t, 1, "--max-retained", "1MiB", "--keep", "30d", "--recipient", recipient)
	n := r.Cluster[0]
	r.overflow()
	ended := func(p admin.Problem) bool { return p.Code == "backup_ended" }
	n.AwaitStatus("an ended backup", func(s admin.Status) bool { return slices.ContainsFunc(s.Problems, ended) })
	problems := n.Status().Problems
	follow(t, n, problems[slices.IndexFunc(problems, ended)], "backup start")
	wantExit(t, n.CLI("backup", "status"), 0, "last 30d", recipient)
	r.expect("running", n, "wait")
}

func TestABackupRemovesItsOldFilesAndOutlastsARefusal(t *testing.T) {
	t.Parallel()
	const keep = 2 * time.Second
	r := s3Rig(t, 1)
	n := r.Cluster[0]
	var mayNotDelete atomic.Bool
	r.dest = r.s3.URLThrough("nightly", func(request *http.Request) {
		if request.Method == http.MethodDelete && mayNotDelete.Load() {
			request.Header.Del("Authorization")
		}
	})
	identity, recipient := newAgeKey(t)
	r.count(n)
	r.expect("completed", n, "start", "--dest", r.dest, "--tag", "kept", "--wait")
	kept := r.describe().RestorableTo.Format(time.RFC3339Nano)
	r.count(n)
	r.follow(n, "--keep", keep.String(), "--snapshot-interval", "200ms", "--recipient", recipient)
	mayNotDelete.Store(true)
	r.count(n)
	r.await(n, "unable to expire", func(b admin.Backup) bool { return strings.Contains(b.ExpiryError, "Access Denied") })
	wantExit(t, n.CLI("backup", "status"), 0, "is running", "last 2s", "old files are not being removed")
	r.count(n)
	r.awaitStored(n)

	mayNotDelete.Store(false)
	harness.Eventually(t, func() error {
		b, a := r.do(n, "status"), r.describe()
		if b.ExpiryError != "" || len(a.Snapshots) != 2 {
			return fmt.Errorf("the backup is %+v, and holds %+v", b, a)
		}
		if from := a.Ranges[len(a.Ranges)-1].From; time.Since(from) < keep {
			t.Fatalf("it reaches back only to %v", from)
		}
		return nil
	})
	r.expect("completed", n, "discontinue")
	r.offline("backup", "verify", "--dest", r.dest, "--identity", identity)
	r.restores("4", "--identity", identity)
	r.restores("1", "--time", kept)
}

func TestABackupWithAnInstanceRole(t *testing.T) {
	t.Parallel()
	r := s3Rig(t, 1)
	n := r.Cluster[0]
	n.Env = nil
	n.Restart()
	r.Settle()
	r.refused(1, "there are no S3 credentials", n, "start", "--dest", r.dest)
	wantExit(t, harness.Run(t, "backup", "describe", "--dest", r.dest), 1, "there are no S3 credentials", "AWS_ACCESS_KEY_ID")

	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := "backups" // serves as the token, and as the name of the role
		if strings.HasSuffix(request.URL.Path, "/backups") {
			answer = fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":%q}`,
				harness.S3AccessKey, harness.S3SecretKey, time.Now().Add(time.Hour).Format(time.RFC3339))
		}
		_, _ = w.Write([]byte(answer))
	}))
	defer metadata.Close()
	r.env = []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + metadata.URL, "AWS_EC2_METADATA_DISABLED=false"}
	n.Env = r.env
	n.Restart()
	r.Settle()
	r.count(n)
	r.expect("completed", n, "start", "--dest", r.dest, "--wait")
	r.restores("1")
}
