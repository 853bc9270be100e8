package harness

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of every S3 server that a test starts.
const (
	S3AccessKey = "test-access-key"
	S3SecretKey = "test-secret-key"
)

// S3 is a MinIO server on loopback, with one bucket named backups.
type S3 struct {
	*Process // the current or last run

	t            testing.TB
	program, dir string
	port         int
}

// StartS3 starts a server, or skips the test as Tool does.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	s := &S3{t: t, program: Tool(t, "minio"), dir: t.TempDir(), port: FreePorts(t, 1)}
	s.Start()
	return s
}

// Start runs the server on the files it had, and waits until it takes requests.
func (s *S3) Start() {
	s.t.Helper()
	cmd := exec.Command(s.program, "server", "--quiet", "--address", s.addr(), s.dir)
	cmd.Env = []string{
		"HOME=" + s.t.TempDir(), "MINIO_ROOT_USER=" + S3AccessKey, "MINIO_ROOT_PASSWORD=" + S3SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
	}
	s.Process = Launch(s.t, cmd)
	client, err := minio.New(s.addr(), &minio.Options{Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), MaxRetries: 1})
	if err != nil {
		s.t.Fatal(err)
	}
	Eventually(s.t, func() error {
		err := client.MakeBucket(s.t.Context(), "backups", minio.MakeBucketOptions{})
		if minio.ToErrorResponse(err).Code == minio.BucketAlreadyOwnedByYou {
			return nil
		}
		return err
	})
}

func (s *S3) addr() string { return fmt.Sprintf("127.0.0.1:%d", s.port) }

// URL names a prefix in the bucket.
func (s *S3) URL(prefix string) string { return bucketURL(prefix, "http://"+s.addr()) }

func bucketURL(prefix, endpoint string) string {
	return "s3://backups/" + prefix + "?endpoint=" + endpoint
}

// URLThrough is URL by way of a proxy, which calls before ahead of each request.
func (s *S3) URLThrough(prefix string, before func(*http.Request)) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.addr()})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(proxy.Close)
	return bucketURL(prefix, proxy.URL)
}

// Env is what a process needs to use the server.
func (s *S3) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + S3SecretKey, "AWS_SESSION_TOKEN="}
}

// hideCloudCredentials keeps this process, and all that it starts, from the keys of whoever runs
// the tests, and from asking the machine's metadata service for a role.
func hideCloudCredentials() error {
	var errs []error
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	return errors.Join(append(errs, os.Setenv("AWS_EC2_METADATA_DISABLED", "true"), os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull))...)
}
