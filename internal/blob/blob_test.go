package blob

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The contract that every Store keeps is tested in integration/, beside a real S3 server.

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// TestMain hides the keys of whoever runs the tests. It also turns the metadata service off, and
// points it and the token service at a closed port on loopback, so that no test can reach a real one.
func TestMain(m *testing.M) {
	scratch := os.TempDir()
	os.Clearenv()
	err := errors.Join(os.Setenv("TMPDIR", scratch), os.Setenv("AWS_EC2_METADATA_DISABLED", "true"),
		os.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1"), os.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1"))
	if err != nil {
		panic(err)
	}
	m.Run()
}

func setKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	t.Setenv("AWS_REGION", "here")
}

func TestBadURLsAreExplainedAndNotQuoted(t *testing.T) {
	setKeys(t)
	for url, want := range map[string]string{
		"":                           "file:///path",
		"/var/backups":               "file:///path",
		"file://backups/a":           "absolute path",
		"file:///a?b":                "absolute path",
		"file:///a#b":                "%23",
		"s3://":                      "name of a bucket",
		"s3://127.0.0.1:9000/bucket": "?endpoint=",
		"s3://bucket/a/../b":         "prefix",
		"s3://id:hunter2@bucket/a":   "AWS_SECRET_ACCESS_KEY",
		"s3://id:hunter2/x@bucket/a": "s3://bucket/prefix",
		"s3://bucket?secret=hunter2": "only endpoint and region",
		"s3://bucket?endpoint=http://id:hunter2@127.0.0.1:1": "no credentials",
	} {
		if _, err := Open(url, Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %q", url, err, want)
		}
	}
}

func TestOnePlaceHasOneName(t *testing.T) {
	for url, want := range map[string]string{
		"file://localhost/a//b/":                               "file:///a/b",
		"s3://bucket/a/?region=x&endpoint=127.0.0.1:1":         "s3://bucket/a?endpoint=http://127.0.0.1:1",
		"s3://bucket/a?endpoint=http%3A%2F%2F127.0.0.1%3A1%2F": "s3://bucket/a?endpoint=http://127.0.0.1:1",
	} {
		if s, err := Open(url, Options{}); err != nil || s.String() != want {
			t.Errorf("%s: %v, %v", url, s, err)
		}
	}
}

func TestConfinedFolderStaysUnderItsRoot(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	opts := Options{Root: root, Confined: true}
	must(t, os.Symlink(outside, root+"/link"))
	for _, path := range []string{outside, root + "2", root + "/../x", root + "/%2e%2e/x", root + "/link", root + "/link/x"} {
		if _, err := Open("file://"+path, opts); err == nil || !strings.Contains(err.Error(), "--backup-root") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := Open("file://"+root, Options{Confined: true}); err == nil || !strings.Contains(err.Error(), "--backup-root") {
		t.Errorf("with no root: %v", err)
	}
	s, err := Open("file://"+root+"/later", opts)
	must(t, err, os.Symlink(outside, root+"/later"))
	if s.Put(t.Context(), "a", nil) == nil {
		t.Error("wrote through a link that was made after Open")
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("outside the root: %v", left)
	}
}

func TestFolderRemovesOnlyStaleTemporaryFiles(t *testing.T) {
	dir, longAgo := t.TempDir(), time.Now().Add(-2*staleAfter)
	stale, fresh, kept := filepath.Join(dir, tempPrefix+"1"), filepath.Join(dir, tempPrefix+"2"), filepath.Join(dir, "kept")
	s, err := Open("file://"+dir, Options{})
	must(t, err, os.WriteFile(stale, nil, 0o600), os.WriteFile(fresh, nil, 0o600), os.WriteFile(kept, nil, 0o600),
		os.Chtimes(stale, longAgo, longAgo), os.Chtimes(kept, longAgo, longAgo))
	must(t, s.Put(t.Context(), "a/b", nil), s.Delete(t.Context(), "a/b"))
	if left, _ := filepath.Glob(dir + "/*"); len(left) != 2 || left[0] != fresh || left[1] != kept {
		t.Errorf("left %v", left)
	}
}

func TestSilentServerFailsTheRequest(t *testing.T) {
	setKeys(t)
	silence = 600 * time.Millisecond
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	s, err := Open("s3://bucket?endpoint="+server.URL, Options{})
	must(t, err)
	if _, err := s.Get(t.Context(), "a"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// Signing a URL sends nothing, and shows where a request would go.
func TestAnEndpointIsUsedAsGiven(t *testing.T) {
	setKeys(t)
	for _, host := range []string{"s3.eu-west-1.amazonaws.com", "s3.dualstack.eu-west-1.amazonaws.com", "s3-fips.us-east-2.amazonaws.com", "s3.example.com"} {
		s, err := Open("s3://bucket?endpoint="+host, Options{})
		must(t, err)
		signed, err := s.(*bucket).client.PresignedGetObject(t.Context(), "bucket", "a", time.Minute, nil)
		if err != nil || strings.TrimPrefix(signed.Host, "bucket.") != host {
			t.Errorf("%s: got %v, %v", host, signed, err)
		}
	}
	if _, err := Open("s3://bucket?endpoint=s3.eu-west-1.amazonaws.com&region=us-east-2", Options{}); err == nil {
		t.Error("an endpoint was taken with another region than its own")
	}
}
